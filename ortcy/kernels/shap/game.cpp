#include "shap/game.hpp"

#include "shap/limits.hpp"

namespace ortcy::shap {

Accounts::Accounts(const std::vector<uint32_t>& players, bool has_pairs) : has_pairs_(has_pairs) {
  for (const uint32_t player : players) player_count_ = std::max(player_count_, size_t(player) + 1);
}

uint32_t Accounts::of_pair(uint32_t first, uint32_t second) {
  if (first > second) std::swap(first, second);
  const auto [entry, is_new] =
      indices_.try_emplace(uint64_t(first) << 32 | second, uint32_t(size()));
  if (is_new) pairs_.push_back({first, second});
  if (pairs_.size() > kMostPairs || ++requests_ > kMostPairsOnPaths)
    refuse("its paths join over ", kMostPairs, " pairs of columns, or over ", kMostPairsOnPaths,
           " with repeats, which is too many for interactions; ask for contributions instead");
  return entry->second;
}

}  // namespace ortcy::shap
