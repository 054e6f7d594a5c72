#include "trees/engine/walk_layout.hpp"

#include <array>
#include <utility>

namespace ortcy::trees {
namespace {

template <class T>
class Placer {
 public:
  using Key = KeyOf<T>;
  using Layout = WalkLayout<T>;
  using Word = typename Layout::Word;
  using Split = typename Splits<T>::Split;
  using Node = typename Layout::template Node<int32_t>;

  Placer(const Outline<T>& outline, Layout& layout)
      : splits_(outline.splits),
        payloads_(outline.payloads),
        layout_(layout),
        uses_(splits_.sources.size()),
        placed_at_(splits_.splits.size() + 1, kUnplaced) {
    choose_set_form();
    assign_columns();
    layout_.nodes.reserve(2 * (splits_.splits.size() + splits_.roots.size()));
  }

  void place_trees() {
    constexpr float kMostCounted = 1 << 24;  // an extent's leaves are a float
    const auto is_counted = [&](Link root) { return splits_.extent(root).leaves < kMostCounted; };
    if (splits_.sets.empty() && !splits_.shares_branches &&
        std::all_of(splits_.roots.begin(), splits_.roots.end(), is_counted))
      return place_by_size();
    for (const Link root : splits_.roots) place_tree(root);
  }

 private:
  static constexpr uint32_t kUnplaced = 0;
  struct Use {
    std::array<uint32_t, 2> ordered_column{};  // by missing_is_high
  };

  // Gives the layout of `place_tree` several times sooner, for the size of each subtree says where
  // the next one starts. Each link is first written as a leaf, and a branch then overwrites that.
  void place_by_size() {
    const auto pairs_below = [&](Link link) { return uint32_t(splits_.extent(link).leaves) - 1; };
    const auto reserve = [&](uint32_t at, Link link, uint32_t pair) {
      layout_.nodes[at] = {Word(payloads_[~link & link >> 31]), 0,
                           int32_t(pair - at) & ~(link >> 31)};
      placed_at_[entry_of(link)] = at;
    };
    layout_.nodes.resize(2 * (splits_.splits.size() + splits_.roots.size()));
    uint32_t next = 0;
    for (const Link root : splits_.roots) {
      layout_.roots.push_back(next + 1);
      reserve(next + 1, root, next + 2);
      next += 2 + 2 * pairs_below(root);
    }
    for (Link link = Link(splits_.splits.size()) - 1; link >= 0; --link) {
      const Split& split = splits_.splits[link];
      const uint32_t at = placed_at_[entry_of(link)], pair = at + layout_.nodes[at].delta;
      layout_.nodes[at].bound = Layout::to_word(split.cut);
      layout_.nodes[at].column = ordered_column(split);
      const uint32_t low = pairs_below(split.low), high = pairs_below(split.high);
      const uint32_t low_first = -uint32_t(low > high);
      reserve(pair, split.low, pair + 2 + (2 * high & ~low_first));
      reserve(pair + 1, split.high, pair + 2 + (2 * low & low_first));
    }
  }

  void place_tree(Link root) {
    // A root takes the second place of a pair, so that no pair straddles two cache lines.
    layout_.roots.push_back(add_pair() + 1);
    pending_.emplace_back(layout_.roots.back(), root);
    while (!pending_.empty()) {
      const auto [at, link] = pending_.back();
      pending_.pop_back();
      place(at, link);
    }
  }

  uint32_t& ordered_column(const Split& split) {
    const bool one_serves_both = splits_.sources[split.source].missing_key.has_value();
    return uses_[split.source].ordered_column[one_serves_both | split.missing_is_high];
  }

  // Chains take less time a step, and bitmaps fewer steps. Many small sets among very many
  // categories would make the bitmaps out of all proportion to the model.
  void choose_set_form() {
    if (splits_.sets.empty()) return;
    size_t chain_nodes = 0, bits = 0, most_categories = 0;
    for (const auto& set : splits_.sets) {
      const size_t count = splits_.categories[set.categories].count();
      chain_nodes +=
          std::clamp<size_t>(set.count, 1, (count - 1) / Layout::kCategoriesPerColumn + 1);
      bits += count;
      most_categories = std::max(most_categories, count);
    }
    const size_t most_bits =
        std::min<size_t>(1024 * (chain_nodes + splits_.splits.size()), 1u << 31);
    const bool long_chains = 2 * (chain_nodes - splits_.sets.size()) > splits_.splits.size();
    layout_.set_form = long_chains && bits <= most_bits ? SetForm::Bitmap : SetForm::Chain;
    if (layout_.set_form == SetForm::Chain) return;
    next_bit_ = most_categories;
    layout_.bitmaps.resize((next_bit_ + bits) / 64 + 1);
  }

  void assign_columns() {
    for (const Split& split : splits_.splits)
      if (!split.is_set) ordered_column(split) = true;
    size_t& columns = layout_.column_count = 1;
    for (size_t source = 0; source < uses_.size(); ++source) {
      for (const bool high : {false, true}) {
        if (!uses_[source].ordered_column[high]) continue;
        uses_[source].ordered_column[high] = static_cast<uint32_t>(columns++);
        const auto& input = splits_.sources[source];
        layout_.inputs.push_back({input.feature, input.key_of_missing(high)});
      }
    }
    for (const Categories<T>& categories : splits_.categories) {
      layout_.categories.push_back({categories, columns});
      const size_t chained = (categories.count() - 1) / Layout::kCategoriesPerColumn + 1;
      columns += layout_.set_form == SetForm::Chain ? chained : 1;
    }
  }

  uint32_t add_pair() {
    layout_.nodes.resize(layout_.nodes.size() + 2);
    return static_cast<uint32_t>(layout_.nodes.size() - 2);
  }

  // Writes a branch at `at`, and returns the place of its children.
  uint32_t add_branch(uint32_t at, Word bound, size_t column) {
    const uint32_t pair = add_pair();
    layout_.nodes[at] = {bound, static_cast<uint32_t>(column), static_cast<int32_t>(pair - at)};
    return pair;
  }

  void place(uint32_t at, Link link) {
    if (link < 0) {
      layout_.nodes[at] = {Word(payloads_[~link]), 0, 0};
    } else if (const uint32_t twin = placed_at_[entry_of(link)]; twin != kUnplaced) {
      layout_.nodes[at] = layout_.nodes[twin];
      layout_.nodes[at].delta += static_cast<int32_t>(twin - at);
    } else {
      placed_at_[entry_of(link)] = at;
      const Split& split = splits_.splits[link];
      if (!split.is_set)
        return place_fork(at, split, Layout::to_word(split.cut), ordered_column(split));
      layout_.set_form == SetForm::Chain ? place_chain(at, split) : place_bitmap(at, split);
    }
  }

  void place_fork(uint32_t at, const Split& split, Word bound, size_t column) {
    const uint32_t pair = add_branch(at, bound, column);
    pending_.emplace_back(pair, split.low);
    pending_.emplace_back(pair + 1, split.high);
    // The larger child is the likelier one: its children come next, often in the same cache line.
    if (splits_.extent(split.low).leaves > splits_.extent(split.high).leaves)
      std::swap(pending_.end()[-1], pending_.end()[-2]);
  }

  void place_bitmap(uint32_t at, const Split& split) {
    const auto& columns = layout_.categories[splits_.sets[split.cut].categories];
    const size_t first = std::exchange(next_bit_, next_bit_ + columns.categories.count());
    splits_.for_each_member(split, [&](size_t category) {
      layout_.bitmaps[(first + category) / 64] |= uint64_t(1) << (first + category) % 64;
    });
    place_fork(at, split, Word(first), columns.first_column);
  }

  void place_chain(uint32_t at, const Split& split) {
    const auto& columns = layout_.categories[splits_.sets[split.cut].categories];
    std::vector<uint32_t> members;
    splits_.for_each_member(split, [&](uint32_t category) { members.push_back(category); });
    std::sort(members.begin(), members.end());
    size_t column = 0;
    Word bits = 0;
    const auto emit = [&] {
      const uint32_t pair = add_branch(at, bits, columns.first_column + column);
      pending_.emplace_back(pair, split.high);
      at = pair + 1;
      bits = 0;
    };
    for (const size_t category : members) {
      if (bits && category / Layout::kCategoriesPerColumn != column) emit();
      column = category / Layout::kCategoriesPerColumn;
      bits |= Word(1) << category % Layout::kCategoriesPerColumn;
    }
    emit();
    pending_.emplace_back(at, split.low);
  }

  const Splits<T>& splits_;
  const std::vector<Key>& payloads_;
  Layout& layout_;
  std::vector<Use> uses_;
  std::vector<uint32_t> placed_at_;
  std::vector<std::pair<uint32_t, Link>> pending_;
  size_t next_bit_ = 0;
};

}  // namespace

template <class T>
WalkLayout<T>::WalkLayout(const Outline<T>& outline) {
  Placer<T>(outline, *this).place_trees();
}

template struct WalkLayout<float>;
template struct WalkLayout<double>;

}  // namespace ortcy::trees
