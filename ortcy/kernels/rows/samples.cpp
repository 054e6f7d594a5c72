#include "rows/samples.hpp"

#include <cmath>
#include <limits>

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/samples.inl"
#include "common/per_isa.hpp"

constexpr double kLog2OfE = 1.4426950408889634;
// A squared length that stands for all larger ones, and leaves room for the product's sums.
constexpr double kFar = 1e30;

template <class T>
std::vector<T> mean_of(const T* samples, size_t count, size_t features) {
  std::vector<double> sums(features);
  for (size_t i = 0; i < count; ++i)
    for (size_t k = 0; k < features; ++k) sums[k] += samples[i * features + k] / double(count);
  return {sums.begin(), sums.end()};
}

// Each tile has its samples' first features side by side, then their second ones, and so on.
template <class T>
AlignedNumbers<T> in_panels(const T* samples, size_t count, size_t features) {
  const size_t padded = (count + kTile - 1) / kTile * kTile;
  AlignedNumbers<T> panels(padded * features);
  // The last sample fills its tile, so that a formula makes no NaN of the rest.
  for (size_t i = 0; i < padded; ++i)
    for (size_t k = 0; k < features; ++k)
      panels.data[(i / kTile * features + k) * kTile + i % kTile] =
          samples[std::min(i, count - 1) * features + k];
  return panels;
}

}  // namespace

template <class T>
SampleLoops<T> SampleLoops<T>::of(Isa isa) {
  return {ORTCY_FOR_ISA(isa, measure<T>), ORTCY_FOR_ISA(isa, decay<T>),
          ORTCY_FOR_ISA(isa, add_weighted<T>), ORTCY_FOR_ISA(isa, bound<T>),
          ORTCY_FOR_ISA(isa, between<T>)};
}

template <class T, class S>
double Expansion<T, S>::largest_square(const T* samples, size_t count, size_t features) {
  const std::vector<T> mean = mean_of(samples, count, features);
  double largest = 0;
  for (size_t i = 0; i < count; ++i) {
    double square = 0;
    for (size_t k = 0; k < features; ++k) square += std::pow(double(*samples++) - mean[k], 2);
    largest = square <= largest ? largest : square < kFar ? square : kFar;
  }
  return largest;
}

template <class T, class S>
Expansion<T, S>::Expansion(const T* samples, size_t count, size_t features, size_t width,
                           double factor, double slack, Isa isa)
    : mean_(mean_of(samples, count, features)) {
  std::vector<S> weights((features + 3) * width + kPadding);
  for (size_t first = 0; first < count; first += width) {
    for (size_t j = 0; j < width; ++j) {
      double square = 0;
      for (size_t k = 0; k < features; ++k) {
        const S gap = first + j < count ? S(samples[(first + j) * features + k] - mean_[k]) : 0;
        weights[k * width + j] = S(-2 * factor * gap);
        square += double(gap) * gap;
      }
      weights[features * width + j] = S(factor * (1 - slack));
      weights[(features + 1) * width + j] =
          S(first + j < count ? factor * (1 - slack) * square : std::copysign(10 * kFar, factor));
    }
    products_.push_back(std::make_unique<Product<S>>(weights.data(), row_size(), width,
                                                     std::vector<size_t>(), isa));
  }
}

template <class T, class S>
S Expansion<T, S>::prepare(const T* row, S* prepared) const {
  const size_t features = mean_.size();
  double square = 0;
  for (size_t k = 0; k < features; ++k) {
    prepared[k] = S(row[k] - mean_[k]);
    square += double(prepared[k]) * prepared[k];
  }
  if (square > kFar) std::fill_n(prepared, features, S(0));  // or infinities would cancel
  prepared[features] = S(square > kFar ? kFar : square);
  prepared[features + 1] = 1;
  return square > kFar ? std::numeric_limits<S>::infinity() : S(square);
}

template <class T>
Comparison<T>::Comparison(const Instruction& instruction, int64_t format, Isa isa)
    : loops(SampleLoops<T>::of(isa)),
      formula_(instruction.formula),
      given_(instruction.operands.size()) {
  const T* const samples = std::get<std::vector<T>>(instruction.numbers).data();
  const size_t count = formula_.sample_count, features = formula_.features;
  const T* const literals = samples + count * features + 1;
  parameter_ = literals[-1];
  literals_.assign(literals, literals + formula_.literal_count);
  literals_.resize(literals_.size() + kTile);
  for (const Formula::Operation& operation : formula_.operations)
    functions_.push_back(Loops<T>::map(operation.function, isa));

  // The expansion's error in the exponent grows with the samples' squared lengths. From format 2
  // on, doubles stay within 1e-12.
  const double most_exponent = sizeof(T) == 4 ? 16 : format < 2 ? 1e4 : 500;
  if (formula_.measure == Measure::Gaussian && parameter_ > 1e-20 && parameter_ < 1e6 &&
      parameter_ * Expansion<T, T>::largest_square(samples, count, features) < most_exponent)
    expansion_ = std::make_unique<Expansion<T, T>>(samples, count, features, kTile,
                                                   -kLog2OfE * parameter_, 0, isa);
  else
    panels_ = in_panels(samples, count, features);
}

template <class T>
void Comparison<T>::prepare(T* row) const {
  if (expansion_) expansion_->prepare(row, row + given_);
}

template <class T>
void Comparison<T>::measure(size_t tile, const T* rows, size_t count, T* results) const {
  if (expansion_) {
    expansion_->multiply(tile, rows + given_, row_size(), count, results);
    return loops.decay(results, count * kTile, 1);
  }
  const T* const panels = panels_.data + tile * kTile * formula_.features;
  for (size_t i = 0; i < count; ++i)
    loops.measure(formula_.measure, parameter_, rows + i * row_size(), panels, formula_.features,
                  results + i * kTile);
  if (formula_.measure == Measure::Gaussian)
    loops.decay(results, count * kTile, T(-kLog2OfE * parameter_));
}

template <class T>
void Comparison<T>::evaluate(size_t tile, const T* rows, size_t count, T* spare) const {
  measure(tile, rows, count, spare);
  T repeated[3][kPadding / sizeof(T)];
  Operand<T> given[3];
  for (size_t n = 0; n < functions_.size(); ++n) {
    const Formula::Operation& operation = formula_.operations[n];
    for (size_t i = 0; i < count; ++i) {
      for (size_t k = 0; k < arity_of(operation.function); ++k) {
        const auto [source, index] = operation.arguments[k];
        if (source == Formula::Source::Register) {
          given[k] = {register_in(spare, index) + i * kTile, 1};
        } else if (source == Formula::Source::BySample) {
          given[k] = {literals_.data() + index + tile * kTile, 1};
        } else {
          const bool is_literal = source == Formula::Source::Literal;
          std::fill_n(repeated[k], kPadding / sizeof(T),
                      is_literal ? literals_[index] : rows[i * row_size() + index]);
          given[k] = {repeated[k], 0};
        }
      }
      functions_[n](given, kTile, register_in(spare, n + 1) + i * kTile);
    }
  }
}

template struct SampleLoops<float>;
template struct SampleLoops<double>;
template class Expansion<float, float>;
template class Expansion<double, float>;
template class Expansion<double, double>;
template class Comparison<float>;
template class Comparison<double>;

}  // namespace ortcy::rows
