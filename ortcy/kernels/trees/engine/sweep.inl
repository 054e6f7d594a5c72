// Runs the program that sweep_program.hpp describes. Compiled once for each instruction set.
#include "trees/engine/shuffles.inl"

template <class T, class S>
class Sweep {
 public:
  using Key = KeyOf<T>;
  using Program = SweepProgram<T>;

  static void score(const Program& program, const S* weights, const Leaves<T, S>& leaves,
                    RowSpan<T> rows, S* scores) {
    // A few rows share each group's steps while those are in the first-level cache.
    constexpr size_t kRowsAtOnce = 8;
    RankedRow ranked[kRowsAtOnce];
    const size_t width = leaves.target_count();
    leaves.reset(scores, rows.count);
    for (size_t first = 0; first < rows.count; first += kRowsAtOnce) {
      const size_t count = std::min(kRowsAtOnce, rows.count - first);
      for (size_t row = 0; row < count; ++row) rank(program, rows[first + row], ranked[row]);
      size_t step = 0, tree = 0, table = 0;
      for (const auto [step_count, state_count, symmetric] : program.groups) {
        for (size_t row = 0; row < count; ++row) {
          Bytes states[kVectors];
          symmetric ? advance<true>(program, step, step_count, ranked[row], states)
                    : advance<false>(program, step, step_count, ranked[row], states);
          const auto* const bytes = reinterpret_cast<const uint8_t*>(states);
          const size_t trees = std::min(Program::kTrees, program.tree_count - tree);
          S* const sums = scores + (first + row) * width;
          if (leaves.scalar())
            leaves.add_weights(tree, Reached<S>{weights + table, state_count, bytes}, trees, sums);
          else
            leaves.add_row(tree, Reached<Key>{&program.payloads[table], state_count, bytes}, trees,
                           sums);
        }
        step += step_count;
        tree += Program::kTrees;
        table += Program::kTrees * state_count;
      }
    }
  }

 private:
  static constexpr size_t kVectors = Program::kTrees / kVectorBytes;

  struct alignas(64) RankedRow {
    int8_t ranks[Program::kMaxWindows][Program::kWindow];
    uint32_t categories[Program::kMaxWindows];  // 0 in a window of ordered columns
  };

  static ORTCY_INLINE size_t count_below(const typename Program::Cuts& cuts, Key key) {
    size_t count = 0;
    for (size_t i = 0; i < Program::kFanOut; i += kLanes<Key>)
      count += count_lower_lanes(load(cuts.keys + i), key);
    return count;
  }

  static ORTCY_INLINE void rank(const Program& program, const T* row, RankedRow& result) {
    std::memset(result.categories, 0, sizeof result.categories);
    int8_t* ranks = reinterpret_cast<int8_t*>(result.ranks);
    uint32_t* category = result.categories;
    for (const auto& categories : program.categories) {
      *category++ = uint32_t(categories.of_row(row));
      ranks = std::fill_n(ranks, Program::kWindow, Program::to_byte(Program::kMaxCuts));
    }
    const auto* const all_cuts = program.cuts.data();
    for (const auto& column : program.columns) {
      const Key key = to_key(row[column.feature], column.missing_key);
      const auto* cuts = all_cuts + column.first;
      const size_t block = count_below(cuts[0], key);
      *ranks++ = Program::to_byte(block * Program::kFanOut + count_below(cuts[1 + block], key));
    }
  }

  static ORTCY_INLINE Bytes read_window(const int8_t* window, Bytes columns) {
    return shuffle_window(window, columns) | shuffle_window(window + 16, columns ^ int8_t(-128));
  }

  template <bool Symmetric>
  static ORTCY_INLINE void advance(const Program& program, size_t first, size_t count,
                                   const RankedRow& row, Bytes* result) {
    const auto* step = program.steps.data() + first;

    Bytes states[kVectors] = {}, new_state{};
#pragma GCC unroll 2
    for (size_t s = 0; s < count; ++s, ++step) {
      new_state = Bytes(Vector<uint8_t>(new_state) + 1);
      const auto* lines = program.lines.data() + step->first_line;
      const auto& cuts = lines[Program::kCutLine + size_t(row.categories[step->window])];
      for (size_t v = 0, at = 0; v < kVectors; ++v, at += kVectorBytes) {
        const Bytes rank =
            read_window(row.ranks[step->window], load(lines[Program::kColumnLine].bytes + at));
        const Bytes cut = load(cuts.bytes + at),
                    state = load(lines[Program::kStateLine].bytes + at);
        if constexpr (Symmetric) {
          states[v] |= rank > cut ? state : 0;
        } else {
          states[v] = replace_if(rank, cut, states[v], state, new_state);
        }
      }
    }
    for (size_t v = 0; v < kVectors; ++v) result[v] = states[v];
  }
};
