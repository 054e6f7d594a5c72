#include "rows/search_tree.hpp"

#include <cstring>
#include <limits>

#include "common/isa.hpp"

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/search_tree.inl"
#include "common/per_isa.hpp"

double add_gap(Measure measure, double total, double gap) {
  if (measure == Measure::Largest) return std::max(total, std::abs(gap));
  return total + (measure == Measure::Magnitudes ? std::abs(gap) : gap * gap);
}

}  // namespace

SearchTree::SearchTree(Instruction& instruction, Isa isa)
    : measure_(instruction.formula.measure),
      count_(instruction.formula.sample_count),
      features_(instruction.formula.features),
      dimensions_(is_spherical() ? 3 : features_),
      first_leaf_((size_t(1) << (instruction.formula.levels - 1)) - 1),
      has_balls_(instruction.formula.has_balls),
      numbers_(instruction.take_numbers<double>()),
      leaves_(count_ * dimensions_ + kChunk),
      boxes_((first_leaf_ + 1) * 2 * dimensions_),
      leaf_loop_(
          measure_ == Measure::Magnitudes ? ORTCY_FOR_ISA(isa, measure_leaf<Measure::Magnitudes>)
          : measure_ == Measure::Largest  ? ORTCY_FOR_ISA(isa, measure_leaf<Measure::Largest>)
                                          : ORTCY_FOR_ISA(isa, measure_leaf<Measure::Squares>)) {
  const size_t centre_count = has_balls_ ? 2 * first_leaf_ + 1 : 0;
  for (size_t i = 0; is_spherical() && i < count_ + centre_count; ++i)
    cosines_.push_back(std::cos(numbers_[2 * i]));
  build(0, 0, count_);
}

void SearchTree::build(size_t node, size_t begin, size_t count) {
  Pair* const sides = boxes_.data() + (node + 1) / 2 * 2 * dimensions_;
  const size_t lane = (node + 1) % 2;
  if (node < first_leaf_) {
    build(2 * node + 1, begin, count / 2);
    build(2 * node + 2, begin + count / 2, count - count / 2);
    const Pair* const inner = boxes_.data() + (node + 1) * 2 * dimensions_;
    for (size_t k = 0; k < 2 * dimensions_; ++k) {
      const double first = inner[k][0], second = inner[k][1];
      sides[k][lane] = k % 2 ? std::max(first, second) : std::min(first, second);
    }
    return;
  }
  double* const leaf = leaves_.data() + begin * dimensions_;
  for (size_t i = 0; i < count; ++i) {
    const Query sample = query_for(samples() + (begin + i) * features_);
    for (size_t k = 0; k < dimensions_; ++k) leaf[k * count + i] = point_of(sample)[k];
  }
  for (size_t k = 0; k < dimensions_; ++k) {
    const auto [low, high] = std::minmax_element(leaf + k * count, leaf + (k + 1) * count);
    sides[2 * k][lane] = *low, sides[2 * k + 1][lane] = *high;
  }
}

SearchTree::Query SearchTree::query_for(const double* row) const {
  if (!is_spherical()) return {row, 0, {}};
  const double cosine = std::cos(row[0]);
  return {row,
          cosine,
          {cosine * std::cos(row[1]) / 2, cosine * std::sin(row[1]) / 2, std::sin(row[0]) / 2}};
}

double SearchTree::measure(const Query& query, size_t index) const {
  const double* const sample = samples() + index * features_;
  if (is_spherical()) {
    const double north = std::sin((query.row[0] - sample[0]) / 2);
    const double east = std::sin((query.row[1] - sample[1]) / 2);
    return north * north + query.cosine * cosines_[index] * east * east;
  }
  double total = 0;
  for (size_t k = 0; k < features_; ++k) total = add_gap(measure_, total, query.row[k] - sample[k]);
  return total;
}

double SearchTree::distance(double measure) const {
  if (is_spherical()) return 2 * std::asin(std::sqrt(measure));
  return measure_ == Measure::Squares ? std::sqrt(measure) : measure;
}

double SearchTree::reduced(double distance) const {
  const double root = is_spherical() ? std::sin(distance / 2) : distance;
  return is_spherical() || measure_ == Measure::Squares ? root * root : root;
}

SearchTree::Pair SearchTree::distance_range(const Query& query, size_t node) const {
  if (has_balls_) {
    const double radius = numbers_[(count_ + 2 * first_leaf_ + 1) * features_ + node];
    const double to_centre = distance(measure(query, count_ + node));
    return Pair{std::max(0.0, to_centre - radius), to_centre + radius};
  }
  const size_t pair = (node + 1) / 2, lane = (node + 1) % 2;
  const Pair* const sides = boxes_.data() + 2 * pair * dimensions_;
  double largest = 0;
  for (size_t k = 0; k < dimensions_; ++k) {
    const double x = point_of(query)[k];
    const double gap = std::max(x - sides[2 * k][lane], sides[2 * k + 1][lane] - x);
    largest = add_gap(measure_, largest, gap);
  }
  return Pair{distance(box_bounds(query, pair)[lane]), distance(largest)};
}

double SearchTree::ball_bound(const Query& query, size_t node) const {
  const double least = distance_range(query, node)[0];
  return least > 0 ? reduced(least) : 0;
}

bool SearchTree::is_within(const Query& query, size_t sample, double radius) const {
  for (size_t node = 0, begin = 0, count = count_;;) {
    const Pair range = distance_range(query, node);
    if (range[0] > radius || range[1] <= radius) return !(range[0] > radius);
    if (node >= first_leaf_) return measure(query, sample) <= reduced(radius);
    const size_t half = count / 2;
    if (sample < begin + half)
      node = 2 * node + 1, count = half;
    else
      node = 2 * node + 2, begin += half, count -= half;
  }
}

}  // namespace ortcy::rows
