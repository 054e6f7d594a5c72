// CustomGemm on the CPU: widen to float, multiply with onnxruntime's own Gemm, apply the epilogue.
#include <tuple>

#include "bundle.hpp"
#include "common/chunks.hpp"
#include "gemm/epilogue.hpp"
#include "gemm/problem.hpp"

namespace ortcy::gemm {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// onnxruntime's kernel for alpha * op(A) @ op(B), which runs on the session's threads.
class Product {
 public:
  Product(const KernelInfo& info, const Attributes& attributes)
      : info_(nullptr, info.api().ReleaseKernelInfo), op_(nullptr, info.api().ReleaseOp) {
    const OrtApi& api = info.api();
    const auto attribute = [&](const char* name, auto value, OrtOpAttrType type) {
      OrtOpAttr* made = nullptr;
      check(api, api.CreateOpAttr(name, &value, 1, type, &made));
      return Owned<OrtOpAttr>(made, api.ReleaseOpAttr);
    };
    const auto a = attribute("transA", int64_t{attributes.transpose_a}, ORT_OP_ATTR_INT);
    const auto b = attribute("transB", int64_t{attributes.transpose_b}, ORT_OP_ATTR_INT);
    const auto alpha = attribute("alpha", attributes.alpha, ORT_OP_ATTR_FLOAT);
    const auto beta = attribute("beta", 0.f, ORT_OP_ATTR_FLOAT);
    const OrtOpAttr* all[] = {a.get(), b.get(), alpha.get(), beta.get()};

    OrtKernelInfo* copy = nullptr;
    check(api, api.CopyKernelInfo(info.handle(), &copy));
    info_.reset(copy);
    const char* constraint = "T";
    OrtOp* op = nullptr;
    check(api, api.CreateOp(copy, "Gemm", "", 13, &constraint, &element_type<float>, 1, all, 4, 2,
                            1, &op));
    op_.reset(op);
  }

  void run(const Context& context, const Tensor& a, const Tensor& b, const Tensor& y) const {
    const OrtValue* inputs[] = {a.handle(), b.handle()};
    OrtValue* output = const_cast<OrtValue*>(y.handle());
    check(context.api(),
          context.api().InvokeOp(context.handle(), op_.get(), inputs, 2, &output, 1));
  }

 private:
  Owned<OrtKernelInfo> info_;  // outlives the kernel that was made from it
  Owned<OrtOp> op_;
};

Tensor allocate(const OrtApi& api, OrtAllocator* allocator, const Shape& shape) {
  OrtValue* value = nullptr;
  check(api, api.CreateTensorAsOrtValue(allocator, shape.data(), shape.size(), element_type<float>,
                                        &value));
  return Tensor::adopt(api, value);
}

float* writable(const Tensor& tensor) { return const_cast<float*>(tensor.data<float>()); }

template <FloatType kInput, FloatType kOutput>
class CustomGemm {
 public:
  explicit CustomGemm(const KernelInfo& info)
      : isa_(selected_isa()),
        attributes_(read_attributes(info)),
        product_(info, attributes_),
        memory_(nullptr, info.api().ReleaseMemoryInfo) {
    const OrtApi& api = info.api();
    OrtMemoryInfo* memory = nullptr;
    check(api, api.CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    memory_.reset(memory);
    for (const Input input : {kA, kB}) {
      int constant = 0;
      const OrtValue* value = nullptr;
      OrtAllocator* heap = nullptr;
      check(api, api.GetAllocatorWithDefaultOptions(&heap));
      check(api, api.KernelInfoGetConstantInput_tensor(info.handle(), input, &constant, &value));
      if (constant && kInput != FloatType::Float)
        widened_constants_[input] = as_float(api, CallingThread(), heap, Tensor(api, value));
    }
  }

  void compute(const Context& context) const {
    const OrtApi& api = context.api();
    const Tensor operands[] = {context.input(kA), context.input(kB)};
    const Sizes sizes(attributes_, operands[kA].shape(), operands[kB].shape());
    Epilogue epilogue{scale(context, kScaleA, "scaleA") * scale(context, kScaleB, "scaleB"),
                      attributes_.beta,
                      scale(context, kScaleY, "scaleY"),
                      attributes_.activation,
                      nullptr,
                      0,
                      0};

    // The session's arena, whose pages are mapped already, outlives the tensors taken from it.
    const Owned<OrtAllocator> arena = scratch_allocator(context);
    const auto widened = [&](const Tensor& tensor) {
      return as_float(api, context, arena.get(), tensor);
    };
    const auto operand = [&](Input input) {
      return widened_constants_[input] ? widened_constants_[input] : widened(operands[input]);
    };
    Tensor c = attributes_.beta != 0 ? context.input(kC) : Tensor();
    if (c) {
      std::tie(epilogue.c_row_stride, epilogue.c_column_stride) = sizes.bias_strides(c.shape());
      c = widened(c);
      epilogue.c = c.data<float>();
    }

    const Tensor y(api, context.output_value(0, sizes.shape()));
    if (y.size() == 0) return;
    const Tensor product = kOutput == FloatType::Float ? y : allocate(api, arena.get(), y.shape());
    if (sizes.depth == 0)
      std::fill_n(writable(product), product.size(), 0.f);
    else
      multiply(context, sizes, operand(kA), operand(kB), product);
    finish(context, epilogue, sizes, writable(product), const_cast<void*>(y.bytes()));
  }

 private:
  static float scale(const Context& context, Input input, const char* name) {
    const Tensor tensor = context.input(input);
    check_scale(tensor.shape(), name);
    return tensor ? *tensor.data<float>() : 1;
  }

  Owned<OrtAllocator> scratch_allocator(const Context& context) const {
    const OrtApi& api = context.api();
    OrtAllocator* allocator = nullptr;
    if (kInput != FloatType::Float)
      check(api, api.KernelContext_GetAllocator(context.handle(), memory_.get(), &allocator));
    return {allocator, api.ReleaseAllocator};
  }

  template <class Pool>
  Tensor as_float(const OrtApi& api, const Pool& pool, OrtAllocator* allocator,
                  const Tensor& tensor) const {
    const auto type = static_cast<FloatType>(tensor.type());
    if (type == FloatType::Float) return tensor;
    const Tensor wide = allocate(api, allocator, tensor.shape());
    const char* source = static_cast<const char*>(tensor.bytes());
    float* target = writable(wide);
    for_chunks(pool, tensor.size(), kChunk, [&](size_t begin, size_t count) {
      widen(isa_, type, source + begin * size_of(type), target + begin, count);
    });
    return wide;
  }

  // onnxruntime's kernel cannot be stopped, so under a watch a large product is taken in panels of
  // rows. They grow until one takes about a wave, since the kernel packs B again for each.
  void multiply(const Context& context, const Sizes& sizes, const Tensor& a, const Tensor& b,
                const Tensor& y) const {
    constexpr size_t kFirstPanelProducts = size_t{1} << 30, kFewestRows = 128;
    size_t panel = std::max(kFirstPanelProducts / (sizes.columns * sizes.depth), kFewestRows);
    if (!current_watch || sizes.rows <= 2 * panel) return product_.run(context, a, b, y);
    std::vector<float> columns_of_a;
    for (size_t row = 0, rows = 0; row < sizes.rows; row += rows) {
      check_in();
      const int64_t start = nanoseconds();
      rows = sizes.rows - row < panel + kFewestRows ? sizes.rows - row : panel;
      Tensor part;
      if (attributes_.transpose_a) {
        columns_of_a.resize(sizes.depth * rows);
        const float* source = a.data<float>() + row;
        for (size_t k = 0; k < sizes.depth; ++k)
          std::copy_n(source + k * sizes.rows, rows, &columns_of_a[k * rows]);
        part = view(context.api(), columns_of_a.data(), sizes.depth, rows);
      } else {
        part = view(context.api(), writable(a) + row * sizes.depth, rows, sizes.depth);
      }
      product_.run(context, part, b,
                   view(context.api(), writable(y) + row * sizes.columns, rows, sizes.columns));
      if (nanoseconds() - start < kWaveNanoseconds / 2) panel *= 2;
    }
  }

  Tensor view(const OrtApi& api, float* values, size_t rows, size_t columns) const {
    const int64_t shape[] = {int64_t(rows), int64_t(columns)};
    OrtValue* value = nullptr;
    check(api,
          api.CreateTensorWithDataAsOrtValue(memory_.get(), values, rows * columns * sizeof(float),
                                             shape, 2, element_type<float>, &value));
    return Tensor::adopt(api, value);
  }

  void finish(const Context& context, const Epilogue& epilogue, const Sizes& sizes, float* product,
              void* y) const {
    if (kOutput == FloatType::Float && epilogue.changes_nothing()) return;
    for_chunks(context, sizes.rows, kChunk / sizes.columns + 1, [&](size_t row, size_t rows) {
      apply(isa_, epilogue, product, sizes.columns, row, rows);
      if (kOutput == FloatType::Float) return;
      const size_t begin = row * sizes.columns;
      narrow(isa_, kOutput, product + begin, static_cast<char*>(y) + begin * size_of(kOutput),
             rows * sizes.columns, false);
    });
  }

  Isa isa_;
  Attributes attributes_;
  Product product_;
  Owned<OrtMemoryInfo> memory_;
  Tensor widened_constants_[2];  // weights are widened once
};

template <FloatType kInput, FloatType kOutput>
void add(OperatorTable& table, const char* name) {
  const auto input = static_cast<ElementType>(kInput), output = static_cast<ElementType>(kOutput);
  table.add<CustomGemm<kInput, kOutput>>(kTutorialDomain, name,
                                         {{input, 0},
                                          {input, 0},
                                          {output, ORTCY_OPTIONAL},
                                          optional<float>,
                                          optional<float>,
                                          optional<float>},
                                         {{output, 0}});
}

const Family family([](OperatorTable& table) {
  add<FloatType::Float, FloatType::Float>(table, "CustomGemmFloat");
  add<FloatType::Float16, FloatType::Float16>(table, "CustomGemmFloat16");
  add<FloatType::E4M3FN, FloatType::Float>(table, "CustomGemmFloat8E4M3FN");
});

}  // namespace
}  // namespace ortcy::gemm
