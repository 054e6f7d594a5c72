// The steps of plane_program.hpp, by example. Take one tree, with its leaves numbered from the low
// side, and a block of four rows. A plane is written with row 0 first.
//
//              A: x > 3                      row     0  1  2  3
//           no /      \ yes                  x       1  4  9  8
//        leaf 0        B: y > 5              y       9  2  0  6
//                   no /      \ yes
//               C: x > 7       leaf 3
//            no /      \ yes
//         leaf 1        leaf 2
//
// 1. Each threshold gets a plane, which all trees share: x > 3 is 0111, x > 7 is 0011, and y > 5
//    is 1001.
//
// 2. reach[0] is all rows, and reach[4] is none. A row ends at `middle` or later if it lies beyond
//    the branch, or gets as far as the branch and passes its test. Parents go first, so both
//    operands are known.
//
//      branch  first  middle  end
//      A       0      1       4      reach[1] = 0000 | (1111 & 0111) = 0111
//      B       1      3       4      reach[3] = 0000 | (0111 & 1001) = 0001
//      C       1      2       3      reach[2] = 0001 | (0111 & 0011) = 0011
//
// 3. Between leaf m - 1 and leaf m, the Gray code of the leaf's number changes in one bit, whose
//    index is the count of trailing zeros in m. A row in leaf n is in reach[1] to reach[n], so
//    XOR-ing each reach[m] into that bit spells the Gray code of n.
//
//                                     row  0  1  2  3
//      bit 0 = reach[1] ^ reach[3]         0  1  1  0
//      bit 1 = reach[2]                    0  0  1  1
//      index                               0  1  3  2
//      leaf                                0  1  2  3
//
// A transposition of bits reads the columns of that table as bytes. The tree's weights are stored
// in the order of the Gray code, so each byte indexes them directly. In a symmetric tree, each
// level's test is already one bit of the leaf's number, and step 2 and the XORs fall away.
#include "trees/engine/plane_program.hpp"

#include <array>
#include <map>

#include "trees/engine/cuts.hpp"

namespace ortcy::trees {
namespace {

constexpr size_t kMaxPlanes = 1 << 16;

uint32_t bits_to_count(size_t count) {
  uint32_t bits = 0;
  while ((size_t(1) << bits) < count) ++bits;
  return bits;
}

template <class T>
class StagePlanner {
 public:
  using Key = KeyOf<T>;
  using Stage = PlaneStage<T>;
  using PlaneIndex = typename Stage::PlaneIndex;
  using Test = typename Stage::Test;
  using Split = typename Splits<T>::Split;

  explicit StagePlanner(const Outline<T>& outline)
      : splits_(outline.splits), payloads_(outline.payloads), uses_(splits_.sources.size()) {}

  // Empty if these trees need too many planes.
  std::optional<Stage> plan(size_t first_tree, size_t end_tree) && {
    stage_.first_tree = first_tree;
    for (size_t tree = first_tree; tree < end_tree; ++tree) note_cuts(splits_.roots[tree]);
    if (!add_columns()) return std::nullopt;
    for (size_t tree = first_tree; tree < end_tree; ++tree) add_tree(splits_.roots[tree]);
    if (stage_.plane_count > kMaxPlanes) return std::nullopt;
    stage_.payloads.resize(stage_.payloads.size() + Stage::kTablePadding);
    stage_.branches.resize(stage_.branches.size() + Stage::kBranchesAhead);
    return std::move(stage_);
  }

 private:
  using Form = typename Stage::Form;
  static constexpr Test kNoRows{1, 0};

  struct Member {
    uint32_t sets = 0;            // how many hold it
    std::array<Test, 2> terms{};  // their XOR is "equals it"
    uint8_t term_count = 0;
  };
  struct Use {
    std::vector<Key> cuts;
    std::vector<Member> members;  // by category
    size_t column = 0;
    bool cuts_missing_low = false;
  };
  struct Visit {
    Link link;
    size_t first_leaf;
  };

  size_t leaf_count(Link link) const { return static_cast<size_t>(splits_.extent(link).leaves); }
  static uint16_t place(size_t index) { return static_cast<uint16_t>(index * Stage::kPlaceScale); }

  // Valid until the next call.
  const std::vector<Visit>& breadth_first(Link root) {
    visits_.assign(1, {root, 0});
    for (size_t i = 0; i < visits_.size(); ++i) {
      const auto [link, first] = visits_[i];
      if (link < 0) continue;
      const Split& split = splits_.splits[link];
      visits_.push_back({split.low, first});
      visits_.push_back({split.high, first + leaf_count(split.low)});
    }
    return visits_;
  }

  void note_cuts(Link root) {
    const bool symmetric = splits_.extent(root).symmetric;
    for (const auto& [link, first] : breadth_first(root)) {
      if (link < 0 || (symmetric && first > 0)) continue;
      const Split& split = splits_.splits[link];
      Use& use = uses_[split.source];
      ++test_count_;
      if (flips_missing(split)) use.cuts.push_back(kBelowMissing);
      if (!split.is_set) {
        use.cuts.push_back(split.cut);
        use.cuts_missing_low |= flips_missing(split);
        continue;
      }
      const auto& set = splits_.sets[split.cut];
      const Categories<T>& categories = splits_.categories[set.categories];
      use.members.resize(categories.count());
      use.cuts.push_back(kBelowMissing);  // so that even an empty set has a column
      for (size_t i = set.first; i < set.first + set.count; ++i) {
        if (use.members[splits_.members[i]].sets++) continue;
        const Key key = categories.key(splits_.members[i]);
        use.cuts.insert(use.cuts.end(), {key - 1, key});
      }
    }
  }

  // A path must not need a dearer lookup than a leaf's number would.
  Form form_of(Link root) const {
    const auto extent = splits_.extent(root);
    if (extent.symmetric) return Form::Symmetric;
    const uint32_t bits = bits_to_count(leaf_count(root));
    const bool fits = extent.depth == bits || (bits > 8 && extent.depth <= bits + 1);
    return fits && extent.depth > Stage::kTwigDepth &&
                   extent.depth <= bits_to_count(Stage::kMaxLeaves)
               ? Form::Full
               : Form::Any;
  }

  void add_tree(Link root) {
    const Form form = form_of(root);
    const uint32_t bits =
        form == Form::Full ? uint32_t(splits_.extent(root).depth) : bits_to_count(leaf_count(root));
    stage_.trees.push_back({0, 0, uint8_t(bits), form});
    const size_t first_payload = stage_.payloads.size();
    stage_.payloads.resize(first_payload + Stage::table_size(bits));
    Key* const table = &stage_.payloads[first_payload];
    if (form == Form::Full) return add_forks(root, 1, bits, table);
    const bool symmetric = form == Form::Symmetric;
    for (const auto& [link, first] : breadth_first(root)) {
      if (link < 0) {
        table[symmetric ? first : first ^ (first >> 1)] = payloads_[~link];
      } else if (!symmetric || first == 0) {
        const Split& split = splits_.splits[link];
        ++stage_.trees.back().branch_count;
        stage_.branches.push_back({place(first), place(first + leaf_count(split.low)),
                                   place(first + leaf_count(link)), test_of(split)});
      }
    }
  }

  // `table` is the part below `node`. A row that meets a leaf early goes low from there on.
  void add_forks(Link link, size_t node, size_t levels, Key* table) {
    if (link < 0) {
      *table = payloads_[~link];
    } else if (levels == Stage::kTwigDepth) {
      ++stage_.trees.back().twig_count;
      auto& twig = stage_.twigs.emplace_back();
      twig.place = place(node);
      std::fill(std::begin(twig.tests), std::end(twig.tests), kNoRows);
      fill_twig(link, levels, twig.tests, table);
    } else {
      const Split& split = splits_.splits[link];
      ++stage_.trees.back().branch_count;
      stage_.forks.push_back({test_of(split), place(node), uint16_t(--levels)});
      add_forks(split.low, 2 * node, levels, table);
      add_forks(split.high, 2 * node + 1, levels, table + (size_t(1) << levels));
    }
  }

  void fill_twig(Link link, size_t levels, Test* tests, Key* table) {
    if (link < 0) {
      *table = payloads_[~link];
      return;
    }
    const Split& split = splits_.splits[link];
    const size_t half = size_t(1) << --levels;
    *tests = test_of(split);
    fill_twig(split.low, levels, tests + 1, table);
    fill_twig(split.high, levels, tests + half, table + half);
  }

  bool add_columns() {
    size_t cut_count = 0, column_count = 0;
    for (Use& use : uses_) {
      sort_unique(use.cuts);
      if (use.cuts.size() >= kMaxPlanes) return false;
      cut_count += use.cuts.size();
      column_count += !use.cuts.empty();
    }
    stage_.keeps_digits = cut_count > 32 * column_count && 3 * cut_count > test_count_;
    stage_.plane_count = 2;
    for (size_t source = 0; source < uses_.size(); ++source) {
      if (!uses_[source].cuts.empty()) add_column(splits_.sources[source], uses_[source]);
      if (stage_.plane_count > kMaxPlanes) return false;
    }
    stage_.search.resize(stage_.search.size() + Stage::kTablePadding);
    return true;
  }

  void add_column(typename Splits<T>::Source source, Use& use) {
    const uint32_t levels = bits_to_count(use.cuts.size() + 1);
    use.column = stage_.columns.size();
    stage_.columns.push_back({source, uint32_t(use.cuts.size()), levels,
                              uint32_t(stage_.search.size()), uint32_t(stage_.plane_count)});
    auto& column = stage_.columns.back();
    if (stage_.keeps_digits && use.cuts_missing_low) column.missing = above(use, kBelowMissing);
    stage_.plane_count += stage_.keeps_digits ? column.digit_planes() : use.cuts.size();
    stage_.search.push_back(0);
    for (size_t span = size_t(1) << levels; span > 1; span /= 2)
      for (size_t k = span / 2 - 1; k < size_t(1) << levels; k += span)
        stage_.search.push_back(k < use.cuts.size() ? use.cuts[k] : kHighestKey<T>);
  }

  // Unless its feature has a missing_key, NaN ranks highest: it passes every cut and is in no set.
  // True if this split must send it the other way, which takes the plane "is NaN".
  bool flips_missing(const Split& split) const {
    return !splits_.sources[split.source].missing_key && split.missing_is_high == split.is_set;
  }

  Test above(const Use& use, Key cut) const { return above_rank(use, count_below(use.cuts, cut)); }

  Test above_rank(const Use& use, size_t rank) const {
    const auto& column = stage_.columns[use.column];
    if (!stage_.keeps_digits) return {PlaneIndex(column.first_plane + rank), 0};
    const size_t lows = column.low_planes();
    return {PlaneIndex(column.first_plane + rank % lows),
            PlaneIndex(column.first_plane + lows + rank / lows)};
  }

  Test combination(std::vector<Test> terms) {
    std::sort(terms.begin(), terms.end());
    const auto [known, added] = combined_.try_emplace(terms, PlaneIndex(stage_.plane_count));
    if (added) {
      ++stage_.plane_count;
      stage_.term_counts.push_back(static_cast<uint32_t>(terms.size()));
      stage_.terms.insert(stage_.terms.end(), terms.begin(), terms.end());
    }
    return {known->second, 0};
  }

  Test test_of(const Split& split) { return split.is_set ? in_set(split) : above_cut(split); }

  Test above_cut(const Split& split) {
    const Use& use = uses_[split.source];
    const Test plain = above(use, split.cut);
    if (!flips_missing(split)) return plain;
    if (!stage_.keeps_digits) return combination({above(use, kBelowMissing), plain});
    return {plain.low, PlaneIndex(plain.high + stage_.columns[use.column].high_planes())};
  }

  Test in_set(const Split& split) {
    Use& use = uses_[split.source];
    std::vector<Test> terms;
    if (flips_missing(split)) terms.push_back(above(use, kBelowMissing));
    const auto& set = splits_.sets[split.cut];
    for (size_t i = set.first; i < set.first + set.count; ++i) {
      Member& member = use.members[splits_.members[i]];
      if (!member.term_count) {
        const Key key = splits_.categories[set.categories].key(splits_.members[i]);
        const size_t rank = count_below(use.cuts, key);  // and key - 1 is the cut before it
        member.terms = {above_rank(use, rank - 1), above_rank(use, rank)};
        // A member of many sets earns a plane of its own.
        member.term_count = member.sets > 3 ? 1 : 2;
        if (member.term_count == 1)
          member.terms[0] = combination({member.terms[0], member.terms[1]});
      }
      terms.insert(terms.end(), member.terms.begin(), member.terms.begin() + member.term_count);
    }
    return terms.size() == 1 ? terms[0] : combination(std::move(terms));
  }

  static constexpr Key kBelowMissing = kHighestKey<T> - 1;

  const Splits<T>& splits_;
  const std::vector<Key>& payloads_;
  Stage stage_;
  std::vector<Use> uses_;  // by source
  size_t test_count_ = 0;
  std::vector<Visit> visits_;
  std::map<std::vector<Test>, PlaneIndex> combined_;
};

// Planes copy a shared branch, with its set, for each path to it. That must not multiply the work.
template <class T>
bool is_small_enough(const Splits<T>& splits) {
  std::vector<double> unshared;
  const auto size_below = [&](Link link) { return link < 0 ? 0 : unshared[link]; };
  double stored = 0, copied = 0;
  for (const Link root : splits.roots)
    if (splits.extent(root).leaves > PlaneStage<T>::kMaxLeaves) return false;
  for (const auto& split : splits.splits) {
    const double size = 1 + (split.is_set ? splits.sets[split.cut].count : 0);
    stored += size;
    unshared.push_back(size + size_below(split.low) + size_below(split.high));
  }
  for (const Link root : splits.roots) copied += size_below(root);
  return copied <= 4 * stored;
}

}  // namespace

template <class T>
std::optional<std::vector<PlaneStage<T>>> plan_stages(const Outline<T>& outline) {
  if (!is_small_enough(outline.splits)) return std::nullopt;
  const size_t tree_count = outline.splits.roots.size();
  std::vector<PlaneStage<T>> stages;
  for (size_t first = 0, span = tree_count; first < tree_count;) {
    const size_t end = std::min(first + span, tree_count);
    if (auto stage = StagePlanner<T>(outline).plan(first, end)) {
      stages.push_back(std::move(*stage));
      first = end;
    } else if (end - first > 1) {
      span = (end - first + 1) / 2;
    } else {
      return std::nullopt;
    }
  }
  return stages;
}

template std::optional<std::vector<PlaneStage<float>>> plan_stages(const Outline<float>&);
template std::optional<std::vector<PlaneStage<double>>> plan_stages(const Outline<double>&);

}  // namespace ortcy::trees
