#include <utility>

#include "trees/engine/sweep_program.hpp"

namespace ortcy::trees {
namespace {

// The payloads or weights of a group's trees, given their last states.
template <class Entry>
struct Reached {
  const Entry* table;
  size_t state_count;
  const uint8_t* states;

  Entry operator[](size_t tree) const { return table[tree * state_count + states[tree]]; }
};

#define ORTCY_PER_ISA "trees/engine/sweep.inl"
#include "common/per_isa.hpp"

template <class T, class S>
class TreeSweep final : public Method<T, S> {
 public:
  TreeSweep(SweepProgram<T> program, const Leaves<T, S>& leaves, Isa isa)
      : program_(std::move(program)),
        weights_(leaves.scalar() ? leaves.take_weights(program_.payloads) : std::vector<S>()),
        leaves_(leaves),
        score_(ORTCY_FOR_ISA(isa, Sweep<T, S>::score)) {
    const double per_step = isa == Isa::Avx512 ? 6 : isa == Isa::Avx2 ? 8 : kPortableStepCycles;
    cycles_per_row_ = per_step * program_.steps.size() + 10.0 * program_.columns.size() +
                      20.0 * program_.categories.size() + 4.0 * program_.tree_count + 30;
  }

  Cycles cost(size_t rows) const override { return {cycles_per_row_ * rows}; }
  void score(RowSpan<T> rows, S* scores) const override {
    score_(program_, weights_.data(), leaves_, rows, scores);
  }

 private:
#if defined(__aarch64__)
  static constexpr double kPortableStepCycles = 16;
#else
  static constexpr double kPortableStepCycles = 150;  // no byte shuffle
#endif

  SweepProgram<T> program_;
  std::vector<S> weights_;  // in place of the payloads, if the leaves are scalar
  const Leaves<T, S>& leaves_;
  decltype(&portable::Sweep<T, S>::score) score_;
  double cycles_per_row_;
};

}  // namespace

template <class T, class S>
void add_sweep(const Blueprint<T, S>& blueprint, Isa isa, Methods<T, S>& methods) {
  // Planning is slow for many features, which are also slow to rank.
  if (10.0 * blueprint.splits.sources.size() > plausible_cycles(methods, 1)) return;
  if (auto program = plan_sweep(blueprint))
    methods.push_back(
        std::make_unique<TreeSweep<T, S>>(std::move(*program), blueprint.leaves, isa));
}

template void add_sweep(const Blueprint<float>&, Isa, Methods<float>&);
template void add_sweep(const Blueprint<float, double>&, Isa, Methods<float, double>&);
template void add_sweep(const Blueprint<double>&, Isa, Methods<double>&);

}  // namespace ortcy::trees
