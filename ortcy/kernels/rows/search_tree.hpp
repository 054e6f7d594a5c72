// A KD tree or a ball tree over samples, as scikit-learn fits them.
//
// The samples lie in the order of the leaves. Node i has the children 2 i + 1 and 2 i + 2, and the
// first of them gets half of its samples, rounded down. Every node has a box, which follows from
// its samples. A ball tree's nodes have their balls too, by which only ties are settled.
#pragma once

#include <cmath>
#include <vector>

#include "rows/program.hpp"

namespace ortcy::rows {

class SearchTree {
 public:
  static constexpr size_t kChunk = 64;  // the samples of a leaf that are measured at once

  // A row, and the point that stands for it among the boxes.
  struct Query {
    const double* row;
    double cosine, on_sphere[3];
  };
  struct Effort {
    size_t nodes = 0, samples = 0;
  };

  SearchTree(Instruction& instruction, Isa isa);

  const double* samples() const { return numbers_.data(); }
  bool has_balls() const { return has_balls_; }
  Query query_for(const double* row) const;
  // `index` is a sample's, or `count_` plus that of a node, for its ball's centre.
  double measure(const Query& query, size_t index) const;
  // The measure that goes with a distance.
  double reduced(double distance) const;

  // Calls `visitor.offer(measure, index)` for each sample up to `visitor.limit()`, and perhaps for
  // others. It takes the nearer child first, unless the visitor's `kKeepsOrder`.
  template <bool kByBalls, class Visitor>
  Effort walk(const Query& query, Visitor& visitor) const {
    struct Pending {
      size_t node, begin, count;
      double box, ball;  // the least measures that each allows
    };
    Pending stack[Formula::kMaxLevels], next{0, 0, count_, 0, 0};
    Effort effort;
    for (size_t depth = 0;; next = stack[--depth]) {
      const double limit = visitor.limit(), box_limit = widened(limit);
      // A node whose box is too far has nothing to offer, so its ball need not be measured.
      const auto is_near = [&] {
        return !(next.box > box_limit || (kByBalls && next.ball > limit));
      };
      for (; is_near() && next.node < first_leaf_; ++effort.nodes) {
        const size_t left = 2 * next.node + 1, half = next.count / 2;
        const Pair boxes = box_bounds(query, next.node + 1);
        Pair bounds = boxes;
        for (size_t i = 0; kByBalls && i < 2; ++i)
          if (!(boxes[i] > box_limit)) bounds[i] = ball_bound(query, left + i);
        const Pending children[2] = {
            {left, next.begin, half, boxes[0], bounds[0]},
            {left + 1, next.begin + half, next.count - half, boxes[1], bounds[1]}};
        const bool is_reversed = !Visitor::kKeepsOrder && !(bounds[0] <= bounds[1]);
        next = children[is_reversed], stack[depth++] = children[!is_reversed];
      }
      if (is_near()) {
        visit_leaf(query, next.begin, next.count, visitor);
        effort.samples += next.count;
      }
      if (depth == 0) return effort;
    }
  }

  // Whether scikit-learn finds a sample that lies at the radius, within rounding. It takes or
  // leaves whole nodes by their bounds, without measuring their samples.
  bool is_within(const Query& query, size_t sample, double radius) const;

 private:
  typedef double Pair __attribute__((vector_size(16)));
  // Measures up to kChunk samples, whose features lie `stride` apart. Returns a bit for each
  // that is not above `limit`.
  using LeafLoop = uint64_t (*)(const double* point, const double* samples, size_t features,
                                size_t stride, size_t count, double limit, double* results);

  bool is_spherical() const { return measure_ == Measure::Haversine; }
  const double* point_of(const Query& query) const {
    return is_spherical() ? query.on_sphere : query.row;
  }
  // A haversine is the squared distance of two points on a sphere of diameter 1, but for rounding.
  double widened(double limit) const { return is_spherical() ? limit * (1 + 1e-6) + 1e-18 : limit; }
  double distance(double measure) const;
  double ball_bound(const Query& query, size_t node) const;
  // The least and the largest distance that a node's samples could have.
  Pair distance_range(const Query& query, size_t node) const;
  void build(size_t node, size_t begin, size_t count);

  // The least measures of the boxes of the nodes 2 pair - 1 and 2 pair.
  Pair box_bounds(const Query& query, size_t pair) const {
    const double* const point = point_of(query);
    const Pair* const sides = boxes_.data() + 2 * pair * dimensions_;
    // One of the next steps will need these.
    if (2 * pair < first_leaf_) __builtin_prefetch(boxes_.data() + 4 * pair * dimensions_);
    Pair total{};
    for (size_t k = 0; k < dimensions_; ++k) {
      const Pair below = sides[2 * k] - point[k], above = point[k] - sides[2 * k + 1];
      const Pair signed_gap = below > above ? below : above;
      const Pair gap = signed_gap > 0 ? signed_gap : Pair{};
      if (measure_ == Measure::Largest)
        total = total < gap ? gap : total;
      else
        total += measure_ == Measure::Magnitudes ? gap : gap * gap;
    }
    return total;
  }

  template <class Visitor>
  void visit_leaf(const Query& query, size_t begin, size_t count, Visitor& visitor) const {
    double results[kChunk];
    for (size_t first = 0; first < count; first += kChunk) {
      uint64_t near =
          leaf_loop_(point_of(query), leaves_.data() + begin * dimensions_ + first, dimensions_,
                     count, std::min(kChunk, count - first), widened(visitor.limit()), results);
      for (; near; near &= near - 1) {
        const auto lane = size_t(__builtin_ctzll(near));
        const size_t index = begin + first + lane;
        if (!is_spherical())
          visitor.offer(results[lane], uint32_t(index));
        else if (!(results[lane] > widened(visitor.limit())))
          visitor.offer(measure(query, index), uint32_t(index));
      }
    }
  }

  Measure measure_;
  size_t count_, features_, dimensions_, first_leaf_;
  bool has_balls_;
  std::vector<double> numbers_;  // the samples, then any balls' centres, then their radii
  std::vector<double> cosines_;  // of the latitudes of those samples and centres
  std::vector<double> leaves_;   // each leaf's points: all first coordinates, then all second ones
  std::vector<Pair> boxes_;      // for each two siblings and dimension: the low sides, the high
  LeafLoop leaf_loop_;
};

}  // namespace ortcy::rows
