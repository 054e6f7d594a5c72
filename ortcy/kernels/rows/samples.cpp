#include "rows/samples.hpp"

#include <cmath>
#include <limits>

#include "rows/sparse_rows.hpp"

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/samples.inl"
#include "common/per_isa.hpp"

constexpr double kLog2OfE = 1.4426950408889634;
// A squared length that stands for all larger ones, and leaves room for the product's sums.
constexpr double kFar = 1e30;

// Each tile has its samples' first features side by side, then their second ones, and so on.
template <class T>
AlignedNumbers<T> in_panels(const T* samples, size_t count, size_t features, size_t tile) {
  const size_t padded = (count + tile - 1) / tile * tile;
  AlignedNumbers<T> panels(padded * features);
  // The last sample fills its tile, so that a formula makes no NaN of the rest.
  for (size_t i = 0; i < padded; ++i)
    for (size_t k = 0; k < features; ++k)
      panels.data[(i / tile * features + k) * tile + i % tile] =
          samples[std::min(i, count - 1) * features + k];
  return panels;
}

// Divides the samples evenly among the fewest tiles, whose size is a multiple of `unit`.
size_t even_tile(size_t count, size_t unit) {
  const size_t tiles = (count + kLargestTile - 1) / kLargestTile;
  return ((count + tiles - 1) / tiles + unit - 1) / unit * unit;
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
Comparison<T>::Comparison(const Instruction& instruction, const Blueprint& blueprint)
    : loops(SampleLoops<T>::of(blueprint.isa)),
      formula_(instruction.formula),
      given_(instruction.operands.size()),
      row_size_(given_) {
  const T* const samples = std::get<std::vector<T>>(instruction.numbers).data();
  const size_t count = formula_.sample_count, features = formula_.features;
  const T* const literals = samples + formula_.sample_values() + 1;
  parameter_ = literals[-1];
  literals_.assign(literals, literals + formula_.literal_count);
  literals_.resize(literals_.size() + kLargestTile);
  for (const Formula::Operation& operation : formula_.operations)
    functions_.push_back(Loops<T>::map(operation.function, blueprint.isa));

  // The expansion's error in the exponent grows with the samples' squared lengths. From format 2
  // on, doubles stay within 1e-12.
  const bool is_first_format = blueprint.program.format < 2;
  const double most_exponent = sizeof(T) == 4 ? 16 : is_first_format ? 1e4 : 500;
  const bool expands =
      !formula_.sparse_width && formula_.measure == Measure::Gaussian && parameter_ > 1e-20 &&
      parameter_ < 1e6 &&
      parameter_ * Expansion<T, T>::largest_square(samples, count, features) < most_exponent;
  const bool multiplies = !formula_.sparse_width && formula_.measure == Measure::Product;
  // The loops over panels, and those that search, take eight of the widest vectors at once.
  const bool may_be_short =
      instruction.opcode == Opcode::Sum && (expands || multiplies || formula_.sparse_width);
  tile_ = is_first_format ? kLargestTile
                          : even_tile(count, (may_be_short ? 2 : 8) * kPadding / sizeof(T));
  if (expands) {
    expansion_ = std::make_unique<Expansion<T, T>>(samples, count, features, tile_,
                                                   -kLog2OfE * parameter_, 0, blueprint.isa);
    row_size_ += expansion_->row_size();
  } else if (multiplies) {
    // The last sample fills its tile, as in the panels. The last row is the product's bias.
    std::vector<T> weights((features + 1) * tile_);
    for (size_t first = 0; first < count; first += tile_) {
      for (size_t j = 0; j < tile_; ++j)
        for (size_t k = 0; k < features; ++k)
          weights[k * tile_ + j] = samples[std::min(first + j, count - 1) * features + k];
      products_.push_back(std::make_unique<Product<T>>(weights.data(), features, tile_,
                                                       std::vector<size_t>(), blueprint.isa));
    }
  } else if (!formula_.sparse_width) {
    panels_ = in_panels(samples, count, features, tile_);
  } else if constexpr (std::is_same_v<T, double>) {
    sparse_ = std::make_unique<SparseSamples>(formula_, samples);
    sparse_operand_ = blueprint.program.sparse.at(instruction.operands[0]);
    formula_.offsets = formula_.columns = std::vector<int64_t>();
    row_size_ += tile_count() * tile_;
  }
}

template <class T>
void Comparison<T>::prepare(const Block& block, Columns<T> operands, size_t first, size_t count,
                            T* rows) const {
  to_rows(operands.below(first), given_, count, rows, row_size_);
  for (size_t i = first; i < first + count; ++i, rows += row_size_) {
    if (expansion_) expansion_->prepare(rows, rows + given_);
    if constexpr (std::is_same_v<T, double>) {
      if (!sparse_) continue;
      const SparseRows<T> in(block, sparse_operand_);
      T* const end = rows + given_ + formula_.sample_count;
      sparse_->measure(in.columns + in.offsets[i], in.values + in.offsets[i], in.size(i),
                       rows + given_);
      std::fill(end, rows + row_size_, end[-1]);
    }
  }
}

template <class T>
void Comparison<T>::measure(size_t tile, const T* rows, size_t count, T* results) const {
  if (!products_.empty()) return products_[tile]->multiply(rows, row_size_, count, results);
  if (expansion_) {
    expansion_->multiply(tile, rows + given_, row_size_, count, results);
    return loops.decay(results, count * tile_, 1);
  }
  for (size_t i = 0; i < count; ++i, rows += row_size_) {
    if (sparse_)
      std::copy_n(rows + given_ + tile * tile_, tile_, results + i * tile_);
    else
      loops.measure(formula_.measure, parameter_, rows,
                    panels_.data + tile * tile_ * formula_.features, formula_.features, tile_,
                    results + i * tile_);
  }
  if (formula_.measure == Measure::Gaussian)
    loops.decay(results, count * tile_, T(-kLog2OfE * parameter_));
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
          given[k] = {register_in(spare, index) + i * tile_, 1};
        } else if (source == Formula::Source::BySample) {
          given[k] = {literals_.data() + index + tile * tile_, 1};
        } else {
          const bool is_literal = source == Formula::Source::Literal;
          std::fill_n(repeated[k], kPadding / sizeof(T),
                      is_literal ? literals_[index] : rows[i * row_size() + index]);
          given[k] = {repeated[k], 0};
        }
      }
      functions_[n](given, tile_, register_in(spare, n + 1) + i * tile_);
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
