// Plays the interventional game.
#include <cstring>
#include <numeric>

#include "common/scratch.hpp"
#include "shap/background.hpp"

namespace ortcy::shap {
namespace {

struct WalkScratch;
struct PathScratch;

// Tables come from far memory, so a block must share each among many rows. With more patterns than
// this for a row to meet, such a block would take too long to stop or to share among threads.
constexpr size_t kRowsForTables = 256, kMostPatternsForTables = size_t(1) << 20;
// So few rows are quicker one by one than in a vector.
constexpr size_t kMostLoneRows = 3;
constexpr size_t kMostBlockBytes = size_t(64) << 20;

#define ORTCY_PER_ISA "shap/background_walk.inl"
#include "common/per_isa.hpp"

}  // namespace

size_t Background::block_rows() const {
  const size_t lanes = ORTCY_FOR_ISA(isa, kLanes<float>);
  size_t rows = untabled_patterns <= kMostPatternsForTables && !tables.empty()
                    ? kRowsForTables
                    : ORTCY_FOR_ISA(isa, kGroup) * lanes;
  const size_t row_bytes = 4 * (slot_count * words_for(path_players) + 3 * accounts.size() +
                                codes.source_count() + 2 * weight_count);
  while (rows > lanes && rows * row_bytes > kMostBlockBytes) rows /= 2;
  return rows;
}

size_t Background::lanes_for(size_t count) const {
  if (count <= kMostLoneRows && !accounts.has_pairs() && !weight_count &&
      path_players <= kMostRowPlayers)
    return 1;
  const size_t lanes = ORTCY_FOR_ISA(isa, kLanes<float>);
  return std::min(block_rows(), (count + lanes - 1) / lanes * lanes);
}

void Background::add_up(size_t target, const Block& block, double* totals) const {
  if (block.lanes == 1) return add_up_row(target, block.codes, totals);
  ORTCY_FOR_ISA(isa, walk_splits(*this, splits[target], block, totals));
}

void Background::tabulate(const Split& split, float* table) const {
  ORTCY_FOR_ISA(isa, tabulate_split(*this, split, table));
}

void Background::descend(const Split& split, const Block& block, uint32_t* masks) const {
  ORTCY_FOR_ISA(isa, descend_split(*this, split, block, masks));
}

}  // namespace ortcy::shap
