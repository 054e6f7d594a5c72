// The operator ai.ortcy.RowProgram. FORMAT.md describes its attributes.
#include <functional>
#include <numeric>

#include "bundle.hpp"
#include "direct/slabs.hpp"
#include "direct/text_store.hpp"
#include "row_outputs.hpp"
#include "rows/interpreter.hpp"
#include "trees/ops_stored.hpp"

namespace ortcy::rows {
namespace {

constexpr int64_t kNewestFormat = 2;

template <class T>
std::vector<T> read_list(const KernelInfo& info, const char* name) {
  const Tensor tensor = info.get(name, Tensor());
  if (!tensor) return {};
  if (tensor.type() != element_type<T>)
    fail(name, " must hold ", type_name(element_type<T>), ", not ", type_name(tensor.type()));
  std::vector<T> items;
  if constexpr (std::is_same_v<T, std::string>) {
    const Strings strings = tensor.strings();
    for (size_t i = 0; i < strings.size(); ++i) items.emplace_back(strings[i]);
  } else {
    items.assign(tensor.data<T>(), tensor.data<T>() + tensor.size());
  }
  return items;
}

Kind kind_of(int64_t type) {
  if (type == element_type<float>) return Kind::Float;
  if (type == element_type<double>) return Kind::Double;
  if (type == element_type<int64_t> || type == element_type<int32_t>) return Kind::Integer;
  if (type != element_type<std::string>) fail("an input cannot be of the element type ", type);
  return Kind::Code;
}

ElementType type_of(Kind kind) {
  constexpr ElementType types[] = {element_type<float>, element_type<double>, element_type<int64_t>,
                                   element_type<std::string>};
  return types[size_t(kind)];
}

// The runtime allocates an output in the type that the model declares for it.
ElementType declared_output_type(const KernelInfo& info, size_t index) {
  const OrtApi& api = info.api();
  OrtTypeInfo* declared = nullptr;
  check(api, api.KernelInfo_GetOutputTypeInfo(info.handle(), index, &declared));
  const std::unique_ptr<OrtTypeInfo, void (*)(OrtTypeInfo*)> owner(declared, api.ReleaseTypeInfo);
  const OrtTensorTypeAndShapeInfo* tensor = nullptr;
  ElementType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  check(api, api.CastTypeInfoToTensorInfo(declared, &tensor));
  if (tensor) check(api, api.GetTensorElementType(tensor, &type));
  return type;
}

std::vector<trees::ProgramForest> read_forests(const KernelInfo& info) {
  std::vector<trees::ProgramForest> forests;
  for (;;) {
    const std::string prefix = "forest_" + std::to_string(forests.size()) + "_";
    const std::string token = info.find<std::string>((prefix + "token").c_str()).value_or("");
    if (!info.find<int64_t>((prefix + "target_count").c_str())) {
      if (token.empty()) return forests;
      forests.emplace_back(token);
      continue;
    }
    const bool is_classifier = info.find<std::string>((prefix + "decision").c_str()).has_value();
    const auto labels = is_classifier ? trees::Labels::Integers : trees::Labels::None;
    trees::Ensemble ensemble = trees::read_stored(info, labels, prefix).ensemble;
    std::iota(ensemble.rules.labels.begin(), ensemble.rules.labels.end(), 0);
    forests.emplace_back(std::move(ensemble), token);
  }
}

std::vector<text::Vectorizer> read_vectorizers(const KernelInfo& info) {
  std::vector<text::Vectorizer> vectorizers;
  for (;;) {
    const std::string prefix = "vectorizer_" + std::to_string(vectorizers.size()) + "_";
    if (!info.find<int64_t>((prefix + "column_count").c_str())) return vectorizers;
    vectorizers.emplace_back(info, prefix);
  }
}

class RowProgram final : public RowKernel {
 public:
  explicit RowProgram(const KernelInfo& info) : interpreter_(read_program(info)) {
    block_rows = interpreter_.block_rows();
    skips_outputs = true;
    offer(*this);
  }

  int32_t encode(size_t input, size_t column, std::string_view text) const noexcept override {
    return interpreter_.encode(input, column, text);
  }
  void run_block(const Matrix* sources, size_t first, size_t count,
                 void* const* targets) const override {
    interpreter_.run(sources, first, count, targets);
  }

  void compute(const Context& context) const {
    std::vector<Matrix> sources(inputs.size());
    std::vector<const OrtValue*> values(inputs.size());
    size_t rows = 0;
    for (const size_t i : read_inputs_) {
      const Tensor tensor = context.input(i);
      const size_t own_rows = check_input(i, tensor);
      if (i != read_inputs_[0] && own_rows != rows)
        fail("input ", i, " has ", own_rows, " rows, but input ", read_inputs_[0], " has ", rows);
      rows = own_rows;
      values[i] = tensor.handle();
      const bool is_text = tensor.type() == element_type<std::string>;
      const ptrdiff_t size =
          tensor.type() == element_type<double> || tensor.type() == element_type<int64_t> ? 8 : 4;
      const Column column{is_text ? nullptr : static_cast<const char*>(tensor.bytes()),
                          size * ptrdiff_t(inputs[i].min_width),
                          is_text ? Storage::Int32 : Storage(tensor.type())};
      sources[i] = {inputs[i].min_width, column, size, nullptr, nullptr, nullptr, false};
    }
    if (is_one_row && rows != 1) fail("the program takes one row, and was given ", rows);
    answer_rows(*this, context, rows, [&](size_t first, size_t count, void* const* targets) {
      if (has_slabs) return direct::run_slabs(*this, rows, sources.data(), first, count, targets);
      run_tensors(context.api(), values, sources, first, count, targets);
    });
  }

 private:
  // Fills in what RowKernel says of the inputs and outputs, too.
  Program read_program(const KernelInfo& info) {
    const int64_t format = read_format(info, kNewestFormat);
    const auto types = info.get<std::vector<int64_t>>("input_types");
    const auto widths = info.get<std::vector<int64_t>>("input_widths");
    if (types.size() != info.input_count() || widths.size() != types.size())
      fail("input_types and input_widths need an entry for each of the node's inputs");
    StoredProgram stored{{},
                         read_list<int32_t>(info, "code"),
                         read_list<float>(info, "floats"),
                         read_list<double>(info, "doubles"),
                         read_list<int64_t>(info, "integers"),
                         read_list<std::string>(info, "texts"),
                         read_forests(info),
                         read_vectorizers(info),
                         format};
    for (size_t i = 0; i < types.size(); ++i) {
      stored.inputs.push_back({kind_of(types[i]), size_t(widths[i])});
      inputs.push_back({int(types[i]), size_t(widths[i]), size_t(widths[i])});
    }
    Program program = decode(std::move(stored));
    works_in_place = program.stores_come_last();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (program.inputs[i].is_read) read_inputs_.push_back(i);
      takes_text |= inputs[i].takes_text = program.inputs[i].takes_text;
    }
    if (read_inputs_.empty()) read_inputs_ = {0};  // which then gives the number of rows
    if (program.outputs.size() != info.output_count())
      fail("the code stores ", program.outputs.size(), " outputs, but the node has ",
           info.output_count());
    for (ProgramOutput& output : program.outputs) {
      const ElementType type = type_of(output.kind);
      if (declared_output_type(info, outputs.size()) != type)
        fail("the model must declare output ", outputs.size(), " as ", type_name(type));
      outputs.push_back({type, output.shape, output.width, std::move(output.labels)});
      outputs.back().slabs = note_shape(output.shape);
    }
    read_input_shapes(info);
    const auto is_text = [](const auto& end) { return end.type == element_type<std::string>; };
    if (has_shapes && (std::any_of(inputs.begin(), inputs.end(), is_text) ||
                       std::any_of(outputs.begin(), outputs.end(), is_text)))
      fail("a program with text takes matrices, and gives tensors whose rows come first");
    return program;
  }

  // Returns the number of slabs.
  size_t note_shape(const std::vector<int64_t>& shape) {
    const auto rows = std::find(shape.begin(), shape.end(), -1);
    const bool has_rows = rows != shape.end();
    const auto slabs = has_rows ? std::accumulate(shape.begin(), rows, 1, std::multiplies()) : 1;
    is_one_row |= !has_rows;
    has_slabs |= slabs > 1;
    has_shapes |= is_one_row || has_slabs;
    return size_t(slabs);
  }

  void read_input_shapes(const KernelInfo& info) {
    const auto list = info.find<std::vector<int64_t>>("input_shapes");
    if (!list) return;
    has_shapes = true;
    auto next = list->begin();
    for (Input& input : inputs) {
      if (next == list->end() || *next < 1 || *next >= list->end() - next)
        fail("input_shapes needs a rank and a shape for each of the node's inputs");
      input.shape.assign(next + 1, next + 1 + *next);
      next += 1 + *next;
      if (!holds_rows_of(input.shape, input.min_width))
        fail("input_shapes and input_widths disagree");
      input.slabs = note_shape(input.shape);
    }
    if (next != list->end()) fail("input_shapes is longer than the node's inputs need");
  }

  // Returns the number of rows.
  size_t check_input(size_t index, const Tensor& tensor) const {
    const Input& input = inputs[index];
    const Shape& shape = tensor.shape();
    if (!tensor || tensor.type() != input.type)
      fail("input ", index, " must be of ", type_name(ElementType(input.type)), ", not ",
           type_name(tensor.type()));
    if (!input.shape.empty()) {
      size_t rows = 1;
      bool fits = shape.size() == input.shape.size();
      for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
        if (input.shape[axis] < 0) rows = size_t(shape[axis]);
        fits = input.shape[axis] < 0 || input.shape[axis] == shape[axis];
      }
      if (fits) return rows;
      fail("input ", index, " must have the shape ", to_string(input.shape), ", not ",
           to_string(shape));
    }
    if (shape.empty() || shape.size() > 2 ||
        (shape.size() == 2 ? size_t(shape[1]) : 1) != input.min_width)
      fail("input ", index, " must have ", input.min_width, " columns, but its shape is ",
           to_string(shape));
    return size_t(shape[0]);
  }

  struct TextColumns {
    direct::TextStore store;
    std::vector<std::string_view> views;
  };

  // Text is encoded one block at a time, so the block's sources begin at its first row.
  void run_tensors(const OrtApi& api, const std::vector<const OrtValue*>& values,
                   std::vector<Matrix> sources, size_t first, size_t count,
                   void* const* targets) const {
    std::vector<std::vector<int32_t>> codes;
    std::vector<TextColumns> texts;
    texts.reserve(takes_text ? inputs.size() : 0);
    std::string buffer;
    for (const size_t i : read_inputs_) {
      Matrix& source = sources[i];
      const auto text_at = [&](size_t k) {
        const size_t index = first * source.width + k;
        size_t size = 0;
        check(api, api.GetStringTensorElementLength(values[i], index, &size));
        if (size > buffer.size()) buffer.resize(size);
        check(api, api.GetStringTensorElement(values[i], size, index, buffer.data()));
        return std::string_view(buffer.data(), size);
      };
      if (inputs[i].type != element_type<std::string>) {
        source.first = source.first.from_row(first);
      } else if (inputs[i].takes_text) {
        auto& [store, views] = texts.emplace_back();
        for (size_t j = 0; j < source.width; ++j)
          for (size_t row = 0; row < count; ++row) store.add(text_at(row * source.width + j));
        for (size_t k = 0; k < store.size(); ++k) views.push_back(store[k]);
        source.first.data = reinterpret_cast<const char*>(views.data());
        source.column_stride = ptrdiff_t(count * sizeof views[0]);
      } else {
        std::vector<int32_t>& block = codes.emplace_back(count * source.width);
        for (size_t k = 0; k < block.size(); ++k)
          block[k] = encode(i, k % source.width, text_at(k));
        source.first.data = reinterpret_cast<const char*>(block.data());
      }
    }
    interpreter_.run(sources.data(), 0, count, targets);
  }

  std::vector<size_t> read_inputs_;
  Interpreter interpreter_;
};

const Family family([](OperatorTable& table) {
  constexpr OrtcyArgument any{ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED,
                              ORTCY_VARIADIC | ORTCY_MIXED_TYPES};
  table.add<RowProgram>(kOrtcyDomain, "RowProgram", {any}, {any});
});

}  // namespace
}  // namespace ortcy::rows
