// Stands in for the part of onnxruntime that kernels call. It gives each tensor an allocation of
// its exact size, where onnxruntime's arena would hide an overrun from AddressSanitizer.
#pragma once

#include <deque>

#include "node.hpp"
#include "ortcy/op.h"

struct OrtValue {
  OrtValue(ortcy::ElementType type, ortcy::Shape shape, char filling);
  explicit OrtValue(const ortcy::fuzz::Field& field);

  ortcy::ElementType type;
  ortcy::Shape shape;
  size_t count = 1;
  std::vector<char> bytes;
  std::vector<std::string> strings;
};

struct OrtKernelInfo {
  const ortcy::fuzz::Node& node;
  const std::vector<ortcy::ElementType>& output_types;
};

struct OrtKernelContext {
  const std::vector<ortcy::ElementType>& output_types;
  const std::vector<OrtValue>& inputs;
  char filling;  // what a fresh output holds
  std::deque<OrtValue> outputs{};
};

namespace ortcy::fuzz {

const OrtcyRuntime& runtime();

// Those of the operator or, if it leaves them to the model, of the bytes of its `output_types`.
std::vector<ElementType> output_types(const OrtcyOpSpec& spec, const Node& node);

// Releases `status`. True if it was null.
bool succeeded(OrtStatus* status);

}  // namespace ortcy::fuzz
