#include "common/vector_math.inl"

// For scalars and vectors alike. Max and Min keep `a` unless `b` beats it, so NaN stays in `a`.
template <Function F, class V>
ORTCY_INLINE V fold(V a, V b) {
  if constexpr (F == Function::Add) return a + b;
  if constexpr (F == Function::Mul) return a * b;
  if constexpr (F == Function::Max) return a < b ? b : a;
  if constexpr (F == Function::Min) return b < a ? b : a;
}

// Ties go to the even number.
template <class T>
ORTCY_INLINE Vector<T> nearest_whole(Vector<T> x) {
  constexpr T kWhole = T(uint64_t(1) << kFractionBits<T>);  // from here on there is no fraction
  const Vector<T> size = magnitude<T>(x);
  const auto nearest = Vector<T>(Bits<T>((size + kWhole) - kWhole) | (Bits<T>(x) ^ Bits<T>(size)));
  return size < kWhole ? nearest : x;
}

// For floats, a ratio of polynomials in x^2 that was fitted for the least relative error.
template <class T>
ORTCY_INLINE Vector<T> error_function(Vector<T> x) {
  if constexpr (sizeof(T) == 8) {
    for (size_t lane = 0; lane < kLanes<T>; ++lane) x[lane] = std::erf(x[lane]);
    return x;
  } else {
    constexpr T kAbove[] = {2.84881942e-4f, 3.76557861e-3f, 5.27486056e-2f, 0.190405563f,
                            1.12837911f};
    constexpr T kBelow[] = {1.16252631e-3f, 1.49691403e-2f, 0.114108741f, 0.502075255f, 1.0f};
    const Vector<T> size = magnitude<T>(x), square = x * x;
    Vector<T> above = splat(2.05009542e-6f), below = splat(3.80917591e-5f);
    for (size_t i = 0; i < 5; ++i)
      above = above * square + kAbove[i], below = below * square + kBelow[i];
    const Vector<T> ratio = size * (above / below);
    const Vector<T> result = (size > 3.92f) | (ratio > 1) ? splat(T(1)) : ratio;
    return Vector<T>(Bits<T>(result) | (Bits<T>(x) ^ Bits<T>(size)));
  }
}

template <class T>
using Vectors = Vector<T>;
template <class T>
using Scalars = T;

template <Function F, class T>
struct Body;
#define ORTCY_BODY(name, arity, integers, form, ...)                                              \
  template <class T>                                                                              \
  struct Body<Function::name, T> {                                                                \
    using V = form<T>;                                                                            \
    using Wrapping = std::conditional_t<std::is_integral_v<T>, Bits<T>, V>;                       \
    static ORTCY_INLINE V apply(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) { __VA_ARGS__; } \
  };
ORTCY_ROW_FUNCTIONS(ORTCY_BODY)
#undef ORTCY_BODY

template <Function F, class T>
void map(const Operand<T>* operands, size_t count, T* __restrict results) {
  constexpr size_t kArity = arity_of(F);
  const Operand<T> a = operands[0], b = operands[kArity > 1], c = operands[kArity - 1];
  if constexpr (sizeof(typename Body<F, T>::V) > sizeof(T)) {
    for (size_t i = 0; i < count; i += kLanes<T>)
      store(results + i, Body<F, T>::apply(load(a.values + i * a.step), load(b.values + i * b.step),
                                           load(c.values + i * c.step)));
  } else if (a.step && b.step && c.step) {  // the compiler may vectorize this one
    for (size_t i = 0; i < count; ++i)
      results[i] = Body<F, T>::apply(a.values[i], b.values[i], c.values[i]);
  } else {
    for (size_t i = 0; i < count; ++i)
      results[i] =
          Body<F, T>::apply(a.values[i * a.step], b.values[i * b.step], c.values[i * c.step]);
  }
}

template <class T>
ORTCY_INLINE void copy_vectors(const T* from, size_t count, T* to) {
  size_t i = 0;
  do {
    store(to + i, load(from + i));
    asm("");  // or the compiler would call memcpy, which is slower on so few bytes
  } while ((i += kLanes<T>) < count);
}

template <class T>
void gather(const char* memory, const Run* runs, size_t count, T* values) {
  for (const Run* run = runs; run < runs + count; values += run++->count) {
    const T* const first = reinterpret_cast<const T*>(memory + run->place);
    if (!run->repeats) {
      copy_vectors(first, run->count, values);
      continue;
    }
    Vector<T> repeated;
    for (size_t lane = 0; lane < kLanes<T>; ++lane) repeated[lane] = *first;
    for (size_t i = 0; i < run->count; i += kLanes<T>) store(values + i, repeated);
  }
}

template <class T>
bool copy_rows(const T* numbers, const Table* tables, size_t count, Columns<int64_t> indices,
               bool wraps, T* values) {
  for (size_t k = 0; k < count; ++k) {
    const Table table = tables[k];
    auto index = uint64_t(*indices[k]);
    index += (index >> 63 & wraps) * table.length;
    if (index >= table.length) return false;
    copy_vectors(numbers + table.start + index * table.width, table.width, values);
    values += table.width;
  }
  return true;
}

// Several vectors of rows advance together, for each step waits for the one before.
constexpr size_t kChains = kPadding / ORTCY_VECTOR_BYTES;

template <Function F, class T>
ORTCY_INLINE void reduce_group(Columns<T> columns, size_t group, size_t count, T* results) {
  if (count == 1) {
    T total = *columns[0];
    for (size_t j = 1; j < group; ++j) total = fold<F>(total, *columns[j]);
    *results = total;
    return;
  }
  for (size_t i = 0; i < count; i += kChains * kLanes<T>) {
    Vector<T> totals[kChains];
    for (size_t k = 0; k < kChains; ++k) totals[k] = load(columns[0] + i + k * kLanes<T>);
    for (size_t j = 1; j < group; ++j)
      for (size_t k = 0; k < kChains; ++k)
        totals[k] = fold<F>(totals[k], load(columns[j] + i + k * kLanes<T>));
    for (size_t k = 0; k < kChains; ++k) store(results + i + k * kLanes<T>, totals[k]);
  }
}

template <Function F, class V, class Place>
ORTCY_INLINE void challenge(V value, Place place, V& extreme, Place& winner) {
  winner = (F == Function::Max ? extreme < value : value < extreme) ? place : winner;
  extreme = fold<F>(extreme, value);
}

template <Function F, class T>
ORTCY_INLINE void best_of_group(Columns<T> columns, size_t group, size_t count, int32_t* results) {
  if (count == 1) {
    T extreme = *columns[0];
    int32_t winner = 0;
    for (size_t j = 1; j < group; ++j) challenge<F>(*columns[j], int32_t(j), extreme, winner);
    *results = winner;
    return;
  }
  for (size_t i = 0; i < count; i += kChains * kLanes<T>) {
    Vector<T> extremes[kChains];
    Bits<T> winners[kChains] = {}, place{};
    for (size_t k = 0; k < kChains; ++k) extremes[k] = load(columns[0] + i + k * kLanes<T>);
    for (size_t j = 1; j < group; ++j) {
      place += 1;
      for (size_t k = 0; k < kChains; ++k)
        challenge<F>(load(columns[j] + i + k * kLanes<T>), place, extremes[k], winners[k]);
    }
    typedef int32_t Codes __attribute__((vector_size(kLanes<T> * sizeof(int32_t))));
    for (size_t k = 0; k < kChains; ++k) {
      const Codes codes = __builtin_convertvector(winners[k], Codes);
      std::memcpy(results + i + k * kLanes<T>, &codes, sizeof codes);
    }
  }
}

template <Function F, class T>
void reduce(Columns<T> columns, size_t group, size_t width, size_t count, Columns<T> results) {
  for (size_t j = 0; j < width; ++j)
    reduce_group<F>(columns.from(j * group), group, count, results[j]);
}

template <Function F, class T>
void best(Columns<T> columns, size_t group, size_t width, size_t count, Columns<int32_t> results) {
  for (size_t j = 0; j < width; ++j)
    best_of_group<F>(columns.from(j * group), group, count, results[j]);
}

template <Fault F, class V>
ORTCY_INLINE auto is_fault(V x) {
  if constexpr (F == Fault::NotZero) return x != 0;
  if constexpr (F == Fault::Zero) return x == 0;
  if constexpr (F == Fault::NotFinite) return x - x != 0;
}

template <Fault F, class T>
bool find_fault(const T* values, size_t count) {
  bool has_fault = false;
  if (count < kLanes<T>) {
    for (size_t i = 0; i < count; ++i) has_fault |= is_fault<F>(values[i]);
    return has_fault;
  }
  auto faults = is_fault<F>(load(values + count - kLanes<T>));
  for (size_t i = 0; i + kLanes<T> < count; i += kLanes<T>) faults |= is_fault<F>(load(values + i));
  for (size_t lane = 0; lane < kLanes<T>; ++lane) has_fault |= faults[lane] != 0;
  return has_fault;
}

// A value's rank is the number of values that go before it.
template <class T>
void rank(const T* values, size_t count, int32_t* ranks) {
  for (size_t i = 0; i < count; i += kLanes<T>) {
    const Vector<T> own = load(values + i);
    Bits<T> places, before{}, other{};
    for (size_t lane = 0; lane < kLanes<T>; ++lane) places[lane] = i + lane;
    for (size_t j = 0; j < count; ++j, other += 1) {
      const Vector<T> rival = splat(values[j]);
      const bool is_nan = values[j] != values[j];
      const auto beats = is_nan ? own == own : rival > own;
      const auto ties = is_nan ? own != own : rival == own;
      before -= Bits<T>(beats | (ties & (other < places)));
    }
    for (size_t lane = 0; lane < kLanes<T>; ++lane) ranks[i + lane] = int32_t(before[lane]);
  }
}
