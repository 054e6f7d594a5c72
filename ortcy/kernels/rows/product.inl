#include "rows/measures.inl"

template <class T>
struct Multiplier {
  using V = Vector<T>;
  static constexpr size_t kPanel = kPadding / sizeof(T), kPerPanel = kPanel / kLanes<T>;
  // These keep a panel's weights in the first cache, while all rows pass them.
  static constexpr size_t kFeaturesAtOnce = 256;

  // Where the vector of outputs that begins at `output` has its first weights.
  static const T* weights_of(const T* weights, size_t features, size_t output) {
    return weights + output / kPanel * kPanel * features + output % kPanel;
  }

  // Continues the sums of kRows rows and kVectors vectors of outputs, from feature `begin`.
  template <size_t kRows, size_t kVectors>
  static ORTCY_INLINE void tile(const T* rows, size_t stride, const T* weights, size_t features,
                                size_t begin, size_t end, T* sums, size_t step) {
    V totals[kRows][kVectors];
#pragma GCC unroll 16
    for (size_t n = 0; n < kRows * kVectors; ++n)
      totals[n / kVectors][n % kVectors] =
          begin ? load(sums + n / kVectors * step + n % kVectors * kLanes<T>) : V{};
    for (size_t k = begin; k < end; ++k) {
#pragma GCC unroll 16
      for (size_t n = 0; n < kRows * kVectors; ++n) {
        const size_t i = n / kVectors, j = n % kVectors;
        const V weight = load(weights_of(weights, features, j * kLanes<T>) + k * kPanel);
        totals[i][j] = multiply_add(splat(rows[i * stride + k]), weight, totals[i][j]);
      }
    }
#pragma GCC unroll 16
    for (size_t n = 0; n < kRows * kVectors; ++n)
      store(sums + n / kVectors * step + n % kVectors * kLanes<T>,
            totals[n / kVectors][n % kVectors]);
  }

  // Covers the outputs from `output` on with tiles of kVectors, and the rest with narrower ones.
  // `count` is a multiple of kRows.
  template <size_t kRows, size_t kVectors>
  static void cover(const T* rows, size_t stride, size_t count, const T* weights, size_t features,
                    size_t output, size_t width, T* sums, size_t step) {
    for (; output + (kVectors - 1) * kLanes<T> < width; output += kVectors * kLanes<T>) {
      const T* panel = weights_of(weights, features, output);
      size_t begin = 0;
      do {
        const size_t end = count > kRows ? std::min(features, begin + kFeaturesAtOnce) : features;
        for (size_t i = 0; i < count; i += kRows)
          tile<kRows, kVectors>(rows + i * stride, stride, panel, features, begin, end,
                                sums + i * step + output, step);
        begin = end;
      } while (begin < features);
    }
    if constexpr (kVectors > 1)
      if (output < width)
        cover<kRows, kVectors / 2>(rows, stride, count, weights, features, output, width, sums,
                                   step);
  }

  // A tile has up to 12 sums: enough to keep the multipliers busy, and few enough for registers.
  template <size_t kRows = 6>
  static void along_outputs(const T* rows, size_t stride, size_t count, const T* weights,
                            size_t features, size_t width, T* sums, size_t step) {
    const size_t tiled = count / kRows * kRows;
    if (tiled)
      cover<kRows, kRows == 1   ? 8
                   : kRows == 2 ? 4
                                : 2>(rows, stride, tiled, weights, features, 0, width, sums, step);
    if constexpr (kRows > 1)
      if (tiled < count)
        along_outputs<kRows == 2 ? 1 : kRows - 2>(rows + tiled * stride, stride, count - tiled,
                                                  weights, features, width, sums + tiled * step,
                                                  step);
  }

  // Covers one row's outputs as `cover` does, from the `count` features that `indices` lists.
  template <size_t kVectors>
  static void cover_listed(const T* row, const float* indices, size_t count, const T* weights,
                           size_t features, size_t output, size_t width, T* sums) {
    for (; output + (kVectors - 1) * kLanes<T> < width; output += kVectors * kLanes<T>) {
      const T* panel = weights_of(weights, features, output);
      V totals[kVectors] = {};
      for (size_t n = 0; n < count; ++n) {
        const auto k = ptrdiff_t(indices[n]);
#pragma GCC unroll 16
        for (size_t j = 0; j < kVectors; ++j)
          totals[j] = multiply_add(splat(row[k]),
                                   load(weights_of(panel, features, j * kLanes<T>) + k * kPanel),
                                   totals[j]);
      }
#pragma GCC unroll 16
      for (size_t j = 0; j < kVectors; ++j) store(sums + output + j * kLanes<T>, totals[j]);
    }
    if constexpr (kVectors > 1)
      if (output < width)
        cover_listed<kVectors / 2>(row, indices, count, weights, features, output, width, sums);
  }

  // A bit for each of kCount values that is not zero.
  template <size_t kCount>
  static ORTCY_INLINE uint32_t nonzero_bits(const T* values) {
    const V infinity = splat(std::numeric_limits<T>::infinity());
    uint32_t bits = 0;
    for (size_t j = 0; j < kCount; j += kLanes<T>)
      bits |= uint32_t(lanes_between<T>(magnitude<T>(load(values + j)), V{}, infinity)) << j;
    return bits;
  }

  // One row takes as long as reading the weights does, and after a ReLU half of them meet a zero.
  // Leaving those out changes no sum. Returns false, having done nothing, if zeros are few.
  // There are at least 32 features.
  static bool skipping_zeros(const T* row, const T* weights, size_t features, size_t width,
                             T* sums) {
    constexpr size_t kMostFeatures = 2048, kAtOnce = kLanes<float>;
    if (features > kMostFeatures || nonzero_bits<32>(row) == UINT32_MAX) return false;
    float indices[kMostFeatures + kAtOnce];  // in the type that `compress` moves
    Vector<float> places{};
    for (size_t lane = 0; lane < kAtOnce; ++lane) places[lane] = float(lane);
    size_t count = 0, k = 0;
    for (; k + kAtOnce <= features; k += kAtOnce, places += float(kAtOnce)) {
      const uint32_t chosen = nonzero_bits<kAtOnce>(row + k);
      compress(indices + count, chosen, places);
      count += size_t(__builtin_popcount(chosen));
    }
    for (; k < features; ++k) indices[count] = float(k), count += row[k] != 0;
    if (features - count < features / 4) return false;
    cover_listed<8>(row, indices, count, weights, features, 0, width, sums);
    return true;
  }

  static void sparse_along_outputs(const T* values, const int64_t* columns, size_t count,
                                   const T* weights, size_t features, size_t width, T* sums) {
    for (size_t output = 0; output < width; output += kLanes<T>) {
      const T* panel = weights_of(weights, features, output);
      V total{};
      for (size_t k = 0; k < count; ++k)
        total = multiply_add(splat(values[k]), load(panel + columns[k] * kPanel), total);
      store(sums + output, total);
    }
  }

  // Feature k goes into partial sum k % kPartials. Halving then adds the partial sums up.
  static constexpr size_t kPartials = 2 * kPanel, kVectors = 2 * kPerPanel;

  static ORTCY_INLINE T total_of(V (&partials)[kVectors]) {
    for (size_t half = kVectors / 2; half; half /= 2)
      for (size_t j = 0; j < half; ++j) partials[j] += partials[j + half];
    T lanes[kLanes<T>];
    store(lanes, partials[0]);
    for (size_t half = kLanes<T> / 2; half; half /= 2)
      for (size_t j = 0; j < half; ++j) lanes[j] += lanes[j + half];
    return lanes[0];
  }

  static ORTCY_INLINE void add_products(const T* values, const T* weights,
                                        V (&partials)[kVectors]) {
    for (size_t j = 0; j < kVectors; ++j)
      partials[j] =
          multiply_add(load(values + j * kLanes<T>), load(weights + j * kLanes<T>), partials[j]);
  }

  // Each output's weights are padded with zeros to a multiple of kPartials.
  static void along_features(const T* rows, size_t stride, size_t count, const T* weights,
                             size_t features, size_t width, T* sums, size_t step) {
    const size_t whole = features / kPartials * kPartials, padded = whole + kPartials;
    T tail[kPartials] = {};
    for (size_t i = 0; i < count; ++i, rows += stride, sums += step) {
      std::copy(rows + whole, rows + features, tail);
      for (size_t output = 0; output < width; ++output) {
        const T* own = weights + output * padded;
        V partials[kVectors] = {};
        for (size_t k = 0; k < whole; k += kPartials) add_products(rows + k, own + k, partials);
        add_products(tail, own + whole, partials);
        sums[output] = total_of(partials);
      }
    }
  }

  static void sparse_along_features(const T* values, const int64_t* columns, size_t count,
                                    const T* weights, size_t features, size_t width, T* sums) {
    const size_t padded = (features / kPartials + 1) * kPartials;
    for (size_t output = 0; output < width; ++output, weights += padded) {
      T partials[kPartials] = {};
      for (size_t k = 0; k < count; ++k) {
        T& partial = partials[size_t(columns[k]) % kPartials];
        partial = multiply_add(splat(values[k]), splat(weights[columns[k]]), splat(partial))[0];
      }
      V vectors[kVectors];
      std::memcpy(vectors, partials, sizeof partials);
      sums[output] = total_of(vectors);
    }
  }

  // Adds the rows of kCount tables in one pass over the sums, and then the remaining tables.
  template <size_t kCount = 8>
  static void add_tables(const T* tables, const size_t* starts, size_t table_count,
                         Columns<int32_t> codes, size_t count, size_t width, T* sums, size_t step) {
    for (; table_count >= kCount;
         table_count -= kCount, starts += kCount, codes = codes.from(kCount)) {
      const int32_t* own_codes[kCount];
      for (size_t t = 0; t < kCount; ++t) own_codes[t] = codes[t];
      for (size_t i = 0; i < count; ++i) {
        const T* rows[kCount];
        for (size_t t = 0; t < kCount; ++t)
          rows[t] = tables + starts[t] + size_t(own_codes[t][i]) * width;
        for (size_t j = 0; j < width; j += kLanes<T>) {
          V total = load(sums + i * step + j);
          for (const T* row : rows) total += load(row + j);
          store(sums + i * step + j, total);
        }
      }
    }
    if constexpr (kCount > 1)
      if (table_count)
        add_tables<kCount / 2>(tables, starts, table_count, codes, count, width, sums, step);
  }

  static void add_bias(const T* bias, size_t count, size_t width, T* sums, size_t step) {
    for (size_t i = 0; i < count; ++i, sums += step)
      for (size_t j = 0; j < width; j += kLanes<T>)
        store(sums + j, load(sums + j) + load(bias + j));
  }
};
