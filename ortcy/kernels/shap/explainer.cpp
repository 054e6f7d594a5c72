#include "shap/explainer.hpp"

#include "common/scratch.hpp"
#include "shap/walk.hpp"

namespace ortcy::shap {
namespace {

struct CodeScratch;
struct SumScratch;
struct TotalScratch;

constexpr size_t kMostTileBytes = size_t(64) << 20;
// Sums move from floats to doubles after so many branches for each player.
constexpr size_t kTermsInFloat = 64;

}  // namespace

Explainer::Explainer(Program program, std::vector<Margin> margins, std::vector<Portion> portions,
                     size_t columns, Isa isa)
    : program_(std::move(program)),
      margins_(std::move(margins)),
      portions_(std::move(portions)),
      width_(columns + 1),
      isa_(isa) {}

bool Explainer::is_worth_a_tile(size_t count) const {
  // A row by itself costs about four times as much as its lane of a tile.
  return count >= tile_rows(isa_) / 4 && tile_bytes(program_, isa_) <= kMostTileBytes;
}

size_t Explainer::block_rows() const {
  return is_worth_a_tile(tile_rows(isa_)) ? tile_rows(isa_) : 1;
}

template <class T>
void Explainer::explain(const T* rows, size_t stride, size_t count, double* results) const {
  const size_t lanes = is_worth_a_tile(count) ? tile_rows(isa_) : 1;
  uint32_t* codes = thread_scratch<CodeScratch, uint32_t>(program_.codes.source_count() * lanes);
  for (size_t first = 0; first < count; first += lanes) {
    const size_t size = std::min(lanes, count - first);
    program_.codes.encode(rows + first * stride, stride, size, lanes, codes);
    explain_codes(codes, lanes, size, results + first * margins_.size() * width_);
  }
}

template void Explainer::explain(const float*, size_t, size_t, double*) const;
template void Explainer::explain(const double*, size_t, size_t, double*) const;

void Explainer::explain_codes(const uint32_t* codes, size_t lanes, size_t count,
                              double* results) const {
  double* totals = thread_scratch<TotalScratch, double>(program_.player_count * lanes);
  for (size_t i = 0; i < margins_.size(); ++i) {
    const Margin& margin = margins_[i];
    const Target& target = program_.targets[margin.target];
    if (i == 0 || margin.target != margins_[i - 1].target) add_up(target, codes, lanes, totals);
    for (size_t row = 0; row < count; ++row) {
      double* values = results + (row * margins_.size() + i) * width_;
      std::fill_n(values, width_ - 1, 0);
      for (const Portion& portion : portions_)
        values[portion.column] +=
            margin.factor * portion.part * totals[portion.player * lanes + row];
      values[width_ - 1] = margin.factor * target.mean + margin.addend;
    }
  }
}

void Explainer::add_up(const Target& target, const uint32_t* codes, size_t lanes,
                       double* totals) const {
  const size_t size = program_.player_count * lanes;
  float* sums = thread_scratch<SumScratch, float>(size);
  std::fill_n(totals, size, 0);
  const Pack *const first = target.packs.data(), *const end = first + target.packs.size();
  for (Walk walk{program_, first, first, codes, sums}; walk.first != end; walk.first = walk.end) {
    for (size_t terms = 0; walk.end != end && terms < kTermsInFloat * program_.player_count;)
      terms += walk.end++->terms.size();
    std::fill_n(sums, size, 0);
    (lanes == 1 ? walk_row : walk_tile)(walk, isa_);
    for (size_t i = 0; i < size; ++i) totals[i] += sums[i];
  }
}

}  // namespace ortcy::shap
