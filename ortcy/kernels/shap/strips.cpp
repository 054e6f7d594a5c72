#include "shap/strips.hpp"

#include <array>

namespace ortcy::shap {
namespace {

// What a branch's slots stand for, as indices of branches.
struct Links {
  std::array<uint32_t, 2> children;
  uint32_t earlier;
};

std::vector<Links> links_of(const std::vector<Branch>& branches) {
  std::vector<Links> links(branches.size());
  std::vector<uint32_t> path;
  for (uint32_t i = 0; i < branches.size(); ++i) {
    const Branch& branch = branches[i];
    path.resize(branch.slot / 2);
    if (!path.empty()) links[path.back()].children[branch.slot % 2] = i;
    if (branch.earlier != kNoEarlierTest) links[i].earlier = path[branch.earlier / 2 - 1];
    path.push_back(i);
  }
  return links;
}

void put(Strip& strip, size_t lane, const Branch& branch, uint32_t earlier_lane) {
  strip.sources[lane] = branch.test.source;
  strip.lows[lane] = branch.test.low;
  strip.spans[lane] = branch.test.span;
  strip.has_sets |= branch.test.span == Test::kIsSet;
  if (branch.earlier != kNoEarlierTest)
    strip.earlier[lane] = outcome_place(earlier_lane, branch.earlier % 2);
  strip.shares[lane] = branch.share;
  strip.priors[lane] = branch.prior;
  for (const int side : {0, 1}) {
    strip.leaves[side][lane] = branch.leaves[side];
    if (!branch.is_leaf[side]) strip.parents[side] |= uint16_t(1 << lane);
  }
}

}  // namespace

uint32_t add_strips(const std::vector<Branch>& branches, std::vector<Strip>& strips,
                    std::vector<Term>& terms) {
  const std::vector<Links> links = links_of(branches);
  const size_t count = branches.size();
  terms.reserve(count);
  std::vector<uint32_t> lanes(count), level, next;
  for (uint32_t i = 0; i < count; ++i)
    if (branches[i].slot == 0) level.push_back(i);
  const uint32_t tree_count = uint32_t(level.size());
  for (size_t start = 0; !level.empty(); level.swap(next), next.clear()) {
    const size_t end = start + (level.size() + kStripLanes - 1) / kStripLanes * kStripLanes;
    for (size_t first = 0; first < level.size(); first += kStripLanes) {
      Strip& strip = strips.emplace_back();
      const size_t size = std::min(kStripLanes, level.size() - first);
      for (size_t lane = 0; lane < size; ++lane) {
        const uint32_t i = level[first + lane];
        lanes[i] = uint32_t(start + first + lane);
        put(strip, lane, branches[i], lanes[links[i].earlier]);
      }
      for (const int side : {0, 1}) {
        strip.children[side] = uint32_t(end + next.size());
        for (size_t lane = 0; lane < size; ++lane)
          if (strip.parents[side] >> lane & 1)
            next.push_back(links[level[first + lane]].children[side]);
      }
    }
    start = end;
  }
  for (size_t i = 0; i < count; ++i)
    terms.push_back({lanes[branches[i].closes], branches[branches[i].closes].player});
  return tree_count;
}

}  // namespace ortcy::shap
