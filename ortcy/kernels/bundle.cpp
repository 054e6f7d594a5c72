// The entry points of the bundled library.
#include "bundle.hpp"

namespace ortcy {
namespace {
const Family* families = nullptr;
}

Family::Family(void (*add)(OperatorTable&)) noexcept : add_operators(add), next(families) {
  families = this;
}

int64_t read_format(const KernelInfo& info, int64_t newest) {
  const auto format = info.get<int64_t>("format");
  if (format < 1) fail("format ", format, " does not exist; accelerate the original model again");
  if (format > newest)
    fail("the model was rewritten in format ", format, ", and this ortcy reads formats up to ",
         newest, "; upgrade ortcy, or accelerate the original model again");
  return format;
}

}  // namespace ortcy

ORTCY_OPERATOR_LIBRARY(table) {
  for (const ortcy::Family* family = ortcy::families; family; family = family->next)
    family->add_operators(table);
}
