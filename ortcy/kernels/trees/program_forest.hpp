// A forest of a row program. Programs for inputs of different types may share its engine: one
// gives the forest a token, and while that one lives, the others need only name the token.
#pragma once

#include <string>

#include "trees/scorer.hpp"

namespace ortcy::trees {

class ProgramForest {
 public:
  struct Shape {
    size_t min_columns, label_count, score_columns;
  };

  // `ensemble` must be valid. With an empty token it is not shared.
  ProgramForest(Ensemble ensemble, const std::string& token);
  // Throws std::invalid_argument unless a forest with this token is alive.
  explicit ProgramForest(const std::string& token);

  const Shape& shape() const { return shape_; }

  // A scorer of DenseRows<double> or DenseRows<float>. Call it once.
  std::shared_ptr<const Scorer> take_scorer(bool of_doubles);

  struct Shared;

 private:
  Shape shape_;
  Ensemble ensemble_;  // unless it is shared
  std::shared_ptr<const Shared> shared_;
};

}  // namespace ortcy::trees
