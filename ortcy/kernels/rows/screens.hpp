// Two quick estimates of the squared distances from rows to all samples. Each has a known error, so
// it can rule out most samples as neighbours.
#pragma once

#include <memory>

#include "rows/samples.hpp"

namespace ortcy::rows {

template <class T>
class Screen {
 public:
  static constexpr size_t kRows = 6;  // at once

  // Returns the quickest that suits these samples. `part` is a multiple of 64.
  static std::unique_ptr<Screen> of(const T* samples, size_t count, size_t features, size_t part,
                                    Isa isa);
  virtual ~Screen() = default;

  // Fills a row of `features + 2` words. Returns what the limits need to know of that row, which is
  // infinite or NaN if its estimates mean nothing.
  virtual float prepare(const T* row, void* prepared) const = 0;
  // Estimates for one part of the samples. The rows of `results` lie a part apart.
  virtual void estimate(size_t part_index, const void* prepared, size_t rows,
                        float* results) const = 0;
  // Above the estimate of every sample whose squared distance could tie with this one.
  virtual float limit_for_square(double square, float of_row) const = 0;
  // Likewise, for the squared distance of a sample that has this estimate.
  virtual float limit_for_estimate(float estimate, float of_row) const = 0;
};

}  // namespace ortcy::rows
