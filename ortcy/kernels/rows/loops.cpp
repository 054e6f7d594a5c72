#include "rows/loops.hpp"

#include <cmath>
#include <limits>
#include <type_traits>

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/loops.inl"
#include "common/per_isa.hpp"

}  // namespace

template <class T>
typename Loops<T>::Map Loops<T>::map(Function function, Isa isa) {
#define ORTCY_CHOOSE(name, arity, integers, ...)         \
  if constexpr (integers || std::is_floating_point_v<T>) \
    if (function == Function::name) return ORTCY_FOR_ISA(isa, map<Function::name, T>);
  ORTCY_ROW_FUNCTIONS(ORTCY_CHOOSE)
#undef ORTCY_CHOOSE
  return nullptr;
}

template <class T>
typename Loops<T>::Reduce Loops<T>::reduce(Function function, Isa isa) {
  switch (function) {
    case Function::Add: return ORTCY_FOR_ISA(isa, reduce<Function::Add, T>);
    case Function::Mul: return ORTCY_FOR_ISA(isa, reduce<Function::Mul, T>);
    case Function::Max: return ORTCY_FOR_ISA(isa, reduce<Function::Max, T>);
    default: return ORTCY_FOR_ISA(isa, reduce<Function::Min, T>);
  }
}

template <class T>
typename Loops<T>::Best Loops<T>::best(Function function, Isa isa) {
  return function == Function::Max ? ORTCY_FOR_ISA(isa, best<Function::Max, T>)
                                   : ORTCY_FOR_ISA(isa, best<Function::Min, T>);
}

template <class T>
typename Loops<T>::FindFault Loops<T>::find_fault(Fault fault, Isa isa) {
  switch (fault) {
    case Fault::NotZero: return ORTCY_FOR_ISA(isa, find_fault<Fault::NotZero, T>);
    case Fault::Zero: return ORTCY_FOR_ISA(isa, find_fault<Fault::Zero, T>);
    default: return ORTCY_FOR_ISA(isa, find_fault<Fault::NotFinite, T>);
  }
}

template <class T>
typename Loops<T>::Gather Loops<T>::gather(Isa isa) {
  return ORTCY_FOR_ISA(isa, gather<T>);
}

template <class T>
typename Loops<T>::CopyRows Loops<T>::copy_rows(Isa isa) {
  return ORTCY_FOR_ISA(isa, copy_rows<T>);
}

template <class T>
void Loops<T>::rank(Isa isa, const T* values, size_t count, int32_t* ranks) {
  ORTCY_FOR_ISA(isa, rank<T>)(values, count, ranks);
}

template struct Loops<float>;
template struct Loops<double>;
template Loops<int64_t>::Gather Loops<int64_t>::gather(Isa);
template Loops<int64_t>::Map Loops<int64_t>::map(Function, Isa);

}  // namespace ortcy::rows
