#include "trees/scorer.hpp"

#include <algorithm>
#include <limits>

#include "common/refuse.hpp"
#include "common/scratch.hpp"
#include "trees/narrowing.hpp"

namespace ortcy::trees {
namespace {

// No table is indexed by a feature beyond this, since a tiny model may name a huge one.
constexpr size_t kTabledFeatures = size_t(1) << 18;
// Blocks shrink, down to kFewestRows, to keep a thread's scratch within this.
constexpr size_t kScratchBytes = size_t(4) << 20, kFewestRows = 16;

// How many of `count` rows to copy at a time, if each takes `row_bytes`.
size_t rows_at_once(size_t row_bytes, size_t count) {
  if (count * row_bytes <= kScratchBytes) return count;
  return std::max<size_t>(kScratchBytes / row_bytes, 1);
}

// The features that a forest reads, numbered from 0.
class UsedFeatures {
 public:
  UsedFeatures() = default;
  // Renumbers `features`.
  explicit UsedFeatures(std::vector<int32_t>& features) {
    for (const int32_t feature : features) {
      if (size_t(feature) >= kTabledFeatures) {
        columns_.push_back(feature);
        continue;
      }
      if (size_t(feature) >= slots_.size()) slots_.resize(size_t(feature) + 1, -1);
      if (slots_[feature] < 0) columns_.push_back(feature);
      slots_[feature] = 0;
    }
    std::sort(columns_.begin(), columns_.end());
    columns_.erase(std::unique(columns_.begin(), columns_.end()), columns_.end());
    for (size_t slot = 0; slot < size() && size_t(columns_[slot]) < slots_.size(); ++slot)
      slots_[columns_[slot]] = int32_t(slot);
    for (int32_t& feature : features) feature = slot_of(size_t(feature));
  }

  size_t size() const { return columns_.size(); }
  size_t column(size_t slot) const { return size_t(columns_[slot]); }
  // -1 for a column that no branch reads.
  int32_t slot_of(size_t column) const {
    if (column < kTabledFeatures) return column < slots_.size() ? slots_[column] : -1;
    const auto found = std::lower_bound(columns_.begin(), columns_.end(), int64_t(column));
    return found != columns_.end() && size_t(*found) == column ? found - columns_.begin() : -1;
  }

 private:
  std::vector<int32_t> columns_, slots_;
};

template <class T, class Element>
void gather(const DenseRows<Element>& rows, const UsedFeatures& used, size_t first, size_t count,
            T* block) {
  for (size_t row = first; row < first + count; ++row, block += used.size())
    for (size_t slot = 0; slot < used.size(); ++slot)
      block[slot] = T(rows.values[row * rows.columns + used.column(slot)]);
}

template <class T, class Element>
void gather(const CompressedRows<Element>& rows, const UsedFeatures& used, size_t first,
            size_t count, T* block) {
  std::fill_n(block, count * used.size(), T(0));
  for (size_t row = first; row < first + count; ++row, block += used.size())
    for (int64_t k = rows.offsets[row]; k < rows.offsets[row + 1]; ++k)
      if (const int32_t slot = used.slot_of(size_t(rows.columns[k])); slot >= 0)
        block[slot] = T(rows.values[k]);
}

template <class T>
void gather(const sparse::Entries& entries, const UsedFeatures& used, size_t first, size_t count,
            T* block) {
  std::fill_n(block, count * used.size(), std::numeric_limits<T>::quiet_NaN());
  size_t k = entries.row_begin(first);
  for (size_t row = first; row < first + count; ++row, block += used.size()) {
    const size_t origin = row * entries.columns;
    for (; k < entries.count && entries.positions[k] - origin < entries.columns; ++k)
      if (const int32_t slot = used.slot_of(entries.positions[k] - origin); slot >= 0)
        block[slot] = entries.values[k];
  }
}

template <class T>
std::vector<T> converted(std::vector<double> values) {
  if constexpr (std::is_same_v<T, double>) return values;
  return std::vector<T>(values.begin(), values.end());
}

template <class T, class S>
Forest<T, S> converted(Forest<double> forest) {
  return {{std::move(forest.roots), std::move(forest.features), std::move(forest.modes),
           converted<T>(std::move(forest.thresholds)), std::move(forest.true_children),
           std::move(forest.false_children), std::move(forest.set_offsets),
           converted<T>(std::move(forest.members))},
          std::move(forest.leaf_offsets),
          std::move(forest.leaf_targets),
          converted<S>(std::move(forest.leaf_weights)),
          forest.target_count};
}

template <class... Kinds>
bool is_any_of(const AnyRows& kind) {
  return (std::holds_alternative<Kinds>(kind) || ...);
}

// Compares in T and adds in S.
template <class T, class S>
class ScorerIn final : public Scorer {
 public:
  ScorerIn(Ensemble ensemble, const AnyRows& kind, Isa isa)
      : kind_(kind),
        head_(ensemble.rules, ensemble.forest, isa),
        engine_(prepare(std::move(ensemble.forest), kind), head_.aggregate(), isa) {
    const size_t row_bytes = used_.size() * sizeof(T) + 2 * head_.sums_per_row() * sizeof(S);
    block_rows_ = engine_.block_rows();
    while (block_rows_ > kFewestRows && block_rows_ * row_bytes > kScratchBytes) block_rows_ /= 2;
    score_columns_ = head_.columns();
  }

  void predict(const AnyRows& rows, size_t first, size_t count, Answers answers) const override {
    S* const sums = thread_scratch<Scorer, S>(count * head_.sums_per_row());
    if (reads_in_place_) {
      const auto& dense = std::get<DenseRows<T>>(rows);
      engine_.score(dense.values + first * dense.columns, dense.columns, count, sums);
    } else {
      T* const block = thread_scratch<UsedFeatures, T>(count * used_.size());
      std::visit([&](const auto& input) { gather(input, used_, first, count, block); }, rows);
      engine_.score(block, used_.size(), count, sums);
    }
    head_.finish(sums, count, answers);
  }

  void predict_matrix(const Matrix& matrix, size_t first, size_t count,
                      Answers answers) const override {
    if (reads_in_place_) return predict_as(DenseRows<T>{}, matrix, first, count, answers);
    std::visit([&](auto kind) { predict_as(kind, matrix, first, count, answers); }, kind_);
  }

 private:
  template <class Kind>
  void predict_as(Kind, const Matrix&, size_t, size_t, Answers) const {
    refuse("these trees take only sparse rows");
  }

  template <class Element>
  void predict_as(DenseRows<Element>, const Matrix& matrix, size_t first, size_t count,
                  Answers answers) const {
    if (const DenseBlock<Element> rows = rows_in_place<Element>(matrix, first); rows.values)
      return predict(DenseRows<Element>{rows.values, rows.stride}, 0, count, answers);
    if (matrix.is_sparse()) return predict_sparse<Element>(matrix, first, count, answers);
    const size_t step = rows_at_once(min_columns_ * sizeof(Element), count);
    Element* const block = thread_scratch<Matrix, Element>(step * min_columns_);
    for (size_t done = 0; done < count; done += step) {
      const size_t size = std::min(step, count - done);
      read_rows(matrix, first + done, size, min_columns_, block);
      predict(DenseRows<Element>{block, min_columns_}, 0, size,
              answers.from_row(done, score_columns_));
    }
  }

  // Wide rows are nearly all absent, so the block is cleared once, and then entry by entry.
  template <class Element>
  void predict_sparse(const Matrix& matrix, size_t first, size_t count, Answers answers) const {
    const int64_t* const offsets = matrix.offsets + first;
    const size_t entries = size_t(offsets[count] - offsets[0]);
    Element* const values = thread_scratch<Matrix, Element>(entries);
    read_column(matrix.first, size_t(offsets[0]), entries, values);

    const size_t width = reads_in_place_ ? min_columns_ : used_.size();
    const size_t step = rows_at_once(width * sizeof(T), count);
    T* const block = thread_scratch<UsedFeatures, T>(step * width);
    S* const sums = thread_scratch<Scorer, S>(step * head_.sums_per_row());
    const T absent = matrix.absent<T>();
    std::fill_n(block, step * width, absent);
    for (size_t done = 0; done < count; done += step) {
      const size_t size = std::min(step, count - done);
      const auto scatter = [&](bool clear) {
        for (size_t row = 0; row < size; ++row) {
          for (int64_t k = offsets[done + row]; k < offsets[done + row + 1]; ++k) {
            const size_t column = size_t(matrix.indices[k]);
            const size_t slot = reads_in_place_ ? column : size_t(used_.slot_of(column));
            if (slot < width)
              block[row * width + slot] = clear ? absent : T(values[k - offsets[0]]);
          }
        }
      };
      scatter(false);
      engine_.score(block, width, size, sums);
      head_.finish(sums, size, answers.from_row(done, score_columns_));
      if (done + size < count) scatter(true);
    }
  }

  Forest<T, S> prepare(Forest<double> forest, const AnyRows& kind) {
    min_columns_ = columns_read(forest);
    reads_in_place_ = std::holds_alternative<DenseRows<T>>(kind) && min_columns_ <= kTabledFeatures;
    if (!reads_in_place_) used_ = UsedFeatures(forest.features);
    return converted<T, S>(std::move(forest));
  }

  AnyRows kind_;
  bool reads_in_place_ = false;
  UsedFeatures used_;
  Head<S> head_;
  Engine<T, S> engine_;
};

}  // namespace

std::shared_ptr<const Scorer> Scorer::create(Ensemble ensemble, const AnyRows& kind) {
  if ((ensemble.float_sums || ensemble.narrows) && is_any_of<DenseRows<double>>(kind))
    if (auto scorers = narrowed_scorers(ensemble)) return scorers->doubles;
  const Isa isa = selected_isa();
  if (!ensemble.needs_double && !is_any_of<DenseRows<double>, CompressedRows<double>>(kind))
    return std::make_shared<ScorerIn<float, float>>(std::move(ensemble), kind, isa);
  if (is_any_of<DenseRows<float>, CompressedRows<float>, sparse::Entries>(kind) &&
      round_tests_to_floats(ensemble.forest))
    return std::make_shared<ScorerIn<float, double>>(std::move(ensemble), kind, isa);
  return std::make_shared<ScorerIn<double, double>>(std::move(ensemble), kind, isa);
}

}  // namespace ortcy::trees
