// The two ways in which a walk reads its rows, each with its own nodes. `second` tells whether a
// node's second child is next. Among `Step` rows that are walked together, `cells` belongs to the
// first and `lane` picks one.
#pragma once

#include "common/scratch.hpp"
#include "trees/engine/walk_layout.hpp"

namespace ortcy::trees {

// Rows that were copied into columns, with the cells of `Step` rows side by side.
template <class T, class Index, SetForm Form>
class CopiedRows {
 public:
  using Layout = WalkLayout<T>;
  using Word = typename Layout::Word;
  using Node = typename Layout::template Node<Index>;
  struct MaskedKey {
    Word key, mask;
  };
  using Cell = std::conditional_t<Form == SetForm::None, Word, MaskedKey>;
  static constexpr double kCyclesPerStep = Form == SetForm::Bitmap ? 4.5 : 2.5;

  static constexpr Node kNowhere{};

  static std::vector<Node> nodes_of(const Layout& layout) {
    std::vector<Node> nodes;
    nodes.reserve(layout.nodes.size());
    for (const auto& node : layout.nodes)
      nodes.emplace_back() = {node.bound, decltype(Node::column)(node.column), Index(node.delta)};
    return nodes;
  }

  static double cycles_per_row(const Layout& layout) {
    return 4.0 * layout.inputs.size() + 1.0 * layout.column_count + 20.0 * layout.categories.size();
  }
  static size_t bytes_per_row(const Layout& layout) { return layout.column_count * sizeof(Cell); }

  // `rows.count` is a multiple of `step`.
  ORTCY_INLINE CopiedRows(const Layout& layout, RowSpan<T> rows, size_t step)
      : columns_(layout.column_count),
        cells_(thread_scratch<Outline<T>, Cell>(rows.count * columns_)),
        bitmaps_(layout.bitmaps.data()) {
    for (size_t row = 0; row < rows.count; ++row)
      fill(layout, rows[row], cells_ + (row - row % step) * columns_ + row % step, step);
  }

  const Cell* group(size_t first_row) const { return cells_ + first_row * columns_; }
  const Cell* alone(const Cell* cells, size_t lane) const { return cells + lane; }

  template <size_t Step>
  ORTCY_INLINE bool second(const Node& node, const Cell* cells, size_t lane) const {
    const Cell* column = cells + node.column * Step;
    if constexpr (Step > 1) asm("" : "+r"(column));  // or each lane's offset takes a register
    const Cell& cell = column[lane];
    if constexpr (Form == SetForm::None) {
      return node.bound < cell;
    } else if constexpr (Form == SetForm::Chain) {
      return (node.bound & cell.mask) < cell.key;
    } else {
      const Word bit = (node.bound + cell.key) & cell.mask;
      return (node.bound < cell.key) | (bitmaps_[bit / 64] >> bit % 64 & 1);
    }
  }

 private:
  static Cell ordered(Word key) {
    if constexpr (Form == SetForm::None) {
      return key;
    } else {
      return {key, Form == SetForm::Chain ? ~Word(0) : 0};
    }
  }

  static ORTCY_INLINE void fill(const Layout& layout, const T* row, Cell* __restrict cells,
                                size_t step) {
    const size_t inputs = layout.inputs.size();
    cells[0] = ordered(0);
    for (size_t i = 1; i < inputs; ++i) {
      const auto [feature, missing_key] = layout.inputs[i];
      cells[i * step] = ordered(Layout::to_word(to_key(row[feature], missing_key)));
    }
    if constexpr (Form == SetForm::Chain) {
      constexpr size_t kPerColumn = Layout::kCategoriesPerColumn;
      for (size_t i = inputs; i < layout.column_count; ++i) cells[i * step] = {1, 0};
      for (const auto& [categories, first_column] : layout.categories) {
        const size_t category = categories.of_row(row);
        cells[(first_column + category / kPerColumn) * step].mask = Word(1)
                                                                    << category % kPerColumn;
      }
    } else if constexpr (Form == SetForm::Bitmap) {
      for (const auto& [categories, column] : layout.categories)
        cells[column * step] = {categories.of_row(row), ~Word(0)};
    }
  }

  size_t columns_;
  Cell* cells_;
  const uint64_t* bitmaps_;
};

// The caller's own rows, for forests without sets. A step costs more, but a column that no path
// reads costs nothing.
template <class T>
class RowsInPlace {
 public:
  using Layout = WalkLayout<T>;
  using Key = KeyOf<T>;
  using Cell = T;
  static constexpr double kCyclesPerStep = 3.5;

  // A row goes second unless `value * scale <= bound`, so NaN always does. A branch that sends NaN
  // low therefore negates the value and swaps its children. A leaf scales by NaN.
  struct Node {
    T bound, scale;
    uint32_t feature;
    int32_t delta;
  };
  static constexpr Node kNowhere{0, std::numeric_limits<T>::quiet_NaN(), 0, -1};

  static std::vector<Node> nodes_of(const Layout& layout) {
    const auto sends_missing_low = [&](const auto& node) {
      return node.delta && Layout::to_word(layout.inputs[node.column].missing_key) <= node.bound;
    };
    std::vector<uint8_t> swapped(layout.nodes.size() / 2);
    for (size_t at = 0; at < layout.nodes.size(); ++at)
      if (sends_missing_low(layout.nodes[at])) swapped[(at + layout.nodes[at].delta) / 2] = true;
    std::vector<Node> nodes(layout.nodes.size(), kNowhere);
    for (size_t at = 0; at < nodes.size(); ++at) {
      const auto& old = layout.nodes[at];
      const size_t moved = at ^ swapped[at / 2];
      Node& node = nodes[moved];
      node.bound = bit_cast<T>(old.bound);
      if (!old.delta) continue;
      const Key cut = Key(old.bound) ^ kLowestKey<T>;
      node = sends_missing_low(old) ? comparison(~cut, -1) : comparison(cut, 1);
      node.feature = uint32_t(layout.inputs[old.column].feature);
      node.delta = int32_t(at + old.delta - moved);
    }
    return nodes;
  }

  static double cycles_per_row(const Layout&) { return 0; }
  static size_t bytes_per_row(const Layout& layout) {
    return std::min(64 * layout.inputs.size(),
                    (size_t(layout.inputs.back().feature) + 1) * sizeof(T));
  }

  RowsInPlace(const Layout&, RowSpan<T> rows, size_t) : data_(rows.data), stride_(rows.stride) {}

  const T* group(size_t first_row) const { return alone(data_, first_row); }
  const T* alone(const T* cells, size_t lane) const { return cells + lane * stride_; }

  template <size_t Step>
  ORTCY_INLINE bool second(const Node& node, const T* cells, size_t lane) const {
    return !(alone(cells, lane)[node.feature] * node.scale <= node.bound);
  }

 private:
  // A thread may flush denormals, yet "below zero" has one as its bound. So those are scaled up.
  static Node comparison(Key cut, T sign) {
    if (cut < -kInfinityKey<T>) return {std::numeric_limits<T>::quiet_NaN(), sign, 0, 0};
    const Key magnitude = std::min(std::abs(cut), kInfinityKey<T>);
    constexpr T kSmallest = std::numeric_limits<T>::min();
    if (magnitude >= bit_cast<Key>(kSmallest))
      return {cut < 0 ? -bit_cast<T>(magnitude) : bit_cast<T>(magnitude), sign, 0, 0};
    return {T(cut) * kSmallest, sign / std::numeric_limits<T>::epsilon(), 0, 0};
  }

  const T* data_;
  size_t stride_;
};

}  // namespace ortcy::trees
