#include "runtime.hpp"

#include <algorithm>

using namespace ortcy;
using fuzz::Field;
using fuzz::Role;

struct OrtStatus {
  std::string message;
};

struct OrtTensorTypeAndShapeInfo {
  const OrtValue& value;
};

struct OrtTypeInfo {
  OrtValue value;
  OrtTensorTypeAndShapeInfo tensor{value};
};

OrtValue::OrtValue(ElementType type, Shape extents, char filling)
    : type(type), shape(std::move(extents)) {
  for (const int64_t extent : shape) count *= size_t(extent);
  if (type == element_type<std::string>)
    strings.resize(count);
  else
    bytes.resize(count * fuzz::element_size(type), filling);
}

OrtValue::OrtValue(const Field& field) : OrtValue(field.type, field.shape(), 0) {
  if (type == element_type<std::string>)
    std::copy_n(field.strings().begin(), count, strings.begin());
  else
    field.bytes.copy(bytes.data(), bytes.size());
}

namespace ortcy::fuzz {
namespace {

// A larger output fails as it would in a process that is short of memory.
constexpr double kMaxOutputElements = 1 << 20;

OrtStatus* failure() { return new OrtStatus{"refused by the harness"}; }

template <class T, class Value>
OrtStatus* give(T* out, Value value) {
  *out = value;
  return nullptr;
}

const Field* attribute(const OrtKernelInfo* info, const char* name) {
  for (const Field& field : info->node.fields)
    if (field.role != Role::Input && field.name == name) return &field;
  return nullptr;
}

template <class T>
OrtStatus* get_scalar(const OrtKernelInfo* info, const char* name, T* out) {
  const Field* field = attribute(info, name);
  if (!field || field->role != Role::Scalar || field->type != element_type<T> || !field->count())
    return failure();
  field->bytes.copy(reinterpret_cast<char*>(out), sizeof(T));
  return nullptr;
}

// Like onnxruntime, reads an attribute of another type as an empty list.
template <class T>
OrtStatus* get_list(const OrtKernelInfo* info, const char* name, T* out, size_t* size) {
  const Field* field = attribute(info, name);
  if (!field) return failure();
  *size = field->role == Role::List && field->type == element_type<T> ? field->count() : 0;
  if (out) field->bytes.copy(reinterpret_cast<char*>(out), *size * sizeof(T));
  return nullptr;
}

OrtStatus* give_text(const std::string& text, char* out, size_t* size) {
  if (out) std::copy_n(text.c_str(), text.size() + 1, out);
  return give(size, text.size() + 1);
}

void add_attributes(OrtApi& api) {
  api.KernelInfo_GetNodeName = [](auto, auto out, auto size) { return give_text("", out, size); };
  api.KernelInfoGetAttribute_float = get_scalar<float>;
  api.KernelInfoGetAttribute_int64 = get_scalar<int64_t>;
  api.KernelInfoGetAttributeArray_float = get_list<float>;
  api.KernelInfoGetAttributeArray_int64 = get_list<int64_t>;
  api.KernelInfoGetAttribute_string = [](auto info, auto name, auto out, auto size) {
    const Field* field = attribute(info, name);
    return field && field->role == Role::Text ? give_text(field->bytes, out, size) : failure();
  };
  api.GetAllocatorWithDefaultOptions = [](auto out) { return give(out, nullptr); };
  api.KernelInfoGetAttribute_tensor = [](auto info, auto name, auto, auto out) {
    const Field* field = attribute(info, name);
    return field && field->role == Role::Tensor ? give(out, new OrtValue(*field)) : failure();
  };
}

void add_declarations(OrtApi& api) {
  api.KernelInfo_GetInputCount = [](auto info, auto out) {
    const auto is_input = [](const Field& field) { return field.role == Role::Input; };
    return give(out, std::count_if(info->node.fields.begin(), info->node.fields.end(), is_input));
  };
  api.KernelInfo_GetOutputCount = [](auto info, auto out) {
    return give(out, info->output_types.size());
  };
  api.KernelInfo_GetOutputTypeInfo = [](auto info, auto i, auto out) {
    return give(out, new OrtTypeInfo{OrtValue(info->output_types[i], {0}, 0)});
  };
  api.CastTypeInfoToTensorInfo = [](auto type, auto out) { return give(out, &type->tensor); };
  api.ReleaseTypeInfo = [](auto type) { delete type; };
}

void add_tensors(OrtApi& api) {
  api.ReleaseValue = [](auto value) { delete value; };
  api.GetTensorTypeAndShape = [](auto value, auto out) {
    return give(out, new OrtTensorTypeAndShapeInfo{*value});
  };
  api.ReleaseTensorTypeAndShapeInfo = [](auto info) { delete info; };
  api.GetTensorElementType = [](auto info, auto out) { return give(out, info->value.type); };
  api.GetDimensionsCount = [](auto info, auto out) { return give(out, info->value.shape.size()); };
  api.GetDimensions = [](auto info, auto out, auto rank) -> OrtStatus* {
    std::copy_n(info->value.shape.begin(), rank, out);
    return nullptr;
  };
  api.GetTensorMutableData = [](auto value, auto out) { return give(out, value->bytes.data()); };
}

void add_strings(OrtApi& api) {
  api.GetStringTensorDataLength = [](auto value, auto out) {
    size_t size = 0;
    for (const std::string& text : value->strings) size += text.size();
    return give(out, size);
  };
  api.GetStringTensorContent = [](auto value, auto out, auto, auto offsets, auto) -> OrtStatus* {
    size_t at = 0;
    for (const std::string& text : value->strings) {
      *offsets++ = at;
      at += text.copy(static_cast<char*>(out) + at, text.size());
    }
    return nullptr;
  };
  api.GetStringTensorElementLength = [](auto value, auto index, auto out) {
    return index < value->strings.size() ? give(out, value->strings[index].size()) : failure();
  };
  api.GetStringTensorElement = [](auto value, auto size, auto index, auto out) -> OrtStatus* {
    value->strings[index].copy(static_cast<char*>(out), size);
    return nullptr;
  };
  api.GetResizedStringTensorElementBuffer = [](auto value, auto index, auto size, auto out) {
    value->strings[index].resize(size);
    return give(out, value->strings[index].data());
  };
}

void add_context(OrtApi& api) {
  api.KernelContext_GetInputCount = [](auto run, auto out) {
    return give(out, run->inputs.size());
  };
  api.KernelContext_GetOutputCount = [](auto run, auto out) {
    return give(out, run->output_types.size());
  };
  api.KernelContext_GetInput = [](auto run, auto i, auto out) {
    return give(out, &run->inputs[i]);
  };
  api.KernelContext_GetOutput = [](auto run, auto i, auto extents, auto rank, auto out) {
    const Shape shape(extents, extents + rank);
    double count = 1;
    for (const int64_t extent : shape) count *= double(uint64_t(extent));
    if (count > kMaxOutputElements) return failure();
    return give(out, &run->outputs.emplace_back(run->output_types[i], shape, run->filling));
  };
}

}  // namespace

const OrtcyRuntime& runtime() {
  static const OrtApi api = [] {
    OrtApi api{};
    api.CreateStatus = [](auto, auto message) { return new OrtStatus{message}; };
    api.GetErrorMessage = [](auto status) { return status->message.c_str(); };
    api.ReleaseStatus = [](auto status) { delete status; };
    add_attributes(api);
    add_declarations(api);
    add_tensors(api);
    add_strings(api);
    add_context(api);
    return api;
  }();
  static const OrtcyRuntime runtime{&api, nullptr};
  return runtime;
}

std::vector<ElementType> output_types(const OrtcyOpSpec& spec, const Node& node) {
  std::vector<ElementType> types;
  for (size_t i = 0; i < spec.output_count; ++i) types.push_back(spec.outputs[i].type);
  if (types.empty() || types[0] != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED) return types;
  types.clear();
  const OrtKernelInfo info{node, types};
  if (const Field* field = attribute(&info, "output_types"))
    for (const char type : field->bytes) types.push_back(ElementType(type & 15));
  return types;
}

bool succeeded(OrtStatus* status) {
  delete status;
  return !status;
}

}  // namespace ortcy::fuzz
