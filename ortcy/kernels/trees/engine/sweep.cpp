#include <utility>

#include "trees/engine/sweep_program.hpp"

namespace ortcy::trees {
namespace {

// The payloads of a group's trees, given their last states.
template <class Key>
struct Reached {
  const Key* table;
  size_t state_count;
  const uint8_t* states;

  Key operator[](size_t tree) const { return table[tree * state_count + states[tree]]; }
};

#define ORTCY_PER_ISA "trees/engine/sweep.inl"
#include "common/per_isa.hpp"

template <class T>
class TreeSweep final : public Method<T> {
 public:
  TreeSweep(SweepProgram<T> program, const Leaves<T>& leaves, Isa isa)
      : program_(std::move(program)), leaves_(leaves), score_(ORTCY_FOR_ISA(isa, Sweep<T>::score)) {
    const double per_step = isa == Isa::Avx512 ? 6 : isa == Isa::Avx2 ? 8 : kPortableStepCycles;
    cycles_per_row_ = per_step * program_.steps.size() + 10.0 * program_.columns.size() +
                      20.0 * program_.categories.size() + 4.0 * program_.tree_count + 30;
  }

  Cycles cost(size_t rows) const override { return {cycles_per_row_ * rows}; }
  void score(RowSpan<T> rows, T* scores) const override { score_(program_, leaves_, rows, scores); }

 private:
#if defined(__aarch64__)
  static constexpr double kPortableStepCycles = 16;
#else
  static constexpr double kPortableStepCycles = 150;  // no byte shuffle
#endif

  SweepProgram<T> program_;
  const Leaves<T>& leaves_;
  decltype(&portable::Sweep<T>::score) score_;
  double cycles_per_row_;
};

}  // namespace

template <class T>
void add_sweep(const Blueprint<T>& blueprint, Isa isa, Methods<T>& methods) {
  // Planning is slow for many features, which are also slow to rank.
  if (10.0 * blueprint.splits.sources.size() > plausible_cycles(methods, 1)) return;
  if (auto program = plan_sweep(blueprint))
    methods.push_back(std::make_unique<TreeSweep<T>>(std::move(*program), blueprint.leaves, isa));
}

template void add_sweep(const Blueprint<float>&, Isa, Methods<float>&);
template void add_sweep(const Blueprint<double>&, Isa, Methods<double>&);

}  // namespace ortcy::trees
