// Let each player be known with the chance t. A row follows its own value at the tests of known
// players, and the covers at the others. A player's Shapley value is the integral, over t from 0 to
// 1, of how much the expected leaf gains if that player is known. It is found at a rule's points.
//
// At a branch, let s be the share that passes, and z the prior. The row is *faithful* if it took
// its own way at the player's earlier tests. If it is, it got past them with the chance
// a = t + z (1 - t), and so the player is known with the chance t / a. Then:
//
//   pull   = passes - s, or 0 if the row is not faithful
//   chance = s + pull t / a                          of going to the first child
//   reach  = the parent's reach times the chance of coming here
//   value  = second + chance (first - second)        from the children's values
//   the player gains the integral of   pull reach (first - second) z / a^2
//
// Reach goes down the tree and value comes up. One is a probability and the other a mean of leaves,
// so that nothing grows with the depth, and floats will do.
//
// For interactions, each other player on the path has a *slope*: how much the logarithm of the
// reach grows with that player's own t. It is (1 - z) / a while the row is faithful, and else -1 /
// (1 - t). The pair gains the integral of the branch's gain times that slope.

#include "shap/lanes.inl"

template <class T>
struct Point {
  T t, complement, weight;
};

// What a branch needs at a point, whatever the row.
template <class T>
struct Factors {
  T known;   // t / a
  T weight;  // z / a^2, times the point's weight
};

// Either the points or the priors are vectors.
template <class Vector, class P, class Z>
ORTCY_INLINE Factors<Vector> factors_at(Point<P> point, Z prior) {
  const Vector inverse = 1 / (point.t + prior * point.complement);
  return {point.t * inverse, (prior * point.weight) * (inverse * inverse)};
}

// `value` where `words` has the bit for the code, and elsewhere 0.
ORTCY_INLINE Floats if_member(Words words, Words codes, Floats value) {
  return Floats(Words(value) & -(words >> (codes & 31) & 1));
}

#include "shap/row_walk.inl"
#include "shap/tile_walk.inl"
// It needs the size of a tile.
#include "shap/lookup.inl"
