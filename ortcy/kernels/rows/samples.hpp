// Compares rows with a model's samples, such as its support vectors, a tile of them at a time.
//
// Each row and sample have a measure, such as their squared distance. A formula of element-wise
// functions follows, and its results are summed or searched while the tile is in the cache.
#pragma once

#include <memory>

#include "rows/loops.hpp"
#include "rows/product.hpp"
#include "rows/sparse_samples.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {

inline constexpr size_t kLargestTile = 256;  // samples

// Hands out a step's spare memory in aligned parts. Without memory it only counts.
class Carver {
 public:
  explicit Carver(char* memory = nullptr) : memory_(memory) {}
  template <class T>
  T* take(size_t count) {
    T* const part = memory_ ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += (count * sizeof(T) / kPadding + 1) * kPadding;
    return part;
  }
  size_t used() const { return used_; }

 private:
  char* memory_;
  size_t used_ = 0;
};

// The rows of a tile lie `tile` apart. Results beyond the last sample mean nothing.
template <class T>
struct SampleLoops {
  // Sums run over the features in order, as in onnxruntime. `panels` is one tile's.
  void (*measure)(Measure, T parameter, const T* row, const T* panels, size_t features, size_t tile,
                  T* results);
  // x becomes 2^(x * factor), which is at most about 1.
  void (*decay)(T* values, size_t count, T factor);
  // Adds `values` times `weights` of one tile to kSumLanes totals for each row.
  void (*add_weighted)(const T* values, size_t rows, size_t tile, const T* weights, double* totals);
  // A bound that at least `wanted` of the values do not exceed, and few more. `count` is a multiple
  // of 64, and `wanted` at most kMostBounded.
  T (*bound)(const T* values, size_t count, size_t wanted);
  // Lists the places of the values that are NaN, or above `low` and not above `high`.
  size_t (*between)(const T* values, size_t count, T low, T high, uint32_t* places);

  static constexpr size_t kSumLanes = kPadding / sizeof(T), kMostBounded = 32;
  static SampleLoops of(Isa isa);
};

template <class T>
struct AlignedNumbers {
  explicit AlignedNumbers(size_t count = 0)
      : storage(new T[count + 2 * kPadding / sizeof(T)]()),
        data(storage.get() + -reinterpret_cast<uintptr_t>(storage.get()) % kPadding / sizeof(T)) {}

  std::unique_ptr<T[]> storage;
  T* data;
};

template <class T>
std::vector<T> mean_of(const T* samples, size_t count, size_t features) {
  std::vector<double> sums(features);
  for (size_t i = 0; i < count; ++i)
    for (size_t k = 0; k < features; ++k) sums[k] += samples[i * features + k] / double(count);
  return {sums.begin(), sums.end()};
}

// Squared distances as |x|^2 - 2 x.s + |s|^2, which is one product. Both are taken from the
// samples' mean, so that an offset in the data costs no digits. S is the type of the product.
template <class T, class S>
class Expansion {
 public:
  // Row i of `samples` has `features` values. A product covers `width` of them, and gives
  // `factor` times (the squared distance less `slack` times the two squared lengths).
  Expansion(const T* samples, size_t count, size_t features, size_t width, double factor,
            double slack, Isa isa);

  static double largest_square(const T* samples, size_t count, size_t features);
  size_t row_size() const { return mean_.size() + 2; }
  // Returns the row's squared length, which may be infinite or NaN.
  S prepare(const T* row, S* prepared) const;
  // The rows of `results` lie `width` apart. Those beyond the last sample are as far as can be.
  void multiply(size_t part, const S* prepared, size_t stride, size_t rows, S* results) const {
    products_[part]->multiply(prepared, stride, rows, results);
  }

 private:
  std::vector<T> mean_;
  std::vector<std::unique_ptr<Product<S>>> products_;
};

// An instruction's samples and formula, ready to give any tile's values.
template <class T>
class Comparison {
 public:
  static constexpr size_t kRows = 12;  // at once

  Comparison(const Instruction& instruction, const Blueprint& blueprint);

  size_t tile_size() const { return tile_; }
  size_t tile_count() const { return (formula_.sample_count + tile_ - 1) / tile_; }
  // A prepared row has the instruction's operands. For sparse samples, all its measures follow.
  size_t row_size() const { return row_size_; }
  // How many of a block's rows should be prepared together.
  size_t group_size(size_t rows) const { return sparse_ ? 1 : rows; }
  size_t spare_size() const { return (formula_.operations.size() + 1) * kRows * tile_; }
  void prepare(const Block& block, Columns<T> operands, size_t first, size_t count, T* rows) const;
  // Fills the registers, for up to kRows prepared rows.
  void evaluate(size_t tile, const T* rows, size_t count, T* spare) const;
  T* register_in(T* spare, size_t index) const { return spare + index * kRows * tile_; }

  const SampleLoops<T> loops;

 private:
  void measure(size_t tile, const T* rows, size_t count, T* results) const;

  Formula formula_;
  size_t given_, row_size_, tile_;
  T parameter_;
  AlignedNumbers<T> panels_;
  std::unique_ptr<Expansion<T, T>> expansion_;         // in place of `panels_`
  std::unique_ptr<SparseSamples> sparse_;              // likewise
  std::vector<std::unique_ptr<Product<T>>> products_;  // likewise, one for each tile
  SparseValue sparse_operand_{};
  std::vector<typename Loops<T>::Map> functions_;
  std::vector<T> literals_;
};

}  // namespace ortcy::rows
