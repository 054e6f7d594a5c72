// Measures a sparse row against sparse samples, in time that follows the entries that they share.
#pragma once

#include <vector>

#include "rows/program.hpp"

namespace ortcy::rows {

class SparseSamples {
 public:
  // `values` has a number for each of `formula.columns`.
  SparseSamples(const Formula& formula, const double* values);

  // Writes a result for each sample. For the Gaussian measure, those are the squared distances.
  void measure(const int64_t* columns, const double* values, size_t count, double* results) const;

 private:
  // The entries of all samples in one column: an inverted index's postings.
  struct Postings {
    int64_t column = -1;
    uint32_t begin = 0, end = 0;
  };

  size_t slot_of(int64_t column) const;
  double size_of_gap(double gap) const;
  template <class Term>
  void add_shared(const int64_t* columns, const double* values, size_t count, double* results,
                  Term term) const;
  double exact_distance(const int64_t* columns, const double* values, size_t count,
                        size_t sample) const;

  Measure measure_;
  std::vector<int64_t> offsets_, columns_;  // by sample
  std::vector<double> values_, lengths_;
  std::vector<Postings> slots_;  // a hash table
  std::vector<uint32_t> posted_samples_;
  std::vector<double> posted_values_;
};

}  // namespace ortcy::rows
