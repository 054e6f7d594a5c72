#include <cmath>
#include <utility>

#include "common/scratch.hpp"
#include "trees/engine/plane_program.hpp"

namespace ortcy::trees {
namespace {

#define ORTCY_PER_ISA "trees/engine/planes.inl"
#include "common/per_isa.hpp"

template <class T, class S>
class BitPlanes final : public Method<T, S> {
 public:
  BitPlanes(std::vector<PlaneStage<T>> stages, const Leaves<T, S>& leaves, Isa isa)
      : stages_(std::move(stages)),
        leaves_(leaves),
        plane_rows_(ORTCY_FOR_ISA(isa, kPlaneRows)),
        score_block_(ORTCY_FOR_ISA(isa, Block<T, S>::score)) {
    constexpr size_t kCacheBytes = 1 << 20;
    const double per_lookup = isa == Isa::Avx512 ? 0.3 : isa == Isa::Avx2 ? 0.9 : 1.3;
    for (PlaneStage<T>& stage : stages_) {
      weights_.push_back(ORTCY_FOR_ISA(isa, Block<T, S>::arrange)(stage, leaves));
      const double per_plane = stage.plane_count * plane_rows_ / 8 > kCacheBytes ? 10 : 3;
      cycles_per_block_ += per_plane * stage.plane_count + 2.0 * stage.terms.size() +
                           5.0 * (stage.branches.size() + stage.forks.size()) +
                           16.0 * stage.twigs.size() + 80.0 * stage.trees.size() +
                           150.0 * stage.columns.size();
      cycles_per_row_ += (per_lookup + 2 * !leaves.scalar()) * stage.trees.size();
      for (const auto& column : stage.columns) cycles_per_row_ += 2 + per_lookup * column.levels;
    }
  }

  Cycles cost(size_t rows) const override {
    const double slice_rows = plane_rows_ / 8;
    return {cycles_per_block_ * std::ceil(double(rows) / plane_rows_) +
            cycles_per_row_ * std::ceil(rows / slice_rows) * slice_rows};
  }

  void score(RowSpan<T> rows, S* scores) const override {
    for (size_t first = 0; first < rows.count; first += plane_rows_)
      score_block_(stages_, weights_.data(), leaves_, rows.slice(first, plane_rows_),
                   scores + first * leaves_.target_count());
  }

 private:
  std::vector<PlaneStage<T>> stages_;
  // By stage, in place of its payloads, if a block adds the leaves itself.
  std::vector<std::vector<S>> weights_;
  const Leaves<T, S>& leaves_;
  size_t plane_rows_;
  decltype(&portable::Block<T, S>::score) score_block_;
  double cycles_per_block_ = 100, cycles_per_row_ = 0;
};

}  // namespace

template <class T, class S>
void add_bit_planes(const Blueprint<T, S>& blueprint, Isa isa, Methods<T, S>& methods) {
  // Planning is slow for large sets and for many features, which are also slow to run.
  const Splits<T>& splits = blueprint.splits;
  const double blocks = double(kBlockRows) / ORTCY_FOR_ISA(isa, kPlaneRows);
  const double least =
      8 * blocks * splits.members.size() + 6.0 * kBlockRows * splits.sources.size();
  if (least > plausible_cycles(methods, kBlockRows)) return;
  auto stages = plan_stages(blueprint);
  if (!stages) return;
  // Half a block fits in narrower planes, of which the caches hold twice as many.
  if (isa == Isa::Avx512)
    methods.push_back(std::make_unique<BitPlanes<T, S>>(*stages, blueprint.leaves, Isa::Avx2));
  methods.push_back(std::make_unique<BitPlanes<T, S>>(std::move(*stages), blueprint.leaves, isa));
}

template void add_bit_planes(const Blueprint<float>&, Isa, Methods<float>&);
template void add_bit_planes(const Blueprint<float, double>&, Isa, Methods<float, double>&);
template void add_bit_planes(const Blueprint<double>&, Isa, Methods<double>&);

}  // namespace ortcy::trees
