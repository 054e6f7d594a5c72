// The steps that move, convert and look up values.
#include "rows/categories.hpp"
#include "rows/row_operands.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {
namespace {

template <class T>
class Load final : public Step {
 public:
  Load(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        input_(instruction.variant),
        places_(std::move(instruction.places)),
        is_range_(places_.back() - places_[0] + 1 == width_) {}

  void run(const Block& block) const override {
    const Matrix& source = block.sources[input_];
    const Columns<T> out = results<T>(block);
    if (source.is_sparse()) return scatter(source, block, out);
    if (source.width > 1 && is_range_) {
      if (const DenseBlock<T> rows = rows_in_place<T>(source, block.first); rows.values)
        return to_columns(rows.values + places_[0], rows.stride, width_, block.count, out);
    }
    if (width_ < source.width) check_range<T>(source, block.first, block.count);
    if (block.is_one_row() && is_range_ && !source.columns) {
      const Column start = source.column(places_[0]).from_row(block.first);
      return read_column({start.data, source.column_stride, start.storage}, 0, width_, out[0]);
    }
    for (size_t j = 0; j < width_; ++j)
      read_column(source.column(places_[j]), block.first, block.count, out[j]);
  }

  void run_by_row(Block block, size_t count, size_t pitch) const override {
    const DenseBlock<T> rows = rows_in_place<T>(block.sources[input_], block.first);
    if (!rows.values || !is_range_) return Step::run_by_row(block, count, pitch);
    for (size_t i = 0; i < count; ++i, block.memory += pitch)
      std::copy_n(rows.values + i * rows.stride + places_[0], width_, results<T>(block)[0]);
  }

 private:
  void scatter(const Matrix& source, const Block& block, Columns<T> out) const {
    const T absent = source.absent<T>();
    if (block.is_one_row())
      std::fill_n(out[0], width_, absent);
    else
      for (size_t j = 0; j < width_; ++j) std::fill_n(out[j], block.count, absent);
    const int64_t* offsets = source.offsets + block.first;
    for (size_t i = 0; i < block.count; ++i) {
      for (int64_t k = offsets[i]; k < offsets[i + 1]; ++k) {
        T value;
        read_column(source.first, size_t(k), 1, &value);
        const auto found = std::lower_bound(places_.begin(), places_.end(), source.indices[k]);
        if (found != places_.end() && *found == source.indices[k])
          out[size_t(found - places_.begin())][i] = value;
      }
    }
  }

  size_t input_;
  std::vector<uint32_t> places_;
  bool is_range_;
};

template <class T>
class Store final : public Step {
 public:
  Store(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts), output_(instruction.variant) {
    if constexpr (kKind<T> != Kind::Code) row_ = {row_places(), operand_count_, blueprint.isa};
  }

  size_t spare_bytes(size_t) const override { return operand_count_ * sizeof(T); }

  void run(const Block& block) const override { write(block, target(block)); }
  void run_by_row(Block block, size_t count, size_t pitch) const override {
    Stored* const rows = target(block);
    for (size_t i = 0; rows && i < count; ++i, block.memory += pitch)
      write(block, rows + i * operand_count_);
  }

 private:
  using Stored = std::conditional_t<kKind<T> == Kind::Code, int64_t, T>;
  static constexpr size_t kWorthOneCopy = 8;  // columns

  Stored* target(const Block& block) const { return static_cast<Stored*>(block.targets[output_]); }

  void write(const Block& block, Stored* rows) const {
    const Columns<T> in = operands<T>(block);
    if (!rows) return;
    if constexpr (kKind<T> == Kind::Code) {
      for (size_t j = 0; j < operand_count_; ++j)
        for (size_t i = 0; i < block.count; ++i) rows[i * operand_count_ + j] = in[j][i];
    } else if (block.is_one_row() && operand_count_ >= kWorthOneCopy) {
      std::copy_n(row_.read(block.memory, reinterpret_cast<T*>(block.spare)), operand_count_, rows);
    } else {
      to_rows(in, operand_count_, block.count, rows, operand_count_);
    }
  }

  size_t output_;
  RowOperands<T> row_;
};

template <class T>
class Constant final : public Step {
 public:
  Constant(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts), values_(instruction.take_numbers<T>()) {}

  void run(const Block& block) const override {
    const Columns<T> out = results<T>(block);
    if (block.is_one_row()) return void(std::copy_n(values_.data(), width_, out[0]));
    for (size_t j = 0; j < width_; ++j) std::fill_n(out[j], block.count, values_[j]);
  }

 private:
  std::vector<T> values_;
};

template <class To, class From>
To converted(From value) {
  // As x86 does it, and so onnxruntime there.
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>)
    if (!(std::abs(value) < From(0x1p63))) return INT64_MIN;
  return To(value);
}

template <class T>
class Cast final : public Step {
 public:
  Cast(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        from_(blueprint.program.kinds[instruction.operands[0]]) {}

  void run(const Block& block) const override {
    visit_kind(from_, [&](auto zero) {
      using From = decltype(zero);
      const Columns<From> in = operands<From>(block);
      const Columns<T> out = results<T>(block);
      if (block.is_one_row()) {
        for (size_t j = 0; j < width_; ++j) out[0][j] = converted<T>(*in[j]);
        return;
      }
      for (size_t j = 0; j < width_; ++j)
        std::transform(in[j], in[j] + block.count, out[j], [](From x) { return converted<T>(x); });
    });
  }

 private:
  Kind from_;
};

template <class T>
class Encode final : public Step {
 public:
  Encode(Instruction& instruction, Blueprint& blueprint) : Step(instruction, blueprint.layouts) {
    const std::vector<T> keys = instruction.take_numbers<T>();
    const T* next = keys.data();
    for (const size_t count : instruction.key_counts) {
      codes_.emplace_back(next, count);
      next += count;
    }
  }

  void run(const Block& block) const override {
    const Columns<T> in = operands<T>(block);
    const Columns<int32_t> out = results<int32_t>(block);
    for (size_t j = 0; j < width_; ++j) codes_[j].encode(in[j], block.count, out[j]);
  }

 private:
  std::vector<NumberCodes> codes_;
};

template <class T>
class Lookup final : public Step {
 public:
  Lookup(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts), tables_(instruction.take_numbers<T>()), starts_{0} {
    const bool is_shared = kKind<T> != Kind::Code && instruction.variant == 1;
    for (const ColumnId code : instruction.operands)
      starts_.push_back(is_shared ? 0 : starts_.back() + blueprint.program.categories[code]);
  }

  void run(const Block& block) const override {
    const Columns<int32_t> codes = operands<int32_t>(block);
    const Columns<T> out = results<T>(block);
    const size_t count = block.count;
    for (size_t j = 0; j < width_; ++j) {
      const T* table = tables_.data() + starts_[j];
      const int32_t* code = codes[j];
      T* const column = out[j];
      for (size_t i = 0; i < count; ++i) column[i] = table[code[i]];
    }
  }

 private:
  std::vector<T> tables_;
  std::vector<size_t> starts_;
};

template <class T>
class Take final : public Step {
 public:
  Take(Instruction& instruction, Blueprint& blueprint) : Step(instruction, blueprint.layouts) {}

  void run(const Block& block) const override {
    const Columns<int32_t> codes = operands<int32_t>(block);
    const Columns<T> choices = operands<T>(block).from(width_), out = results<T>(block);
    for (size_t j = 0; j < width_; ++j)
      for (size_t i = 0; i < block.count; ++i) out[j][i] = choices[size_t(codes[j][i])][i];
  }
};

template <template <class> class Concrete, class... More>
std::unique_ptr<Step> make(Instruction& instruction, Blueprint& blueprint) {
  return make_typed<Concrete, float, double, int64_t, More...>(instruction, blueprint);
}

}  // namespace

std::unique_ptr<Step> make_moving_step(Instruction& instruction, Blueprint& blueprint) {
  switch (instruction.opcode) {
    case Opcode::Load: return make<Load, int32_t>(instruction, blueprint);
    case Opcode::Store: return make<Store, int32_t>(instruction, blueprint);
    case Opcode::Constant: return make<Constant>(instruction, blueprint);
    case Opcode::Cast: return make<Cast>(instruction, blueprint);
    case Opcode::Encode: return make<Encode>(instruction, blueprint);
    case Opcode::Lookup: return make<Lookup, int32_t>(instruction, blueprint);
    default: return make<Take>(instruction, blueprint);
  }
}

}  // namespace ortcy::rows
