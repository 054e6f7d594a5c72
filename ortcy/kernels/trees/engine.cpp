#include "trees/engine.hpp"

#include <utility>

#include "trees/engine/chooser.hpp"

namespace ortcy::trees {
namespace {

template <class T, class S>
Methods<T, S> plan_methods(const Blueprint<T, S>& blueprint, Isa isa) {
  Methods<T, S> methods;
  add_walks(blueprint, methods);
  add_shortcuts(blueprint, methods);
  add_sweep(blueprint, isa, methods);
  add_bit_planes(blueprint, isa, methods);
  add_crowns(blueprint, isa, methods);
  return methods;
}

}  // namespace

template <class T, class S>
struct Engine<T, S>::Parts {
  // The forest is freed before the methods are planned.
  Parts(Forest<T, S>& forest, const Splits<T>& splits, Aggregate aggregate, Isa isa,
        std::vector<KeyOf<T>> payloads = {})
      : leaves(std::exchange(forest, {}), splits, aggregate, isa, payloads),
        chooser(plan_methods<T, S>({{splits, payloads}, leaves}, isa), leaves.target_count()) {}

  Leaves<T, S> leaves;
  Chooser<T, S> chooser;
};

template <class T, class S>
Engine<T, S>::Engine(Forest<T, S> forest, Aggregate aggregate, Isa isa)
    : parts_(std::make_unique<Parts>(forest, Splits<T>(forest), aggregate, isa)) {}

template <class T, class S>
Engine<T, S>::~Engine() = default;

template <class T, class S>
size_t Engine<T, S>::block_rows() const {
  return kBlockRows;
}

template <class T, class S>
void Engine<T, S>::score(const T* data, size_t stride, size_t count, S* scores) const {
  const RowSpan<T> rows{data, stride, count};
  const size_t width = parts_->leaves.target_count();
  for (size_t first = 0; first < count; first += kBlockRows)
    parts_->chooser.score(rows.slice(first, kBlockRows), scores + first * width);
}

template class Engine<float>;
template class Engine<float, double>;
template class Engine<double>;

}  // namespace ortcy::trees
