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
                      4.0 * program_.tree_count;
  }

  double cost(size_t rows) const override { return cycles_per_row_ * rows; }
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
std::unique_ptr<Method<T>> make_sweep(const Blueprint<T>& blueprint, Isa isa) {
  auto program = plan_sweep(blueprint);
  if (!program) return nullptr;
  return std::make_unique<TreeSweep<T>>(std::move(*program), blueprint.leaves, isa);
}

template std::unique_ptr<Method<float>> make_sweep(const Blueprint<float>&, Isa);
template std::unique_ptr<Method<double>> make_sweep(const Blueprint<double>&, Isa);

}  // namespace ortcy::trees
