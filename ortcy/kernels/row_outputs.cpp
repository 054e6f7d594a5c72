#include "row_outputs.hpp"

#include <algorithm>

#include "common/scratch.hpp"
#include "direct/call.hpp"
#include "direct/refusal.hpp"

namespace ortcy {
namespace {

struct Destination {
  OrtValue* value;
  char* data;  // null for strings
};

void write_labels(const OrtApi& api, const RowKernel::Output& output, const int64_t* indices,
                  size_t first, size_t count, OrtValue* value) {
  for (size_t k = 0; k < count * output.width; ++k) {
    const std::string& label = output.labels[size_t(indices[k])];
    char* buffer = nullptr;
    check(api, api.GetResizedStringTensorElementBuffer(value, first * output.width + k,
                                                       label.size(), &buffer));
    label.copy(buffer, label.size());
  }
}

}  // namespace

void answer_rows(const RowKernel& kernel, const Context& context, size_t rows,
                 const BlockTask& task) {
  if (rows == 0) direct::run_deferred(context);
  const OrtApi& api = context.api();
  const size_t outputs = kernel.outputs.size();
  std::vector<Destination> destinations(outputs);
  size_t labels_per_row = 0;
  Shape shape;
  for (size_t i = 0; i < outputs; ++i) {
    const RowKernel::Output& output = kernel.outputs[i];
    shape = output.shape;
    std::replace(shape.begin(), shape.end(), int64_t(-1), int64_t(rows));
    OrtValue* const value = context.output_value(i, shape);
    if (!value && rows) fail("the node must name all of its outputs");
    void* data = nullptr;
    if (output.type == element_type<std::string>)
      labels_per_row += output.width;
    else if (value)
      check(api, api.GetTensorMutableData(value, &data));
    destinations[i] = {value, static_cast<char*>(data)};
  }
  for_row_blocks(context, rows, kernel.block_rows, [&](size_t first, size_t count) {
    void** const targets = thread_scratch<Destination, void*>(outputs);
    int64_t* indices =
        labels_per_row ? thread_scratch<Destination, int64_t>(count * labels_per_row) : nullptr;
    for (size_t i = 0; i < outputs; ++i) {
      const RowKernel::Output& output = kernel.outputs[i];
      if (output.type == element_type<std::string>) {
        targets[i] = indices;
        indices += count * output.width;
      } else {
        targets[i] = destinations[i].data + first * output.row_bytes();
      }
    }
    task(first, count, targets);
    for (size_t i = 0; labels_per_row && i < outputs; ++i)
      if (kernel.outputs[i].type == element_type<std::string>)
        write_labels(api, kernel.outputs[i], static_cast<const int64_t*>(targets[i]), first, count,
                     destinations[i].value);
  });
}

}  // namespace ortcy
