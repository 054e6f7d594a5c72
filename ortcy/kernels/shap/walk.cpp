#include "shap/walk.hpp"

#include <cstring>

#include "common/scratch.hpp"

namespace ortcy::shap {
namespace {

struct WalkScratch;

#define ORTCY_PER_ISA "shap/walk.inl"
#include "common/per_isa.hpp"

}  // namespace

size_t tile_rows(Isa isa) { return ORTCY_FOR_ISA(isa, kTileRows); }

size_t tile_bytes(const Program& program, Isa isa) {
  return ORTCY_FOR_ISA(isa, TileWalker::floats_for(program)) * sizeof(float);
}

void walk_tile(const Walk& walk, Isa isa) { ORTCY_FOR_ISA(isa, walk_tile(walk)); }

void walk_row(const Walk& walk, Isa isa) { ORTCY_FOR_ISA(isa, walk_row(walk)); }

}  // namespace ortcy::shap
