// Plays the path-dependent game.
#include <cstring>

#include "common/scratch.hpp"
#include "shap/program.hpp"

namespace ortcy::shap {
namespace {

struct WalkScratch;
struct SumScratch;
struct OutcomeScratch;

constexpr size_t kMostTileBytes = size_t(64) << 20;
// Sums move from floats to doubles after so many branches for each account.
constexpr size_t kTermsInFloat = 64;

// The walks of one row and of a tile of rows give the same bits, on every instruction set.
struct Walk {
  const Program& program;
  const Pack *first, *end;
  const uint32_t* codes;  // [source, row]
  float* sums;            // [account, row]
};

#define ORTCY_PER_ISA "shap/walk.inl"
#include "common/per_isa.hpp"

void move_sums(float* sums, size_t count, double* totals) {
  for (size_t i = 0; i < count; ++i) totals[i] += sums[i];
  std::fill_n(sums, count, 0);
}

}  // namespace

size_t Program::tile_bytes() const {
  return ORTCY_FOR_ISA(isa, tile_floats(*this)) * sizeof(float);
}

size_t Program::block_rows() const { return lanes_for(SIZE_MAX); }

size_t Program::lanes_for(size_t count) const {
  // A row by itself costs about four times as much as its lane of a tile.
  const size_t rows = ORTCY_FOR_ISA(isa, kTileRows);
  return accounts.has_pairs() || (count >= rows / 4 && tile_bytes() <= kMostTileBytes) ? rows : 1;
}

void Program::add_up(size_t target, const Block& block, double* totals) const {
  const size_t size = accounts.size() * block.lanes, most_terms = kTermsInFloat * accounts.size();
  float* sums = thread_scratch<SumScratch, float>(size);
  std::fill_n(sums, size, 0);
  const std::vector<Pack>& packs = targets[target].packs;
  const Pack *const first = packs.data(), *const end = first + packs.size();
  for (Walk walk{*this, first, first, block.codes, sums}; walk.first != end;
       walk.first = walk.end) {
    for (size_t terms = 0; walk.end != end && terms < most_terms; ++walk.end)
      terms += std::max(walk.end->branches.size(), walk.end->partners.size());
    block.lanes == 1 ? ORTCY_FOR_ISA(isa, walk_row(walk)) : ORTCY_FOR_ISA(isa, walk_tile(walk));
    move_sums(sums, size, totals);
  }
  const auto look_up =
      block.lanes == 1 ? ORTCY_FOR_ISA(isa, look_up_row) : ORTCY_FOR_ISA(isa, look_up_tile);
  const std::vector<Table>& tables = targets[target].tables;
  for (size_t i = 0; i < tables.size(); move_sums(sums, size, totals))
    for (size_t terms = 0; i < tables.size() && terms < most_terms; ++i) {
      look_up(*this, tables[i], block.codes, sums);
      terms += tables[i].players.size();
    }
}

void Program::tabulate(const Pack& tree, Table& table) const {
  const size_t rows = ORTCY_FOR_ISA(isa, kTileRows), bits = table.tests.size();
  const size_t entries = size_t(1) << bits, width = table.players.size();
  uint32_t* outcomes = thread_scratch<OutcomeScratch, uint32_t>(bits * rows);
  float* sums = thread_scratch<SumScratch, float>(width * rows);
  for (size_t first = 0; first < entries; first += rows) {
    for (size_t bit = 0; bit < bits; ++bit)
      for (size_t row = 0; row < rows; ++row) outcomes[bit * rows + row] = (first + row) >> bit & 1;
    std::fill_n(sums, width * rows, 0);
    const Walk walk{*this, &tree, &tree + 1, outcomes, sums};
    ORTCY_FOR_ISA(isa, walk_tile(walk));
    for (size_t row = 0; row < std::min(rows, entries - first); ++row)
      for (size_t i = 0; i < width; ++i)
        table.values[(first + row) * width + i] = sums[i * rows + row];
  }
}

}  // namespace ortcy::shap
