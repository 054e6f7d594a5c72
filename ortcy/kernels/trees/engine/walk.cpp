// Several walks advance in step, so that their loads overlap: many rows down one tree, or one row
// down many trees. They take as many steps as most paths need. Those that have not arrived then go
// on a list, which is worked off in rounds, so a long path holds up no short one.
#include <cmath>
#include <utility>

#include "trees/engine/walk_readers.hpp"

namespace ortcy::trees {
namespace {

constexpr size_t kLanes = 8;  // as many as stay in registers
// The most paths that are under way at once.
constexpr size_t kPaths = kBlockRows;
// The columns of the rows in flight stay in the second-level cache.
constexpr size_t kColumnBytes = 256 << 10;

constexpr size_t kWideRowBytes = 2048;
// One row's walk through more nodes than this mostly waits for them.
constexpr size_t kCachedNodeBytes = 2 << 20;

// How lanes begin: with so many steps, after which all have arrived if `finishes`.
struct Start {
  uint8_t steps;
  bool finishes;
};

// Fetches what is needed next, a little with each of so many steps.
template <size_t kLines>
class Prefetcher {
 public:
  Prefetcher(const void* first, size_t bytes, size_t steps)
      : at_(reinterpret_cast<uintptr_t>(first)),
        stride_(std::min<uint32_t>(uint32_t(bytes) / uint32_t(kLines * steps + 1), 64)) {}

  ORTCY_INLINE void advance() {
    for (size_t i = 0; i < kLines; ++i, at_ += stride_)
      __builtin_prefetch(reinterpret_cast<const void*>(at_), 0, 2);
  }

 private:
  uintptr_t at_, stride_;
};

// What the walks of one forest share. Each has its own nodes.
template <class T>
struct Trails {
  Trails(WalkLayout<T> places, const Splits<T>& splits)
      : layout(std::move(places)), tree_count(splits.roots.size()) {
    for (const Link root : splits.roots) add_start(splits.extent(root));
    for (size_t first = 0; first < tree_count; first += kLanes) add_group_start(first);
    // Spare lanes repeat the last tree.
    while (layout.roots.size() % kLanes) layout.roots.push_back(layout.roots.back());
  }

  WalkLayout<T> layout;
  size_t tree_count;
  std::vector<Start> tree_starts, group_starts;
  size_t group_steps = 0;
  double fewest_steps = 0, most_steps = 0;  // that a row is likely to take

 private:
  void add_start(typename Splits<T>::Extent extent) {
    constexpr float kMostSteps = 24, kListCostInSteps = 2;
    const float likely = std::min({extent.mean_depth, 1.5f * extent.coin_depth, kMostSteps});
    const bool finishes =
        layout.set_form != SetForm::Chain && extent.depth <= likely + kListCostInSteps;
    tree_starts.push_back({uint8_t(finishes ? extent.depth : std::lround(likely)), finishes});
    const float listing = finishes ? 0 : kListCostInSteps;
    fewest_steps += tree_starts.back().steps + listing;
    most_steps += std::max<float>(tree_starts.back().steps, extent.mean_depth) + listing;
  }

  void add_group_start(size_t first) {
    const size_t count = std::min(kLanes, tree_count - first);
    size_t total = 0, most = 0;
    bool finishes = true;
    for (size_t tree = first; tree < first + count; ++tree) {
      total += tree_starts[tree].steps;
      most = std::max<size_t>(most, tree_starts[tree].steps);
      finishes &= tree_starts[tree].finishes;
    }
    group_starts.push_back({uint8_t(finishes ? most : (total + count / 2) / count), finishes});
    group_steps += group_starts.back().steps;
  }
};

template <class T, class S, class Reader>
class Walk final : public Method<T, S> {
 public:
  Walk(std::shared_ptr<const Trails<T>> trails, const Leaves<T, S>& leaves, bool row_by_row = false)
      : trails_(std::move(trails)), nodes_(Reader::nodes_of(trails_->layout)), leaves_(leaves) {
    const size_t groups = kColumnBytes / (kLanes * Reader::bytes_per_row(trails_->layout));
    rows_per_pass_ = row_by_row ? 0 : std::clamp<size_t>(groups, 1, kBlockRows / kLanes) * kLanes;
  }

  Cycles cost(size_t rows) const override {
    const double fixed = Reader::cycles_per_row(trails_->layout) + 4.0 * trails_->tree_count + 1;
    return {rows * (fixed + Reader::kCyclesPerStep * trails_->fewest_steps),
            rows * (fixed + Reader::kCyclesPerStep * trails_->most_steps)};
  }

  void score(RowSpan<T> rows, S* scores) const override {
    const size_t width = leaves_.target_count();
    leaves_.reset(scores, rows.count);
    size_t done = 0;
    while (const size_t count = std::min(rows_per_pass_, (rows.count - done) / kLanes * kLanes)) {
      score_groups(rows.slice(done, count), scores + done * width);
      done += count;
    }
    for (; done < rows.count; ++done)
      score_row(rows.slice(done, 1), done + 1 == rows.count, scores + done * width);
  }

 private:
  using Key = KeyOf<T>;
  using Node = typename Reader::Node;
  using Cell = typename Reader::Cell;

  struct Straggler {
    const Node* at;
    const Cell* cells;
    Key* payload;
  };

  // A path that has arrived stays where it is.
  template <size_t Step>
  static ORTCY_INLINE void step(const Reader& reader, const Node*& at, const Cell* cells,
                                size_t lane) {
    at += ptrdiff_t(size_t(at->delta) + reader.template second<Step>(*at, cells, lane));
  }

  // Writes the payload, which is right if the path has arrived, and else lists the path.
  static ORTCY_INLINE void record(Straggler path, Straggler*& end) {
    *path.payload = bit_cast<Key>(path.at->bound);
    *end = path;
    end += path.at->delta != Reader::kNowhere.delta;
  }

  // Lane i reads row i % Step.
  template <size_t Step, class Ahead>
  static ORTCY_INLINE void begin(const Reader& reader, const Node* (&at)[kLanes], const Cell* cells,
                                 Start start, Key* payloads, Straggler*& end, Ahead& ahead) {
    for (size_t left = start.steps; left > 0; --left) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) step<Step>(reader, at[i], cells, i % Step);
      ahead.advance();
    }
    if (start.finishes) {
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) payloads[i] = bit_cast<Key>(at[i]->bound);
    } else {
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i)
        record({at[i], reader.alone(cells, i % Step), payloads + i}, end);
    }
  }

  // Paths that outlast a round are likely to be long, so rounds grow.
  template <size_t Step>
  static __attribute__((noinline)) void finish(const Reader reader, Straggler* list,
                                               Straggler* end) {
    constexpr size_t kWidth = 4, kLongestRound = 8;
    Key unused;
    for (size_t steps = 3; end != list; steps = std::min(steps + 1, kLongestRound)) {
      // Spare lanes stand on the leaf that no tree uses.
      for (size_t i = 0; i < kWidth - 1; ++i) end[i] = {&Reader::kNowhere, list->cells, &unused};
      const Straggler* const last = std::exchange(end, list);
      for (const Straggler* paths = list; paths < last; paths += kWidth) {
        const Node* at[kWidth];
#pragma GCC unroll 16
        for (size_t i = 0; i < kWidth; ++i) at[i] = paths[i].at;
        for (size_t left = steps; left > 0; --left) {
#pragma GCC unroll 16
          for (size_t i = 0; i < kWidth; ++i) step<Step>(reader, at[i], paths[i].cells, 0);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < kWidth; ++i) record({at[i], paths[i].cells, paths[i].payload}, end);
      }
    }
  }

  // Takes a step in every tree before the next in any, so that many more loads are under way.
  void begin_by_level(const Reader& reader, size_t first, size_t count, Key* payloads,
                      Straggler*& end) const {
    const Trails<T>& trails = *trails_;
    const Cell* const cells = reader.group(0);
    const Node* at[kPaths];
    for (size_t k = 0; k < count; ++k) at[k] = &nodes_[trails.layout.roots[first + k]];
    for (size_t left = trails.group_steps / trails.group_starts.size(); left > 0; --left) {
#pragma GCC unroll 4
      for (size_t k = 0; k < count; ++k) {
        step<1>(reader, at[k], cells, 0);
        __builtin_prefetch(at[k]);
      }
    }
    for (size_t k = 0; k < count; ++k) record({at[k], cells, payloads + k}, end);
  }

  void score_row(RowSpan<T> row, bool is_last, S* scores) const {
    const Trails<T>& trails = *trails_;
    const Reader reader(trails.layout, row, 1);
    Straggler list[kPaths + kLanes];
    Key payloads[kPaths];
    Prefetcher<sizeof(T) / 2> ahead(row[is_last ? 0 : 1], is_last ? 0 : row.stride * sizeof(T),
                                    trails.group_steps);
    for (size_t first = 0; first < trails.tree_count; first += kPaths) {
      const size_t count = std::min(kPaths, trails.tree_count - first);
      Straggler* end = list;
      const bool is_cached = nodes_.size() * sizeof(Node) <= kCachedNodeBytes || !is_last;
      if (!is_cached) begin_by_level(reader, first, count, payloads, end);
      for (size_t k = 0; is_cached && k < count; k += kLanes) {
        const Node* at[kLanes];
#pragma GCC unroll 16
        for (size_t i = 0; i < kLanes; ++i) at[i] = &nodes_[trails.layout.roots[first + k + i]];
        begin<1>(reader, at, reader.group(0), trails.group_starts[(first + k) / kLanes],
                 payloads + k, end, ahead);
      }
      finish<1>(reader, list, end);
      constexpr size_t kAtOnce = Leaves<T, S>::kMaxTreesAtOnce;
      for (size_t k = 0; k < count; k += kAtOnce)
        leaves_.add_row(first + k, payloads + k, std::min(kAtOnce, count - k), scores);
    }
  }

  // `rows.count` is a multiple of kLanes.
  void score_groups(RowSpan<T> rows, S* scores) const {
    const Trails<T>& trails = *trails_;
    const Reader reader(trails.layout, rows, kLanes);
    Straggler list[kPaths + kLanes];
    Key payloads[kPaths];
    const size_t trees_at_once = kPaths / rows.count;
    for (size_t first = 0; first < trails.tree_count; first += trees_at_once) {
      const size_t count = std::min(trees_at_once, trails.tree_count - first);
      Straggler* end = list;
      for (size_t k = 0; k < count; ++k)
        begin_tree(reader, first + k, rows.count, payloads + k * rows.count, end);
      finish<kLanes>(reader, list, end);
      leaves_.add_trees(first, count, payloads, rows.count, rows.count, scores);
    }
  }

  ORTCY_INLINE void begin_tree(const Reader& reader, size_t tree, size_t rows, Key* payloads,
                               Straggler*& end) const {
    const Trails<T>& trails = *trails_;
    const Node* const root = &nodes_[trails.layout.roots[tree]];
    const Start start = trails.tree_starts[tree];
    // A large forest outgrows the caches, so the next tree is fetched while this one is walked.
    const size_t next = tree + 1 < trails.tree_count ? tree + 1 : 0;
    const size_t first = trails.layout.roots[next];
    const size_t last =
        next + 1 < trails.tree_count ? trails.layout.roots[next + 1] : nodes_.size();
    Prefetcher<2> ahead(&nodes_[first], (last - first) * sizeof(Node), rows / kLanes * start.steps);
    for (size_t row = 0; row < rows; row += kLanes) {
      const Node* at[kLanes];
#pragma GCC unroll 16
      for (const Node*& node : at) node = root;
      begin<kLanes>(reader, at, reader.group(row), start, payloads + row, end, ahead);
    }
  }

  std::shared_ptr<const Trails<T>> trails_;
  std::vector<Node> nodes_;
  const Leaves<T, S>& leaves_;
  size_t rows_per_pass_;
};

template <class Reader, class T, class S>
void add_walk(const std::shared_ptr<Trails<T>>& trails, const Leaves<T, S>& leaves,
              Methods<T, S>& methods) {
  methods.push_back(std::make_unique<Walk<T, S, Reader>>(trails, leaves));
}

template <class Index, class T, class S>
void add_copying_walk(const std::shared_ptr<Trails<T>>& trails, const Leaves<T, S>& leaves,
                      Methods<T, S>& methods) {
  switch (trails->layout.set_form) {
    case SetForm::None:
      return add_walk<CopiedRows<T, Index, SetForm::None>>(trails, leaves, methods);
    case SetForm::Chain:
      return add_walk<CopiedRows<T, Index, SetForm::Chain>>(trails, leaves, methods);
    case SetForm::Bitmap:
      return add_walk<CopiedRows<T, Index, SetForm::Bitmap>>(trails, leaves, methods);
  }
}

}  // namespace

template <class T, class S>
void add_walks(const Blueprint<T, S>& blueprint, Methods<T, S>& methods) {
  const Splits<T>& splits = blueprint.splits;
  const auto trails = std::make_shared<Trails<T>>(WalkLayout<T>(blueprint), splits);
  WalkLayout<T>& layout = trails->layout;
  using Narrow = std::conditional_t<sizeof(T) == 4, int16_t, int32_t>;  // doubles leave room
  const auto fits = [](const auto& node) {
    return node.column == std::make_unsigned_t<Narrow>(node.column) &&
           node.delta == Narrow(node.delta);
  };
  if (std::all_of(layout.nodes.begin(), layout.nodes.end(), fits)) {
    add_copying_walk<Narrow>(trails, blueprint.leaves, methods);
  } else {
    add_copying_walk<int32_t>(trails, blueprint.leaves, methods);
  }
  // A leaf in place reads column 0, which a row need not have if there is no branch.
  if (splits.sets.empty() && !splits.splits.empty() &&
      8.0 * layout.column_count > trails->fewest_steps) {
    // A wide row that meets all trees at once stays in the first-level cache.
    const bool row_by_row =
        RowsInPlace<T>::bytes_per_row(layout) > kWideRowBytes && trails->tree_count >= 2 * kLanes;
    methods.push_back(
        std::make_unique<Walk<T, S, RowsInPlace<T>>>(trails, blueprint.leaves, row_by_row));
  }
  layout.nodes = decltype(layout.nodes)();
}

template void add_walks(const Blueprint<float>&, Methods<float>&);
template void add_walks(const Blueprint<float, double>&, Methods<float, double>&);
template void add_walks(const Blueprint<double>&, Methods<double>&);

}  // namespace ortcy::trees
