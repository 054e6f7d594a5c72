// Several walks advance in step, so that their loads overlap: many rows down one tree, or one row
// down many trees.
#include <cmath>
#include <utility>

#include "common/scratch.hpp"
#include "trees/engine/walk_layout.hpp"

namespace ortcy::trees {
namespace {

constexpr size_t kLanes = 8;  // as many as stay in registers
// The columns of the rows in flight stay in the second-level cache.
constexpr size_t kColumnBytes = 256 << 10;

template <class Word>
struct OrderedCell {
  Word key;

  static OrderedCell ordered(Word key) { return {key}; }
  bool above(Word bound) const { return bound < key; }
};

template <class Word>
struct MaskedCell {
  Word key, mask;

  static MaskedCell ordered(Word key) { return {key, ~Word(0)}; }
  bool above(Word bound) const { return (bound & mask) < key; }
};

template <class T, class Index, class Cell>
class Walk final : public Method<T> {
 public:
  Walk(WalkLayout<T> layout, const Blueprint<T>& blueprint)
      : layout_(std::move(layout)), leaves_(blueprint.leaves), tree_count_(layout_.roots.size()) {
    nodes_.reserve(layout_.nodes.size());
    for (const auto& node : std::exchange(layout_.nodes, {}))
      nodes_.push_back({node.bound, decltype(Node::column)(node.column), Index(node.delta)});
    for (const Link root : blueprint.splits.roots) {
      const float depth = blueprint.splits.extent(root).mean_depth;
      blind_steps_.push_back(static_cast<uint8_t>(std::min(std::ceil(depth), kMostBlindSteps)));
      cycles_per_row_ += 2.5 * depth + 4;
    }
    cycles_per_row_ += 2.0 * layout_.column_count;
    // Spare lanes repeat the last tree.
    while (layout_.roots.size() % kLanes) layout_.roots.push_back(layout_.roots.back());
    const size_t groups = kColumnBytes / (kLanes * layout_.column_count * sizeof(Cell));
    rows_per_pass_ = std::clamp<size_t>(groups, 1, kBlockRows / kLanes) * kLanes;
  }

  double cost(size_t rows) const override { return cycles_per_row_ * rows; }

  void score(RowSpan<T> rows, T* scores) const override {
    const size_t width = leaves_.target_count();
    leaves_.reset(scores, rows.count);
    size_t done = 0;
    while (const size_t count = std::min(rows_per_pass_, (rows.count - done) / kLanes * kLanes)) {
      score_groups(rows.slice(done, count), scores + done * width);
      done += count;
    }
    for (; done < rows.count; ++done) score_row(rows[done], scores + done * width);
  }

 private:
  using Key = KeyOf<T>;
  using Word = typename WalkLayout<T>::Word;
  using Node = typename WalkLayout<T>::template Node<Index>;
  static constexpr float kMostBlindSteps = 24;

  // Writes one row's columns, `Step` cells apart.
  template <size_t Step>
  void fill_cells(const T* row, Cell* __restrict cells) const {
    const int32_t* features = layout_.features.data();
    const Key* missing_keys = layout_.missing_keys.data();
    const size_t ordered = layout_.features.size();
    cells[0] = Cell::ordered(0);
    for (size_t i = 0; i < ordered; ++i)
      cells[(i + 1) * Step] =
          Cell::ordered(WalkLayout<T>::to_word(to_key(row[features[i]], missing_keys[i])));
    if constexpr (std::is_same_v<Cell, MaskedCell<Word>>) {
      constexpr size_t kPerColumn = WalkLayout<T>::kCategoriesPerColumn;
      for (size_t i = ordered + 1; i < layout_.column_count; ++i) cells[i * Step] = {1, 0};
      for (const auto& [categories, first_column] : layout_.categories) {
        const size_t category = categories.of_row(row);
        cells[(first_column + category / kPerColumn) * Step].mask = Word(1)
                                                                    << category % kPerColumn;
      }
    }
  }

  // Walks all lanes to their leaves; lane i reads cells[column * Step + i % Step]. A lane that has
  // arrived stays where it is, so the first `blind_steps` steps skip the test for the end. With
  // several rows, each step also prefetches the next cache line after `ahead`, which it returns.
  template <size_t Step>
  static ORTCY_INLINE uintptr_t descend(const Node* (&at)[kLanes], const Cell* cells,
                                        int blind_steps, Key* payloads, uintptr_t ahead = 0) {
    for (Index moving = 1; moving; blind_steps = 2) {
      do {
#pragma GCC unroll 16
        for (size_t i = 0; i < kLanes; ++i) {
          const Node& node = *at[i];
          const Cell* column = cells + node.column * Step;
          if constexpr (Step > 1)
            asm("" : "+r"(column));  // keeps the compiler from using a register for each offset
          at[i] += ptrdiff_t(size_t(node.delta) + column[i % Step].above(node.bound));
        }
        if constexpr (Step > 1)
          __builtin_prefetch(reinterpret_cast<const void*>(ahead += 64), 0, 2);
      } while (--blind_steps > 0);
      moving = 0;
#pragma GCC unroll 16
      for (const Node* node : at) moving |= node->delta;
      asm("" ::: "memory");  // makes it reload the deltas, and keep the lanes in registers
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) payloads[i] = Key(at[i]->bound);
    return ahead;
  }

  void score_row(const T* row, T* scores) const {
    Cell* const cells = thread_scratch<Method<T>, Cell>(layout_.column_count);
    fill_cells<1>(row, cells);
    for (size_t tree = 0; tree < tree_count_; tree += kLanes) {
      const Node* at[kLanes];
      Key payloads[kLanes];
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) at[i] = &nodes_[layout_.roots[tree + i]];

      descend<1>(at, cells, blind_steps_[tree], payloads);
      leaves_.add_row(tree, payloads, std::min(kLanes, tree_count_ - tree), scores);
    }
  }

  // `rows.count` is a multiple of kLanes.
  void score_groups(RowSpan<T> rows, T* scores) const {
    const size_t columns = layout_.column_count;
    Cell* const cells = thread_scratch<Method<T>, Cell>(rows.count * columns);
    for (size_t row = 0; row < rows.count; ++row)
      fill_cells<kLanes>(rows[row], cells + (row - row % kLanes) * columns + row % kLanes);
    Key payloads[kBlockRows];
    for (size_t tree = 0; tree < tree_count_; ++tree) {
      // A large forest outgrows the caches, so the next tree is fetched while this one is walked.
      auto ahead = reinterpret_cast<uintptr_t>(&nodes_[layout_.roots[(tree + 1) % tree_count_]]);
      for (size_t row = 0; row < rows.count; row += kLanes) {
        const Node* at[kLanes];
#pragma GCC unroll 16
        for (const Node*& node : at) node = &nodes_[layout_.roots[tree]];
        ahead =
            descend<kLanes>(at, cells + row * columns, blind_steps_[tree], payloads + row, ahead);
      }
      leaves_.add_tree(tree, payloads, rows.count, scores);
    }
  }

  WalkLayout<T> layout_;
  const Leaves<T>& leaves_;
  size_t tree_count_;
  std::vector<Node> nodes_;
  std::vector<uint8_t> blind_steps_;
  size_t rows_per_pass_;
  double cycles_per_row_ = 0;
};

template <class T, class Index>
std::unique_ptr<Method<T>> make_indexed_walk(WalkLayout<T> layout, const Blueprint<T>& blueprint) {
  using Word = typename WalkLayout<T>::Word;
  if (layout.categories.empty())
    return std::make_unique<Walk<T, Index, OrderedCell<Word>>>(std::move(layout), blueprint);
  return std::make_unique<Walk<T, Index, MaskedCell<Word>>>(std::move(layout), blueprint);
}

}  // namespace

template <class T>
std::unique_ptr<Method<T>> make_walk(const Blueprint<T>& blueprint) {
  WalkLayout<T> layout(blueprint);
  if constexpr (std::is_same_v<T, float>) {  // a node of doubles would be no smaller
    const auto fits = [](const auto& node) {
      return node.column == uint16_t(node.column) && node.delta == int16_t(node.delta);
    };
    if (std::all_of(layout.nodes.begin(), layout.nodes.end(), fits))
      return make_indexed_walk<T, int16_t>(std::move(layout), blueprint);
  }
  return make_indexed_walk<T, int32_t>(std::move(layout), blueprint);
}

template std::unique_ptr<Method<float>> make_walk(const Blueprint<float>&);
template std::unique_ptr<Method<double>> make_walk(const Blueprint<double>&);

}  // namespace ortcy::trees
