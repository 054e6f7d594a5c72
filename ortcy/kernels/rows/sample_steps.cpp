// The steps of support vector machines, neighbours and Gaussian processes.
#include <cmath>
#include <limits>
#include <optional>
#include <tuple>

#include "rows/nearest.hpp"

namespace ortcy::rows {
namespace {

// A step that evaluates a formula for each row and sample.
template <class T>
class FormulaStep : public Step {
 protected:
  static constexpr size_t kRows = Comparison<T>::kRows;

  FormulaStep(const Instruction& instruction, const Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        comparison_(instruction, blueprint),
        tile_(comparison_.tile_size()),
        sample_count_(instruction.formula.sample_count) {}

  // The prepared rows, and the registers.
  using Scratch = std::pair<T*, T*>;
  Scratch carve(Carver& carver, size_t rows) const {
    return {carver.take<T>(comparison_.group_size(rows) * comparison_.row_size()),
            carver.take<T>(comparison_.spare_size())};
  }
  size_t samples_in(size_t tile) const { return std::min(tile_, sample_count_ - tile * tile_); }

  // Calls `visit(tile, first row, row count)` whenever the registers hold new values.
  template <class Visitor>
  void evaluate(const Block& block, Scratch scratch, Visitor visit) const {
    const size_t group = comparison_.group_size(block.count);
    for (size_t start = 0; start < block.count; start += group) {
      comparison_.prepare(block, operands<T>(block), start, group, scratch.first);
      evaluate_prepared(scratch, start, group, visit);
    }
  }
  // Does the same for `group` rows that are prepared, and numbers them from `start` on.
  template <class Visitor>
  void evaluate_prepared(Scratch scratch, size_t start, size_t group, Visitor visit) const {
    const auto [rows, registers] = scratch;
    for (size_t tile = 0; tile < comparison_.tile_count(); ++tile) {
      for (size_t first = 0; first < group; first += kRows) {
        const size_t count = std::min(kRows, group - first);
        comparison_.evaluate(tile, rows + first * comparison_.row_size(), count, registers);
        visit(tile, start + first, count);
      }
    }
  }

  Comparison<T> comparison_;
  size_t tile_, sample_count_;
};

// For each result of a sum: a weight for each sample, and then a bias.
template <class T>
const T* weights_of(const Instruction& sum) {
  const auto& numbers = std::get<std::vector<T>>(sum.numbers);
  return numbers.data() + numbers.size() - sum.width * (sum.formula.sample_count + 1);
}

template <class T>
class Sum final : public FormulaStep<T> {
 public:
  Sum(Instruction& instruction, Blueprint& blueprint)
      : FormulaStep<T>(instruction, blueprint),
        terms_(this->comparison_.tile_count()),
        has_formula_(!instruction.formula.operations.empty()) {
    const size_t count = this->sample_count_, tile_size = this->tile_;
    const T* const weights = weights_of<T>(instruction);
    // A support vector counts only in the pairs of its own class, so most tiles are all zeros.
    std::vector<std::pair<const T*, size_t>> kept;
    for (size_t tile = 0; tile < terms_.size(); ++tile) {
      for (size_t j = 0; j < this->width_; ++j) {
        const T* const part = weights + j * (count + 1) + tile * tile_size;
        const size_t size = this->samples_in(tile);
        if (std::all_of(part, part + size, [](T weight) { return weight == 0; })) continue;
        terms_[tile].push_back({j, instruction.formula.registers[j], kept.size() * tile_size});
        kept.emplace_back(part, size);
      }
    }
    weights_ = AlignedNumbers<T>(kept.size() * tile_size);
    for (size_t i = 0; i < kept.size(); ++i)
      std::copy_n(kept[i].first, kept[i].second, weights_.data + i * tile_size);
    for (size_t j = 0; j < this->width_; ++j) biases_.push_back(weights[j * (count + 1) + count]);
    instruction.numbers = {};
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    this->carve(carver, rows), carver.take<double>(this->width_ * rows * kLanes);
    return carver.used();
  }

  void run(const Block& block) const override {
    const size_t width = this->width_, tile_size = this->tile_, rows = block.count;
    Carver carver(block.spare);
    const auto scratch = this->carve(carver, rows);
    double* const totals = carver.take<double>(width * rows * kLanes);
    std::fill_n(totals, width * rows * kLanes, 0.0);
    this->evaluate(block, scratch, [&](size_t tile, size_t first, size_t count) {
      const size_t size = this->samples_in(tile);
      for (const Term& term : terms_[tile]) {
        T* const values = this->comparison_.register_in(scratch.second, term.source);
        for (size_t i = 0; has_formula_ && size < tile_size && i < count; ++i)
          std::fill(values + i * tile_size + size, values + (i + 1) * tile_size, T(0));
        this->comparison_.loops.add_weighted(values, count, tile_size, weights_.data + term.weights,
                                             totals + (term.result * rows + first) * kLanes);
      }
    });
    const Columns<T> out = this->template results<T>(block);
    for (size_t j = 0; j < width; ++j)
      for (size_t i = 0; i < rows; ++i) {
        double* const lanes = totals + (j * rows + i) * kLanes;
        for (size_t half = kLanes / 2; half; half /= 2)
          for (size_t lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
        out[j][i] = T(lanes[0] + biases_[j]);
      }
  }

 private:
  static constexpr size_t kLanes = SampleLoops<T>::kSumLanes;
  struct Term {
    size_t result, source, weights;
  };

  std::vector<std::vector<Term>> terms_;  // by tile
  bool has_formula_;
  AlignedNumbers<T> weights_;
  std::vector<T> biases_;
};

// Many sums of one register, as a product of matrices for each tile.
class WideSum final : public FormulaStep<double> {
 public:
  WideSum(Instruction& instruction, Blueprint& blueprint)
      : FormulaStep(instruction, blueprint), source_(instruction.formula.registers[0]) {
    const double* const weights = weights_of<double>(instruction);
    std::vector<double> matrix((tile_ + 1) * width_);
    for (size_t tile = 0; tile < comparison_.tile_count(); ++tile) {
      for (size_t j = 0; j < width_; ++j)
        for (size_t k = 0; k < samples_in(tile); ++k)
          matrix[k * width_ + j] = weights[j * (sample_count_ + 1) + tile * tile_ + k];
      products_.push_back(std::make_unique<Product<double>>(matrix.data(), samples_in(tile), width_,
                                                            std::vector<size_t>(), blueprint.isa));
    }
    for (size_t j = 1; j <= width_; ++j) biases_.push_back(weights[j * (sample_count_ + 1) - 1]);
    instruction.numbers = {};
  }

  static bool suits(const Instruction& instruction) {
    const auto& registers = instruction.formula.registers;
    if (instruction.kind != Kind::Double || instruction.width < 8) return false;
    const double* const weights = weights_of<double>(instruction);
    const size_t count = instruction.width * (instruction.formula.sample_count + 1);
    const bool is_sparse = size_t(std::count(weights, weights + count, 0.0)) > count - count / 4;
    return std::equal(registers.begin() + 1, registers.end(), registers.begin()) &&
           (!is_sparse || instruction.formula.sample_count <= kLargestTile);
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows), carver.take<double>((kRows + rows) * products_[0]->step());
    return carver.used();
  }

  void run(const Block& block) const override {
    const size_t step = products_[0]->step();
    Carver carver(block.spare);
    const Scratch scratch = carve(carver, block.count);
    double* const sums = carver.take<double>((kRows + block.count) * step);
    double* const totals = block.is_one_row() ? results<double>(block)[0] : sums + kRows * step;
    evaluate(block, scratch, [&](size_t tile, size_t first, size_t count) {
      products_[tile]->multiply(comparison_.register_in(scratch.second, source_), tile_, count,
                                sums);
      for (size_t i = 0; i < count; ++i) {
        double* const total = totals + (first + i) * step;
        const double* const earlier = tile ? total : biases_.data();
        for (size_t j = 0; j < width_; ++j) total[j] = earlier[j] + sums[i * step + j];
      }
    });
    if (!block.is_one_row()) to_columns(totals, step, width_, block.count, results<double>(block));
  }

 private:
  size_t source_;
  std::vector<std::unique_ptr<Product<double>>> products_;  // by tile
  std::vector<double> biases_;
};

// A formula's last operation may be Where(an operand, anything, a number). A row in which that
// operand is 0 is then equally far from all samples, and needs no search.
template <class T>
struct Gate {
  static std::optional<Gate> of(const Instruction& instruction) {
    const Formula& formula = instruction.formula;
    if (formula.operations.empty() || formula.sparse_width) return {};
    const auto& [function, arguments] = formula.operations.back();
    if (function != Function::Where || arguments[0].source != Formula::Source::ByRow ||
        arguments[2].source != Formula::Source::Literal)
      return {};
    const auto& numbers = std::get<std::vector<T>>(instruction.numbers);
    return Gate{arguments[0].index, numbers[formula.sample_values() + 1 + arguments[2].index]};
  }

  size_t operand;
  T otherwise;
};

// By any formula, whose last register decides.
template <class T>
class Nearest final : public FormulaStep<T> {
 public:
  Nearest(Instruction& instruction, Blueprint& blueprint)
      : FormulaStep<T>(instruction, blueprint),
        key_(instruction.formula.operations.size()),
        gate_(Gate<T>::of(instruction)) {}

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    this->carve(carver, rows), NearestList<T>::carve(carver, rows, this->width_ / 2);
    return carver.used();
  }

  void run(const Block& block) const override {
    const size_t wanted = this->width_ / 2, tile_size = this->tile_;
    Carver carver(block.spare);
    const auto scratch = this->carve(carver, block.count);
    NearestList<T>* const lists = NearestList<T>::carve(carver, block.count, wanted);
    const auto offer = [&](size_t tile, size_t first, size_t count) {
      const T* keys = this->comparison_.register_in(scratch.second, key_);
      uint32_t indices[kLargestTile];
      for (size_t i = first; i < first + count; ++i, keys += tile_size) {
        const size_t near =
            this->comparison_.loops.between(keys, tile_size, T(NAN), lists[i].worst(), indices);
        for (size_t n = 0; n < near && indices[n] < this->samples_in(tile); ++n)
          lists[i].offer({keys[indices[n]], uint32_t(tile * tile_size + indices[n])});
      }
    };
    const Columns<T> in = this->template operands<T>(block), out = this->template results<T>(block);
    if (!gate_) {
      this->evaluate(block, scratch, offer);
      return write_nearest(lists, block.count, wanted, out);
    }
    const T* const is_open = in[gate_->operand];
    size_t open = 0;
    for (size_t i = 0; i < block.count; ++i)
      if (is_open[i] != 0)
        this->comparison_.prepare(block, in, i, 1,
                                  scratch.first + open++ * this->comparison_.row_size());
    this->evaluate_prepared(scratch, 0, open, offer);
    for (size_t j = 0; j < wanted; ++j) {
      std::fill_n(reinterpret_cast<int32_t*>(out[j]), block.count, int32_t(j));
      std::fill_n(out[wanted + j], block.count, gate_->otherwise);
    }
    for (size_t i = 0, done = 0; done < open; ++i) {
      if (is_open[i] == 0) continue;
      for (size_t j = 0; j < wanted; ++j) {
        const auto [value, index] = lists[done].entries[j];
        reinterpret_cast<int32_t*>(out[j])[i] = int32_t(index), out[wanted + j][i] = value;
      }
      ++done;
    }
  }

 private:
  size_t key_;
  std::optional<Gate<T>> gate_;
};

// By the Euclidean distance or its square.
template <class T>
class NearestBySquares final : public Step {
 public:
  NearestBySquares(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        features_(instruction.formula.features),
        samples_(instruction.take_numbers<T>()),
        shortlist_(samples_.data(), instruction.formula.sample_count, features_,
                   !instruction.formula.operations.empty(), blueprint.isa) {}

  static bool suits(const Instruction& instruction) {
    const Formula& formula = instruction.formula;
    const auto& operations = formula.operations;
    const bool is_root = operations.size() == 1 && operations[0].function == Function::Sqrt &&
                         operations[0].arguments[0].source == Formula::Source::Register;
    return formula.measure == Measure::Squares && !formula.sparse_width &&
           (is_root || operations.empty()) &&
           Shortlist<T>::suits(std::get<std::vector<T>>(instruction.numbers).data(),
                               formula.sample_count, formula.features);
  }

  size_t spare_bytes(size_t rows) const override {
    Carver carver;
    carve(carver, rows);
    return carver.used();
  }

  void run(const Block& block) const override {
    Carver carver(block.spare);
    const auto [rows, scratch, lists] = carve(carver, block.count);
    to_rows(operands<T>(block), features_, block.count, rows, features_);
    shortlist_.find_nearest(rows, block.count, scratch, lists);
    write_nearest(lists, block.count, width_ / 2, results<T>(block));
  }

 private:
  std::tuple<T*, typename Shortlist<T>::Scratch, NearestList<T>*> carve(Carver& carver,
                                                                        size_t rows) const {
    return {carver.take<T>(rows * features_), shortlist_.carve(carver, rows),
            NearestList<T>::carve(carver, rows, width_ / 2)};
  }

  size_t features_;
  std::vector<T> samples_;
  Shortlist<T> shortlist_;
};

// libsvm's search for the probabilities p that make p' q p least, with its rule for stopping.
template <class T>
class Couple final : public Step {
 public:
  Couple(Instruction& instruction, Blueprint& blueprint) : Step(instruction, blueprint.layouts) {}

  size_t spare_bytes(size_t) const override { return (width_ + 2) * width_ * sizeof(T); }

  void run(const Block& block) const override {
    T *const q = reinterpret_cast<T*>(block.spare), *const p = q + operand_count_;
    for (size_t i = 0; i < block.count; ++i) {
      to_rows(operands<T>(block).below(i), operand_count_, 1, q, 0);
      search(q, p, p + width_);
      for (size_t j = 0; j < width_; ++j) results<T>(block)[j][i] = p[j];
    }
  }

 private:
  // Several sums advance together, for each term waits for the one before.
  template <size_t kRows = 8>
  void multiply(const T* q, const T* p, T* qp, size_t row = 0) const {
    for (; row + kRows <= width_; row += kRows) {
      T sums[kRows] = {};
      for (size_t j = 0; j < width_; ++j)
        for (size_t t = 0; t < kRows; ++t) sums[t] += q[(row + t) * width_ + j] * p[j];
      std::copy_n(sums, kRows, qp + row);
    }
    if constexpr (kRows > 1) multiply<kRows / 2>(q, p, qp, row);
  }

  void search(const T* q, T* p, T* qp) const {
    const size_t k = width_;
    std::fill_n(p, k, 1 / T(k));
    for (size_t sweep = 0; sweep < std::max<size_t>(100, k); ++sweep) {
      T pqp = 0, error = 0;
      multiply(q, p, qp);
      for (size_t t = 0; t < k; ++t) pqp += p[t] * qp[t];
      if (std::isnan(pqp)) return std::fill(p, p + k, pqp);
      for (size_t t = 0; t < k; ++t) error = std::max(error, std::abs(qp[t] - pqp));
      if (error < T(0.005) / T(k)) return;
      for (size_t t = 0; t < k; ++t) {
        const T step = (pqp - qp[t]) / q[t * k + t], shrink = 1 / (1 + step);
        p[t] += step;
        pqp = (pqp + step * (step * q[t * k + t] + 2 * qp[t])) * shrink * shrink;
        for (size_t j = 0; j < k; ++j)
          qp[j] = (qp[j] + step * q[t * k + j]) * shrink, p[j] *= shrink;
      }
    }
  }
};

// The votes of an SVC's pairs of classes.
class Votes final : public Step {
 public:
  Votes(Instruction& instruction, Blueprint& blueprint)
      : Step(instruction, blueprint.layouts), intercepts_(instruction.take_numbers<double>()) {}

  size_t spare_bytes(size_t) const override { return width_ * sizeof(uint32_t); }

  void run(const Block& block) const override {
    const size_t count = width_, rivals = count - 1;
    const Columns<double> sums = operands<double>(block);
    auto* const votes = reinterpret_cast<uint32_t*>(block.spare);
    for (size_t row = 0; row < block.count; ++row) {
      const double* intercept = intercepts_.data();
      std::fill_n(votes, count, 0);
      for (size_t first = 0; first < rivals; ++first) {
        uint32_t losses = 0;
        for (size_t second = first + 1; second < count; ++second) {
          const double decision = sums[first * rivals + second - 1][row] +
                                  sums[second * rivals + first][row] + *intercept++;
          votes[second] += decision <= 0, losses += decision <= 0;
        }
        votes[first] += uint32_t(rivals - first) - losses;
      }
      for (size_t j = 0; j < count; ++j) results<double>(block)[j][row] = votes[j];
    }
  }

 private:
  std::vector<double> intercepts_;
};

}  // namespace

std::unique_ptr<Step> make_sample_step(Instruction& instruction, Blueprint& blueprint) {
  if (instruction.opcode == Opcode::Votes) return std::make_unique<Votes>(instruction, blueprint);
  if (instruction.opcode == Opcode::Sum && WideSum::suits(instruction))
    return std::make_unique<WideSum>(instruction, blueprint);
  if (instruction.opcode == Opcode::Sum)
    return make_typed<Sum, float, double>(instruction, blueprint);
  if (instruction.opcode == Opcode::Couple)
    return make_typed<Couple, float, double>(instruction, blueprint);
  const auto suits = instruction.kind == Kind::Float ? NearestBySquares<float>::suits
                                                     : NearestBySquares<double>::suits;
  return suits(instruction) ? make_typed<NearestBySquares, float, double>(instruction, blueprint)
                            : make_typed<Nearest, float, double>(instruction, blueprint);
}

}  // namespace ortcy::rows
