// One of scikit-learn's vectorizers, with its weights.
#pragma once

#include "text/hashing.hpp"
#include "text/ngrams.hpp"

namespace ortcy {
class KernelInfo;
}

namespace ortcy::text {

class Vectorizer {
 public:
  // Belongs to one vectorizer and one thread at a time. Unusable if `count` threw.
  struct Scratch {
    Analyzer::Scratch analysis;
    NgramPool::Scratch pool;
    NgramHasher::Scratch hasher;
  };

  // The name of each attribute begins with `prefix`.
  explicit Vectorizer(const KernelInfo& info, const std::string& prefix = "");

  size_t width() const { return width_; }
  // Counts the n-grams of `scratch.analysis.text`. False if that is not UTF-8.
  [[nodiscard]] bool count(Scratch& scratch, Row<float>& row) const;
  // Writes the weight of each count. T is float or double, and `weights` may be the counts.
  template <class T>
  void weigh(const Row<float>& counts, T* weights) const;

 private:
  enum class Norm { None, L1, L2 };

  template <class Real, class T>
  void weigh_as(const Row<float>& counts, T* weights) const;

  Analyzer analyzer_;
  std::optional<NgramPool> pool_;
  NgramHasher hasher_{};  // if there is no pool
  size_t width_;
  bool is_binary_, is_sublinear_, in_floats_;
  Norm norm_;
  std::vector<double> idf_;
};

}  // namespace ortcy::text
