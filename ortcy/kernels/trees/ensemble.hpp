// A forest together with the rules that turn its sums into scores and labels.
#pragma once

#include <cstddef>
#include <string_view>

#include "trees/forest.hpp"

namespace ortcy::trees {

// These two are numbered as onnxruntime reads ai.onnx.ml's TreeEnsemble. The specification has
// Softmax and Logistic the other way round.
enum class Aggregation { Average, Sum, Min, Max };
enum class Transform { None, Logistic, Softmax, SoftmaxZero, Probit };

// How a label is chosen. FORMAT.md gives each rule in full.
enum class Decision {
  None,         // a regressor
  Largest,      // the first class with the largest sum
  Probability,  // two labels, cut at 0.5
  Margin,       // two labels, cut at 0
  BothClasses,  // two labels that both have weights, cut at 0
  OneClass,     // one score, cut at 0
  Outlier,      // an isolation forest's score, cut at 0
};

// The enumerator that `text` spells, or an error that names `attribute`.
Aggregation parse_aggregation(const char* attribute, std::string_view text);
Transform parse_transform(const char* attribute, std::string_view text);
Decision parse_decision(const char* attribute, std::string_view text);
const char* spelling(Aggregation aggregation);
const char* spelling(Transform transform);
const char* spelling(Decision decision);

struct Rules {
  Aggregation aggregation = Aggregation::Sum;
  Transform transform = Transform::None;
  Decision decision = Decision::None;
  std::vector<double> base_values;
  std::vector<int64_t> labels;
  // Outlier: the score is offset - 2^(-sum / scale).
  float outlier_scale = 1, outlier_offset = 0;
};

// Readers keep every number as a double, which holds a float exactly.
struct Ensemble {
  Forest<double> forest;
  Rules rules;
  bool needs_double = false;      // the model gave doubles, so float arithmetic will not do
  bool float_sums = false;        // even so, the leaves may be added in float
  bool narrows = false;           // doubles should be compared as narrowing.hpp says
  bool has_double_tests = false;  // a stored forest's thresholds or members are doubles
};

// Of trees, branches, leaves, weights and set members, each. It keeps every index that the engine
// derives from them within 31 bits.
inline constexpr size_t kMaxEntries = size_t(1) << 28;

// Refuses a list that is longer than that.
void check_entry_count(std::string_view name, size_t count);

// Refuses a count of targets that is out of all proportion to the model's size.
int32_t checked_target_count(int64_t declared, size_t weight_count);

// Throws std::invalid_argument unless the ensemble is safe to run. Each branch must come before
// its children, which is how cycles are ruled out.
void validate(const Ensemble& ensemble);

// Renumbers the branches in preorder and drops those that no root reaches. All links must be in
// range. Returns a branch that lies on a cycle and changes nothing, or else returns -1.
Link sort_branches(Forest<double>& forest);

// How many columns a row must have for a valid forest.
size_t columns_read(const Forest<double>& forest);

inline bool has_set(uint8_t mode) { return (mode & kModeMask) >= kMember; }

}  // namespace ortcy::trees
