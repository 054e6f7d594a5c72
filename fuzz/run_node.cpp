// Builds a node's kernel and runs it. It may refuse the node, but what it answers must not depend
// on the instruction set, on earlier runs, on what the outputs held, or on the number of rows.
#include <cstdlib>
#include <iostream>

#include "common/isa.hpp"
#include "direct/library.hpp"
#include "runtime.hpp"

extern "C" const OrtcyOpTable* ortcy_op_table();
extern "C" const ortcy::direct::Library* ortcy_library();

namespace ortcy::fuzz {
namespace {

using Inputs = std::vector<OrtValue>;
using Outputs = std::deque<OrtValue>;  // empty if the kernel refused

void require(bool condition, const char* rule) {
  if (condition) return;
  std::cerr << "broken rule: " << rule << std::endl;
  std::abort();
}

bool accepts(const OrtcyOpSpec& spec, const Inputs& inputs) {
  const bool variadic = spec.inputs[spec.input_count - 1].flags & ORTCY_VARIADIC;
  if (variadic ? inputs.size() < spec.input_count : inputs.size() != spec.input_count) return false;
  for (size_t i = 0; i < spec.input_count; ++i)
    if (spec.inputs[i].type && spec.inputs[i].type != inputs[i].type) return false;
  return true;
}

// Whether `whole` starts with the bits of `part`. Any NaN equals any other.
bool starts_with(const OrtValue& whole, const OrtValue& part) {
  if (part.bytes.size() > whole.bytes.size()) return false;
  bool same = true;
  with_element(part.type, [&](auto a) {
    for (size_t at = 0; at < part.bytes.size(); at += sizeof a) {
      auto b = a;
      memcpy(&a, &whole.bytes[at], sizeof a);
      memcpy(&b, &part.bytes[at], sizeof b);
      same &= memcmp(&a, &b, sizeof a) == 0 || (a != a && b != b);
    }
  });
  return same;
}

bool same(const Outputs& first, const Outputs& second) {
  return std::equal(first.begin(), first.end(), second.begin(), second.end(), [](auto& a, auto& b) {
    return a.shape == b.shape && a.strings == b.strings &&
           (a.bytes == b.bytes || starts_with(a, b));
  });
}

Outputs compute(const OrtcyOpSpec& spec, const OrtKernelInfo& info, void* kernel,
                const Inputs& inputs, char filling) {
  OrtKernelContext context{info.output_types, inputs, filling};
  return succeeded(spec.compute(kernel, &context)) ? std::move(context.outputs) : Outputs();
}

// The first row of an input that the operator took. The codes of its text go in `codes`.
Matrix first_row(const RowKernel& kernel, size_t index, const OrtValue& input,
                 direct::TextStore& texts, std::vector<int32_t>& codes) {
  const size_t width = input.shape.size() == 2 || kernel.vector_is_one_row ? input.shape.back() : 1;
  const bool is_text = input.type == element_type<std::string>;
  for (size_t column = 0; is_text && column < width; ++column)
    codes.push_back(direct::Encoder{&kernel, &texts, index, column}(input.strings[column]));
  const ptrdiff_t size = is_text ? sizeof(int32_t) : input.bytes.size() / input.count;
  const Column first{is_text ? reinterpret_cast<const char*>(codes.data()) : input.bytes.data(),
                     ptrdiff_t(width) * size, is_text ? Storage::Int32 : Storage(input.type)};
  return {width, first, size, nullptr, nullptr, nullptr};
}

void check_first_row(const RowKernel& kernel, const Inputs& inputs, const Outputs& batch) {
  std::vector<std::vector<int32_t>> codes(inputs.size());
  direct::TextStore texts;
  std::vector<std::vector<Column>> columns(inputs.size());
  std::vector<Matrix> sources;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].count == 0) return;
    Matrix& source = sources.emplace_back(first_row(kernel, i, inputs[i], texts, codes[i]));
    if (!kernel.inputs[i].takes_text) continue;
    for (size_t k = 0; k < source.width; ++k) columns[i].push_back(source.column(k));
    source.columns = columns[i].data();  // as a session describes text
  }
  Outputs row;
  std::vector<void*> targets;
  for (const RowKernel::Output& output : kernel.outputs) {
    const auto type =
        output.type == element_type<std::string> ? element_type<int64_t> : ElementType(output.type);
    targets.push_back(row.emplace_back(type, Shape{int64_t(output.width)}, 1).bytes.data());
  }
  direct::DirectCall call{};
  call.kernel = &kernel;
  call.rows = 1;
  call.texts = &texts;
  call.sources = sources.data();
  call.targets = targets.data();
  direct::run(call);
  require(call.outcome == direct::Outcome::Done,
          "the direct call takes a row that the operator takes");
  for (size_t i = 0; i < row.size(); ++i) {
    const RowKernel::Output& output = kernel.outputs[i];
    bool alike = output.type == element_type<std::string> || starts_with(batch[i], row[i]);
    for (size_t k = 0; output.type == element_type<std::string> && k < output.width; ++k)
      alike &= output.labels.at(static_cast<const int64_t*>(targets[i])[k]) == batch[i].strings[k];
    require(alike, "a row scores alike alone and in a batch");
  }
}

Outputs build_and_run(const OrtcyOpSpec& spec, const Node& node, const Inputs& inputs, Isa isa) {
  setenv("ORTCY_ISA", isa_name(isa), 1);
  const std::vector<ElementType> types = output_types(spec, node);
  const OrtKernelInfo info{node, types};
  direct::Offers offers;
  void* kernel = nullptr;
  ortcy_library()->collect_offers(&offers);
  const bool built = succeeded(spec.create(&spec, &runtime(), &info, &kernel));
  ortcy_library()->collect_offers(nullptr);
  if (!built) return {};
  Outputs outputs = compute(spec, info, kernel, inputs, 0x55);
  require(same(outputs, compute(spec, info, kernel, inputs, 0x33)), "two runs answer alike");
  if (offers.count && !outputs.empty()) check_first_row(*offers.last, inputs, outputs);
  spec.destroy(kernel);
  return outputs;
}

void run(const Node& node) {
  Inputs inputs;
  for (const Field& field : node.fields)
    if (field.role == Role::Input) inputs.emplace_back(field);
  const OrtcyOpTable& table = *ortcy_op_table();
  for (const OrtcyOpSpec* spec = table.specs; spec < table.specs + table.count; ++spec) {
    if (node.op_type != spec->name || !accepts(*spec, inputs)) continue;
    const Outputs outputs = build_and_run(*spec, node, inputs, Isa::Portable);
    // Of these operators, only trees and programs have code for each instruction set.
    const bool varies =
        node.op_type.find("Tree") != std::string::npos || node.op_type == "RowProgram";
    if (outputs.empty() || !varies) return;
    for (const Isa isa : {Isa::Avx2, Isa::Avx512})
      if (cpu_supports(isa))
        require(same(outputs, build_and_run(*spec, node, inputs, isa)),
                "all instruction sets answer alike");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const bool verbose = std::getenv("ORTCY_FUZZ_SHOW");
  const Node node = decode({reinterpret_cast<const char*>(data), size});
  if (verbose) std::cerr << describe(node);
  run(node);
  return 0;
}

}  // namespace ortcy::fuzz
