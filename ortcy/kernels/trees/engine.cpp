#include "trees/engine.hpp"

#include <array>

#include "trees/engine/method.hpp"

namespace ortcy::trees {

template <class T>
struct Engine<T>::Methods {
  Leaves<T> leaves;
  std::vector<std::unique_ptr<Method<T>>> kept{};
  std::array<const Method<T>*, kBlockRows + 1> by_row_count{};

  void choose(const Blueprint<T>& blueprint, Isa isa) {
    std::unique_ptr<Method<T>> candidates[] = {make_walk(blueprint), make_sweep(blueprint, isa),
                                               make_bit_planes(blueprint, isa)};
    for (size_t rows = 1; rows <= kBlockRows; ++rows) {
      const Method<T>*& best = by_row_count[rows];
      for (const auto& method : candidates)
        if (method && (!best || method->cost(rows) < best->cost(rows))) best = method.get();
    }
    for (auto& method : candidates)
      if (method && std::count(by_row_count.begin(), by_row_count.end(), method.get()))
        kept.push_back(std::move(method));
  }
};

template <class T>
Engine<T>::Engine(const Forest<T>& forest, Aggregate aggregate, Isa isa) {
  const Splits<T> splits(forest);
  std::vector<KeyOf<T>> payloads;
  std::unique_ptr<Methods> methods(new Methods{Leaves<T>(forest, splits, aggregate, payloads)});
  methods->choose({splits, methods->leaves, payloads}, isa);
  methods_ = std::move(methods);
}

template <class T>
Engine<T>::~Engine() = default;

template <class T>
size_t Engine<T>::block_rows() const {
  return kBlockRows;
}

template <class T>
void Engine<T>::score(const T* data, size_t stride, size_t count, T* scores) const {
  const RowSpan<T> rows{data, stride, count};
  for (size_t first = 0; first < count; first += kBlockRows) {
    const RowSpan<T> block = rows.slice(first, kBlockRows);
    const Method<T>* method = methods_->by_row_count[block.count];
    method->score(block, scores + first * methods_->leaves.target_count());
  }
}

template class Engine<float>;
template class Engine<double>;

}  // namespace ortcy::trees
