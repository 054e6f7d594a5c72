#include "rows/measures.inl"

template <Measure M, class T>
void measure_by(const T* row, const T* panels, size_t features, size_t tile, T* results) {
  constexpr size_t kVectors = 8;
  for (size_t first = 0; first < tile; first += kVectors * kLanes<T>) {
    Vector<T> totals[kVectors] = {};
    for (size_t k = 0; k < features; ++k) {
#pragma GCC unroll 8
      for (size_t j = 0; j < kVectors; ++j)
        totals[j] = accumulate<M, T>(totals[j], splat(row[k]),
                                     load(panels + k * tile + first + j * kLanes<T>));
    }
    for (size_t j = 0; j < kVectors; ++j) store(results + first + j * kLanes<T>, totals[j]);
  }
}

template <class T>
void measure_powers(T power, const T* row, const T* panels, size_t features, size_t tile,
                    T* results) {
  for (size_t j = 0; j < tile; j += kLanes<T>) {
    Vector<T> total{};
    for (size_t k = 0; k < features; ++k) {
      const Vector<T> size = magnitude<T>(row[k] - load(panels + k * tile + j));
      total += power == 3 ? size * size * size : exponential<T>(logarithm<T>(size) * power);
    }
    store(results + j, total);
  }
}

template <class T>
void measure_shared(const T* row, const T* panels, size_t features, size_t tile, T* results) {
  constexpr size_t kVectors = 4;
  for (size_t first = 0; first < tile; first += kVectors * kLanes<T>) {
    Vector<T> totals[kVectors] = {}, counts[kVectors] = {};
    for (size_t k = 0; k < features; ++k) {
      if (std::isnan(row[k])) continue;
#pragma GCC unroll 4
      for (size_t j = 0; j < kVectors; ++j) {
        const Vector<T> gap = row[k] - load(panels + k * tile + first + j * kLanes<T>);
        totals[j] += gap == gap ? gap * gap : Vector<T>{};
        counts[j] += gap == gap ? splat(T(1)) : Vector<T>{};
      }
    }
    for (size_t j = 0; j < kVectors; ++j)
      store(results + first + j * kLanes<T>,
            counts[j] > 0 ? totals[j] / counts[j] : splat(std::numeric_limits<T>::infinity()));
  }
}

template <class T>
void measure(Measure kind, T parameter, const T* row, const T* panels, size_t features, size_t tile,
             T* results) {
  switch (kind) {
    case Measure::Magnitudes:
      return measure_by<Measure::Magnitudes>(row, panels, features, tile, results);
    case Measure::Largest:
      return measure_by<Measure::Largest>(row, panels, features, tile, results);
    case Measure::Powers: return measure_powers(parameter, row, panels, features, tile, results);
    case Measure::SharedSquares: return measure_shared(row, panels, features, tile, results);
    default: return measure_by<Measure::Squares>(row, panels, features, tile, results);
  }
}

// 2^r for r from -1/2 to 1/2: by polynomials of about the least error.
template <class T>
ORTCY_INLINE Vector<T> small_power_of_two(Vector<T> r) {
  if constexpr (sizeof(T) == 4) {
    Vector<T> sum = splat(0.0013264727f);
    for (const T factor : {0.009671513f, 0.055507336f, 0.24022242f, 0.693147f, 1.f})
      sum = multiply_add(sum, r, splat(factor));
    return sum;
  } else {
    const Vector<T> r2 = r * r, r4 = r2 * r2;
    const Vector<T> low =
        (r * 0.6931471805599462 + 1) + r2 * (r * 0.05550410866465167 + 0.24022650695910075);
    const Vector<T> middle = (r * 0.0013333558200794592 + 0.009618129107618665) +
                             r2 * (r * 1.5252672924850737e-05 + 0.00015403530424776529);
    const Vector<T> high =
        (r * 1.0205905413765595e-07 + 1.3215451633221434e-06) + r2 * 7.070977866508139e-09;
    return low + r4 * (middle + r4 * high);
  }
}

template <class T>
void decay(T* values, size_t count, T factor) {
  // Here the scale is 0, and the results before it are still normal once they are weighted.
  constexpr T kLeast = -kExponentBias<T>, kVanishing = kLeast * T(0.75);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i += kLanes<T>) {
    Vector<T> x = load(values + i) * factor;
    x = x < kVanishing ? splat(kLeast) : x;
    const Vector<T> shifted = x + (kRounder<T> - kLeast), whole = shifted - (kRounder<T> - kLeast);
    store(values + i,
          small_power_of_two<T>(x - whole) * Vector<T>(Bits<T>(shifted) << kFractionBits<T>));
  }
}

template <class T>
void add_weighted(const T* values, size_t rows, size_t tile, const T* weights, double* totals) {
  constexpr size_t kPanel = kPadding / sizeof(T), kParts = 2 * kPanel / kLanes<T>;
  for (size_t i = 0; i < rows; ++i, values += tile, totals += kPanel) {
    Vector<T> parts[kParts] = {};
    for (size_t j = 0; j < tile; j += 2 * kPanel) {
#pragma GCC unroll 8
      for (size_t p = 0; p < kParts; ++p)
        parts[p] = multiply_add(load(values + j + p * kLanes<T>), load(weights + j + p * kLanes<T>),
                                parts[p]);
    }
    T sums[kPanel];
    for (size_t p = 0; p < kParts / 2; ++p)
      store(sums + p * kLanes<T>, parts[p] + parts[p + kParts / 2]);
    for (size_t lane = 0; lane < kPanel; ++lane) totals[lane] += sums[lane];
  }
}

// Each of 64 buckets keeps its least value, and the bound is the `wanted`-th least of those.
template <class T>
T bound(const T* values, size_t count, size_t wanted) {
  constexpr size_t kBuckets = 64, kVectors = kBuckets / kLanes<T>;
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  Vector<T> least[kVectors];
  for (Vector<T>& own : least) own = splat(kInfinity);
  for (size_t i = 0; i < count; i += kBuckets) {
#pragma GCC unroll 8
    for (size_t j = 0; j < kVectors; ++j) {
      const Vector<T> value = load(values + i + j * kLanes<T>);
      least[j] = value < least[j] ? value : least[j];
    }
  }
  T buckets[kBuckets], lanes[kLanes<T>];
  std::memcpy(buckets, least, sizeof buckets);
  Bits<T> ranks[kVectors] = {};
  for (const T rival : buckets) {
#pragma GCC unroll 8
    for (size_t j = 0; j < kVectors; ++j) ranks[j] = rival <= least[j] ? ranks[j] + 1 : ranks[j];
  }
  Vector<T> best = splat(kInfinity);
  const Bits<T> enough = Bits<T>{} + uint32_t(wanted);
  for (size_t j = 0; j < kVectors; ++j) {
    const Vector<T> own = ranks[j] >= enough ? least[j] : splat(kInfinity);
    best = own < best ? own : best;
  }
  store(lanes, best);
  return *std::min_element(lanes, lanes + kLanes<T>);
}

template <class T>
size_t between(const T* values, size_t count, T low, T high, uint32_t* places) {
  // Noting the words that have any bit first saves a mispredicted branch for each of them.
  constexpr size_t kWords = 64;
  size_t found = 0;
  for (size_t first = 0; first < count; first += 64 * kWords) {
    uint64_t words[kWords], in_use = 0;
    for (size_t w = 0; w < kWords && first + 64 * w < count; ++w) {
      uint64_t bits = 0;
#pragma GCC unroll 8
      for (size_t j = 0; j < 64; j += kLanes<T>)
        bits |= lanes_between<T>(load(values + first + 64 * w + j), splat(low), splat(high)) << j;
      words[w] = bits;
      in_use |= uint64_t(bits != 0) << w;
    }
    while (in_use) {
      const size_t w = size_t(__builtin_ctzll(in_use));
      places[found++] = uint32_t(first + 64 * w + size_t(__builtin_ctzll(words[w])));
      words[w] &= words[w] - 1;
      in_use &= in_use - (words[w] == 0);
    }
  }
  return found;
}
