// The step that counts, for each column, the edges that are at most its value.
#include <limits>
#include <type_traits>

#include "rows/step.hpp"

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/search.inl"
#include "common/per_isa.hpp"

// Up to so many edges, comparing vectors with all of them is quicker than halving.
constexpr size_t kFewEdges = 32;

template <class T>
class SearchStep : public Step {
 public:
  size_t spare_bytes(size_t) const override { return width_ * sizeof(T); }

 protected:
  SearchStep(const Instruction& instruction, const Blueprint& blueprint)
      : Step(instruction, blueprint.layouts),
        sizes_(instruction.key_counts.begin(), instruction.key_counts.end()),
        is_contiguous_(are_neighbours(0, width_, sizeof(T))) {
    sizes_.resize(width_ + kPadding / sizeof(int32_t));
  }

  const T* values_of_row(const Block& block) const {
    if (is_contiguous_) return operands<T>(block)[0];
    T* const row = reinterpret_cast<T*>(block.spare);
    to_rows(operands<T>(block), width_, 1, row, 0);
    return row;
  }

  std::vector<int32_t> sizes_;  // each column's number of edges
  bool is_contiguous_;
};

template <class T>
class CountEdges final : public SearchStep<T> {
 public:
  CountEdges(Instruction& instruction, Blueprint& blueprint)
      : SearchStep<T>(instruction, blueprint),
        longest_(size_t(*std::max_element(this->sizes_.begin(), this->sizes_.end()))),
        edges_(longest_ * this->width_ + this->width_ + kPadding,
               std::numeric_limits<T>::quiet_NaN()),
        isa_(blueprint.isa) {
    const std::vector<T> edges = instruction.take_numbers<T>();
    const T* next = edges.data();
    for (size_t j = 0; j < this->width_; ++j)
      for (size_t k = 0; k < instruction.key_counts[j]; ++k) edges_[k * this->width_ + j] = *next++;
  }

  void run(const Block& block) const override {
    const Columns<int32_t> out = this->template results<int32_t>(block);
    const size_t width = this->width_;
    if (block.is_one_row())
      return ORTCY_FOR_ISA(isa_, Searcher<T>::count_along_columns)(
          this->values_of_row(block), width, edges_.data(), longest_, this->sizes_.data(), out[0]);
    const auto loop = ORTCY_FOR_ISA(isa_, Searcher<T>::count_along_rows);
    for (size_t j = 0; j < width; ++j)
      loop(this->template operands<T>(block)[j], block.count, &edges_[j], width, &this->sizes_[j],
           out[j]);
  }

 private:
  size_t longest_;
  std::vector<T> edges_;  // the first of each column, then the second of each, and so on
  Isa isa_;
};

// Each probe waits for the one before, so several searches advance together, without a branch.
template <class T>
class HalveEdges final : public SearchStep<T> {
 public:
  HalveEdges(Instruction& instruction, Blueprint& blueprint)
      : SearchStep<T>(instruction, blueprint), edges_(instruction.take_numbers<T>()) {
    edges_.insert(edges_.begin(), T(0));
    size_t start = 0;
    for (const size_t count : instruction.key_counts) starts_.push_back(start), start += count;
    starts_.resize(this->width_ + kTogether);
  }

  void run(const Block& block) const override {
    const Columns<int32_t> out = this->template results<int32_t>(block);
    if (block.is_one_row()) return along_columns(this->values_of_row(block), out[0]);
    for (size_t j = 0; j < this->width_; ++j)
      along_rows(this->template operands<T>(block)[j], block.count, j, out[j]);
  }

 private:
  static constexpr size_t kTogether = kPadding / sizeof(double);

  // The answer is one of the `choices` counts from `reached` on. `edges[n]` is the n-th edge.
  static ORTCY_INLINE size_t halve(const T* edges, size_t reached, size_t choices, T value) {
    const size_t further = reached + choices / 2;
    return reached + (choices / 2 & -size_t(value >= edges[further]));
  }

  void along_rows(const T* values, size_t count, size_t column, int32_t* codes) const {
    const T* const edges = edges_.data() + starts_[column];
    const int32_t size = this->sizes_[column];
    for (size_t i = 0; i < count; i += kTogether) {
      size_t reached[kTogether] = {};
      for (size_t choices = size_t(size) + 1; choices > 1; choices -= choices / 2)
#pragma GCC unroll 8
        for (size_t k = 0; k < kTogether; ++k)
          reached[k] = halve(edges, reached[k], choices, values[i + k]);
#pragma GCC unroll 8
      for (size_t k = 0; k < kTogether; ++k) codes[i + k] = int32_t(reached[k]);
    }
    for (size_t i = 0; i < count; ++i) codes[i] = values[i] == values[i] ? codes[i] : size;
  }

  void along_columns(const T* values, int32_t* codes) const {
    const int32_t* const sizes = this->sizes_.data();
    for (size_t j = 0; j < this->width_; j += kTogether) {
      size_t reached[kTogether], choices[kTogether], most = 0;
      for (size_t k = 0; k < kTogether; ++k) {
        reached[k] = starts_[j + k], choices[k] = size_t(sizes[j + k]) + 1;
        most = std::max(most, choices[k]);
      }
      for (; most > 1; most -= most / 2)
#pragma GCC unroll 8
        for (size_t k = 0; k < kTogether; ++k) {
          reached[k] = halve(edges_.data(), reached[k], choices[k], values[j + k]);
          choices[k] -= choices[k] / 2;
        }
      for (size_t k = 0; k < kTogether; ++k) codes[j + k] = int32_t(reached[k] - starts_[j + k]);
    }
    for (size_t j = 0; j < this->width_; ++j)
      codes[j] = values[j] == values[j] ? codes[j] : sizes[j];
  }

  std::vector<T> edges_;        // one that is never counted, and then each column's in turn
  std::vector<size_t> starts_;  // of each column: the index before its first edge
};

}  // namespace

std::unique_ptr<Step> make_search_step(Instruction& instruction, Blueprint& blueprint) {
  const std::vector<size_t>& sizes = instruction.key_counts;
  return *std::max_element(sizes.begin(), sizes.end()) <= kFewEdges
             ? make_typed<CountEdges, float, double>(instruction, blueprint)
             : make_typed<HalveEdges, float, double>(instruction, blueprint);
}

}  // namespace ortcy::rows
