#include "cuda/plan.hpp"

#include <algorithm>

namespace ortcy::cuda {
namespace {

// What tensor cores need of addresses and strides, in bytes.
constexpr uint32_t kVector = 16;
// What float8 needs of K and N, in elements, whatever the result's type.
constexpr int64_t kFloat8Multiple = 16;

bool is_aligned(const void* data) { return alignment_of(data) >= kVector; }

// m', from a matrix whose rows are contiguous.
Layout along_rows(const Matrix& m) {
  return {m.data, m.type, m.columns, m.rows, std::max(m.row_stride, m.columns), false};
}

// m', from a matrix whose columns are contiguous.
Layout along_columns(const Matrix& m) {
  return {m.data, m.type, m.rows, m.columns, std::max(m.column_stride, m.rows), true};
}

// A vector can be read either way. Choose the inner dimension to be contiguous, as float8 needs.
Layout layout_of_a(const Matrix& a) {
  return has_contiguous_rows(a) ? along_rows(a) : along_columns(a);
}
Layout layout_of_b(const Matrix& b) {
  return has_contiguous_rows(transposed(b)) ? along_columns(b) : along_rows(b);
}

// cuBLASLt has each reduced precision for one type only.
ComputeType compute_type_for(const GemmJob& job, Type output) {
  const ComputeType wanted = job.attributes.compute_type;
  const Type needed = wanted == ComputeType::Half ? Type::Half : Type::Float;
  return job.a.type == needed && output == needed ? wanted : ComputeType::Float;
}

Matmul product_into(const GemmJob& job, const Matrix& result) {
  Matmul matmul{};
  matmul.first = layout_of_b(job.b);
  matmul.second = layout_of_a(job.a);
  matmul.c = matmul.d = along_rows(result);
  matmul.alpha = 1;
  matmul.compute_type = compute_type_for(job, result.type);
  matmul.fast_accumulation = job.attributes.fast_accumulation && job.a.type == Type::Float8;
  matmul.sm_count = static_cast<int32_t>(job.attributes.sm_count);
  return matmul;
}

bool add_c(const GemmJob& job, Matmul& matmul) {
  const Matrix& c = job.c;
  const bool float8 = job.a.type == Type::Float8;
  const bool one_row = c.row_stride == 0 && c.column_stride == 1 && is_aligned(c.data);
  // With float8 factors and a float result, the bias would have to be bfloat16.
  if (one_row && job.attributes.beta == 1 && !job.scale_y.data &&
      !(float8 && c.type == Type::Float)) {
    matmul.bias = c.data;
    return true;
  }
  matmul.beta = job.attributes.beta;
  matmul.c = along_rows(c);
  if (has_contiguous_rows(c)) return true;
  matmul.c.leading = 0;  // cuBLASLt then reads one column again and again
  return one_row;
}

bool fits_cublas(const Scale& scale) { return scale.type == Type::Float && is_aligned(scale.data); }

// What keeps a matrix from tensor cores, or nothing.
std::string misalignment(const Layout& layout, const char* name, const char* extent) {
  std::ostringstream text;
  if (layout.rows % kFloat8Multiple)
    text << extent << " to be a multiple of " << kFloat8Multiple << ", but it is " << layout.rows
         << "; pad it with zeros";
  else if (layout.leading * size_of(layout.type) % kVector || !is_aligned(layout.data))
    text << "the address and the stride of " << name << " to be multiples of " << kVector
         << " bytes; pass a contiguous copy";
  return text.str();
}

}  // namespace

bool plan_fused(const GemmJob& job, Matmul& matmul) {
  const Attributes& attributes = job.attributes;
  if (job.a.columns == 0) return false;
  // scaleY passes through no activation: it may be negative.
  if (job.scale_y.data && attributes.activation != Activation::None) return false;
  matmul = product_into(job, job.y);
  matmul.alpha = attributes.alpha;
  matmul.rectifies_after = attributes.activation == Activation::Relu;
  matmul.activation = matmul.rectifies_after ? Activation::None : attributes.activation;
  if (job.c.data && !add_c(job, matmul)) return false;

  if (job.a.type == Type::Float8 && !job.scale_y.data && fits_cublas(job.scale_a) &&
      fits_cublas(job.scale_b)) {
    matmul.scale_first = job.scale_b.data;
    matmul.scale_second = job.scale_a.data;
  } else {
    matmul.folds_scales = job.scale_a.data || job.scale_b.data || job.scale_y.data;
  }
  // Computing in half would round alpha and beta to half as well.
  const bool exact = matmul.alpha == 1 && (matmul.beta == 0 || matmul.beta == 1);
  if (matmul.compute_type == ComputeType::Half && (matmul.folds_scales || !exact))
    matmul.compute_type = ComputeType::Float;
  return true;
}

GemmJob plan_rectifying(const GemmJob& job) {
  GemmJob rest{};
  rest.c = rest.y = job.y;
  rest.attributes.beta = 1;
  rest.attributes.activation = Activation::Relu;
  return rest;
}

Matmul plan_product(const GemmJob& job) {
  const Matrix& y = job.y;
  const bool in_y = y.type == Type::Float && y.data != job.c.data;
  return product_into(job, in_y ? y : packed(nullptr, Type::Float, y.rows, y.columns));
}

std::string explain_refusal(const GemmJob& job, int compute_capability) {
  const std::string gpu = "compute capability " + std::to_string(compute_capability / 10) + "." +
                          std::to_string(compute_capability % 10);
  if (job.a.type == Type::Float8) {
    if (compute_capability < 89)
      return "float8 needs a GPU of compute capability 8.9 or later, and this one has " + gpu;
    const Matmul matmul = plan_product(job);
    if (!matmul.first.transposed || matmul.second.transposed)
      return "for float8, cuBLASLt needs both factors contiguous along the inner dimension: store "
             "A as [M, K] with transA=0, and B as [N, K] with transB=1";
    for (const std::string& need :
         {misalignment(matmul.second, "A", "the inner dimension K"),
          misalignment(matmul.first, "B", "the inner dimension K"),
          misalignment(matmul.d, "the result", "the result's number of columns N")})
      if (!need.empty()) return "for float8, cuBLASLt needs " + need;
  }
  return "cuBLASLt has no algorithm for these types and sizes on a GPU of " + gpu +
         "; CUBLASLT_LOG_LEVEL=5 prints its reason";
}

}  // namespace ortcy::cuda
