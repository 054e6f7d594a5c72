#include "row_outputs.hpp"

#include <algorithm>

#include "common/chunks.hpp"

namespace ortcy {

void offer(const RowKernel&) {}

void answer_rows(const RowKernel& kernel, const Context& context, size_t rows,
                 const BlockTask& task) {
  const OrtApi& api = context.api();
  std::vector<OrtValue*> values;
  for (const RowKernel::Output& output : kernel.outputs) {
    Shape shape = output.shape;
    std::replace(shape.begin(), shape.end(), int64_t(-1), int64_t(rows));
    values.push_back(context.output_value(values.size(), shape));
    if (!values.back()) fail("the node must name all of its outputs");
  }
  for_chunks(context, rows, kernel.block_rows, [&](size_t first, size_t count) {
    std::vector<void*> targets(values.size());
    std::vector<std::vector<int64_t>> indices(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      const RowKernel::Output& output = kernel.outputs[i];
      if (output.type == element_type<std::string>) {
        indices[i].resize(count * output.width);
        targets[i] = indices[i].data();
      } else {
        const size_t size = output.type == element_type<float> ? 4 : 8;
        check(api, api.GetTensorMutableData(values[i], &targets[i]));
        targets[i] = static_cast<char*>(targets[i]) + first * output.width * size;
      }
    }
    task(first, count, targets.data());
    for (size_t i = 0; i < values.size(); ++i) {
      const RowKernel::Output& output = kernel.outputs[i];
      for (size_t k = 0; k < indices[i].size(); ++k) {
        const std::string& label = output.labels[size_t(indices[i][k])];
        char* buffer = nullptr;
        check(api, api.GetResizedStringTensorElementBuffer(values[i], first * output.width + k,
                                                           label.size(), &buffer));
        label.copy(buffer, label.size());
      }
    }
  });
}

}  // namespace ortcy
