// Reads the attributes of ONNX's tree operators. Where the specification is silent, or onnxruntime
// departs from it, this follows onnxruntime.
#pragma once

#include <map>
#include <string>

#include "trees/ensemble.hpp"

namespace ortcy::trees {

// A node's attributes. Integer lists and texts are borrowed, for they are large.
class Attributes {
 public:
  struct Integers {
    const int64_t* data = nullptr;
    size_t size = 0;
    int64_t operator[](size_t i) const { return data[i]; }
  };

  // A single integer is a list of one. A list of strings is one text, joined by commas.
  void set_integers(const std::string& name, const int64_t* values, size_t count) {
    integers_[name] = {values, count};
  }
  void set_text(const std::string& name, const char* text, size_t size) {
    texts_[name] = {text, size};
  }
  void set_floats(const std::string& name, const float* values, size_t count) {
    reals_[name].assign(values, values + count);
  }
  void set_doubles(const std::string& name, const double* values, size_t count) {
    reals_[name].assign(values, values + count);
    has_doubles_ |= count > 0;
  }

  // Absent lists are empty.
  Integers integers(const std::string& name) const;
  int64_t integer(const std::string& name, int64_t fallback) const;
  std::string_view text(const std::string& name, std::string_view fallback) const;
  // The list `name`, or else the one called `name` followed by "_as_tensor".
  const std::vector<double>& reals(const std::string& name) const;
  bool has_doubles() const { return has_doubles_; }

  bool input_is_double = false;

 private:
  std::map<std::string, Integers> integers_;
  std::map<std::string, std::string_view> texts_;
  std::map<std::string, std::vector<double>> reals_;
  bool has_doubles_ = false;
};

// Each returns a valid ensemble or throws std::invalid_argument, in time linear in the input.
Ensemble read_regressor(const Attributes& attributes);
// Labels are read from classlabels_int64s: for strings, put their indices there.
Ensemble read_classifier(const Attributes& attributes);
// TreeEnsemble, of ai.onnx.ml opset 5.
Ensemble read_tree_ensemble(const Attributes& attributes);

}  // namespace ortcy::trees
