// How a family's ops.cpp joins the bundled library:
//
//   const Family family([](OperatorTable& table) { table.add<Kernel>(kOrtcyDomain, ...); });
#pragma once

#include "ortcy/op.hpp"

namespace ortcy {

// The operators that the rewriter emits. Their attributes are a stored format.
inline constexpr char kOrtcyDomain[] = "ai.ortcy";
inline constexpr char kOptimDomain[] = "onnx_extended.ortops.optim.cpu";
inline constexpr char kTutorialDomain[] = "onnx_extended.ortops.tutorial.cpu";
inline constexpr char kTrainingDomain[] = "ai.onnx.preview.training";

// Returns the `format` attribute of an ai.ortcy node, or refuses one above `newest`. Each operator
// counts its formats separately, and ortcy/_formats.py has the same numbers for the rewriter.
int64_t read_format(const KernelInfo& info, int64_t newest);

struct Family {
  explicit Family(void (*add_operators)(OperatorTable&)) noexcept;
  void (*add_operators)(OperatorTable&);
  const Family* next;
};

}  // namespace ortcy
