// Reads a forest from the attributes that FORMAT.md describes. They come from a file, and
// so are checked like any other input.
#pragma once

#include "trees/ops_common.hpp"

namespace ortcy::trees {

enum class Labels { None, Integers, Strings };

// The name of each attribute begins with `prefix`.
TreeModel read_stored(const KernelInfo& info, Labels labels, const std::string& prefix = "");

}  // namespace ortcy::trees
