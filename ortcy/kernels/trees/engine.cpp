#include "trees/engine.hpp"

#include "trees/engine/chooser.hpp"

namespace ortcy::trees {
namespace {

template <class T>
Methods<T> plan_methods(const Blueprint<T>& blueprint, Isa isa) {
  Methods<T> methods;
  add_walks(blueprint, methods);
  add_shortcuts(blueprint, methods);
  add_sweep(blueprint, isa, methods);
  add_bit_planes(blueprint, isa, methods);
  add_crowns(blueprint, isa, methods);
  return methods;
}

}  // namespace

template <class T>
struct Engine<T>::Parts {
  Parts(const Forest<T>& forest, const Splits<T>& splits, Aggregate aggregate, Isa isa,
        std::vector<KeyOf<T>> payloads = {})
      : leaves(forest, splits, aggregate, isa, payloads),
        chooser(plan_methods<T>({splits, leaves, payloads}, isa), leaves.target_count()) {}

  Leaves<T> leaves;
  Chooser<T> chooser;
};

template <class T>
Engine<T>::Engine(const Forest<T>& forest, Aggregate aggregate, Isa isa)
    : parts_(std::make_unique<Parts>(forest, Splits<T>(forest), aggregate, isa)) {}

template <class T>
Engine<T>::~Engine() = default;

template <class T>
size_t Engine<T>::block_rows() const {
  return kBlockRows;
}

template <class T>
void Engine<T>::score(const T* data, size_t stride, size_t count, T* scores) const {
  const RowSpan<T> rows{data, stride, count};
  const size_t width = parts_->leaves.target_count();
  for (size_t first = 0; first < count; first += kBlockRows)
    parts_->chooser.score(rows.slice(first, kBlockRows), scores + first * width);
}

template class Engine<float>;
template class Engine<double>;

}  // namespace ortcy::trees
