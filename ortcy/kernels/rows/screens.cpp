#include "rows/screens.hpp"

#include <cmath>
#include <limits>

namespace ortcy::rows {
namespace {

constexpr size_t kPanel = 16;  // samples

#define ORTCY_PER_ISA "rows/screens.inl"
#include "common/per_isa.hpp"

// Above the error of a sum of so many floats, relative to the two squared lengths.
float slack_for(size_t features) { return float(features + 16) * 0x1p-22f; }

// A product in floats, whose estimates are lower bounds.
template <class T>
class FloatScreen final : public Screen<T> {
 public:
  FloatScreen(const T* samples, size_t count, size_t features, size_t part, Isa isa)
      : slack_(slack_for(features)), expansion_(samples, count, features, part, 1, slack_, isa) {}

  float prepare(const T* row, void* prepared) const override {
    return expansion_.prepare(row, static_cast<float*>(prepared));
  }
  void estimate(size_t index, const void* prepared, size_t rows, float* results) const override {
    expansion_.multiply(index, static_cast<const float*>(prepared), expansion_.row_size(), rows,
                        results);
  }
  float limit_for_square(double square, float) const override {
    return float(square * (1 + slack_) + 1e-30);
  }
  float limit_for_estimate(float estimate, float squared_length) const override {
    return estimate + 16 * slack_ * (std::abs(estimate) + squared_length);
  }

 private:
  float slack_;
  Expansion<T, float> expansion_;
};

// The exact squared distances of points that were moved to a grid. Its coordinates have 16 bits, so
// a vector holds twice as many as of floats. No distance changes by more than the two moves.
template <class T>
class GridScreen final : public Screen<T> {
 public:
  GridScreen(const T* samples, size_t count, size_t features, size_t part, double radius, Isa isa)
      : mean_(mean_of(samples, count, features)),
        pairs_((features + 1) / 2),
        part_(part),
        padded_((count + part - 1) / part * part),
        scale_(kRadius / radius),
        slack_(1 + slack_for(features)),
        panels_(padded_ * (pairs_ + 1)),
        loop_(ORTCY_FOR_ISA(isa, estimate_squares)) {
    std::vector<int32_t> words(pairs_ + 1);
    for (size_t i = 0; i < padded_; ++i) {
      if (i < count) {
        largest_move_ = std::max(largest_move_, snap(samples + i * features, -2, words.data()));
      } else {
        std::fill(words.begin(), words.end(), 0);
        words[0] = kBeyondAll;
      }
      int32_t* const column = panels_.data + i / kPanel * kPanel * (pairs_ + 1) + i % kPanel;
      for (size_t k = 0; k <= pairs_; ++k) column[k * kPanel] = words[k];
    }
  }

  // Whether the grid is much finer than the gaps among neighbours, which outliers can prevent.
  bool is_sharp(const T* samples, size_t count) const {
    constexpr size_t kTrials = 16, kNeighbors = 8;
    std::vector<int32_t> row(mean_.size() + 2);
    std::vector<float> estimates(padded_);
    size_t doubtful = 0;
    for (size_t trial = 0; trial < kTrials; ++trial) {
      const float error = prepare(samples + count * trial / kTrials * mean_.size(), row.data());
      loop_(row.data(), 0, 1, panels_.data, pairs_, padded_, estimates.data());
      const auto last = estimates.begin() + ptrdiff_t(std::min(kNeighbors, count - 1));
      std::nth_element(estimates.begin(), last, estimates.end());
      const float limit = limit_for_estimate(*last, error);
      doubtful += size_t(std::count_if(last, estimates.end(), [&](float x) { return x <= limit; }));
    }
    return doubtful <= kTrials * (count / 256 + 4);
  }

  float prepare(const T* row, void* prepared) const override {
    return float(snap(row, 1, static_cast<int32_t*>(prepared)) + largest_move_ + 0.01);
  }
  void estimate(size_t index, const void* prepared, size_t rows, float* results) const override {
    loop_(static_cast<const int32_t*>(prepared), mean_.size() + 2, rows,
          panels_.data + index * part_ * (pairs_ + 1), pairs_, part_, results);
  }
  float limit_for_square(double square, float error) const override {
    const double distance = (std::sqrt(square) * scale_ + error) * slack_;
    return float(distance * distance);
  }
  float limit_for_estimate(float estimate, float error) const override {
    const double distance = (std::sqrt(estimate) + 2 * error) * slack_ * slack_ * slack_;
    return float(distance * distance);
  }

 private:
  // In steps of the grid, from the mean: the farthest sample, and the farthest row that has
  // estimates. No sum then overflows, and the padding is farther from a row than any sample.
  static constexpr double kRadius = 8000, kFarthestRow = 32000;
  static constexpr int32_t kBeyondAll = 1'000'000'000;

  // Writes a point's squared length, and its coordinates times `factor`. Returns how far it moved.
  double snap(const T* point, int factor, int32_t* words) const {
    const size_t features = mean_.size();
    std::fill_n(words, pairs_ + 1, 0);
    double square = 0, moved = 0;
    for (size_t k = 0; k < features; ++k) {
      const double exact = (double(point[k]) - mean_[k]) * scale_;
      const double whole = (exact + 0x1.8p52) - 0x1.8p52;
      square += whole * whole, moved += (exact - whole) * (exact - whole);
      if (!(square <= kFarthestRow * kFarthestRow)) {
        std::fill_n(words, pairs_ + 1, 0);
        return std::numeric_limits<double>::infinity();
      }
      words[1 + k / 2] |= int32_t(uint32_t(uint16_t(int(whole) * factor)) << k % 2 * 16);
    }
    words[0] = int32_t(square);
    return std::sqrt(moved);
  }

  std::vector<T> mean_;
  size_t pairs_, part_, padded_;
  double scale_, slack_, largest_move_ = 0;
  AlignedNumbers<int32_t> panels_;
  decltype(&portable::estimate_squares) loop_;
};

}  // namespace

template <class T>
std::unique_ptr<Screen<T>> Screen<T>::of(const T* samples, size_t count, size_t features,
                                         size_t part, Isa isa) {
  // Smaller squares may be denormal as floats, and a few samples do not repay the rounding.
  const double square = Expansion<T, float>::largest_square(samples, count, features);
  if (square > 1e-18 && count >= 256) {
    auto grid =
        std::make_unique<GridScreen<T>>(samples, count, features, part, std::sqrt(square), isa);
    if (grid->is_sharp(samples, count)) return grid;
  }
  return std::make_unique<FloatScreen<T>>(samples, count, features, part, isa);
}

template class Screen<float>;
template class Screen<double>;

}  // namespace ortcy::rows
