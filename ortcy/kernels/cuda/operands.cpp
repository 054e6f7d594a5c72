#include "cuda/operands.hpp"

#include <algorithm>
#include <limits>

#include "gemm/problem.hpp"

namespace ortcy::cuda {
namespace {

const char* name_of(Type type) { return type_name(static_cast<ElementType>(type)); }

// An array of rank 2 or less, with leading axes of one element added.
Matrix as_matrix(const Array& array) {
  const size_t rank = array.shape.size();
  const int64_t rows = rank == 2 ? array.shape[0] : 1, columns = rank ? array.shape.back() : 1;
  const bool packed = array.strides.empty();
  const int64_t row_stride = rows <= 1 ? 0 : packed ? columns : array.strides[0];
  const int64_t column_stride = columns <= 1 ? 0 : packed ? 1 : array.strides.back();
  return {array.data, array.type, rows, columns, row_stride, column_stride};
}

void check_size(const Matrix& m, const char* name) {
  constexpr int64_t kLimit = std::numeric_limits<int32_t>::max();
  if (std::max({m.rows, m.columns, m.row_stride, m.column_stride}) > kLimit)
    fail(name, " has a dimension or a stride above ", kLimit, ", the limit of cuBLASLt");
}

Matrix factor(const Array& array, bool transpose, const char* name) {
  const Matrix m = as_matrix(array);
  if (!is_empty(m) && !has_contiguous_rows(m) && !has_contiguous_rows(transposed(m)))
    fail(name, " has strides ", to_string(array.strides),
         " (in elements), but its rows or its columns must be contiguous; pass a contiguous copy");
  check_size(m, name);
  return transpose ? transposed(m) : m;
}

Scale scale(const Array& array, const char* name) {
  if (!array.present) return {nullptr, Type::Float};
  gemm::check_scale(array.shape, name);
  if (array.type != Type::Float && array.type != Type::Half && array.type != Type::BFloat16)
    fail(name, " is ", name_of(array.type), ", but it must be float, float16 or bfloat16");
  return {array.data, array.type};
}

void check_types(const Operands& operands, Type output) {
  const Type input = operands.a.type;
  if (operands.b.type != input)
    fail("A is ", name_of(input), " and B is ", name_of(operands.b.type), "; cast one of them");
  if (output == Type::Float8) fail("the result cannot be float8e4m3fn: use float or a 16-bit type");
  if (input != Type::Float8 && output != input && output != Type::Float)
    fail("a product of ", name_of(input), " cannot give ", name_of(output),
         ": the result is float or has the type of A");
  if (operands.c.present && operands.c.type != output)
    fail("C is ", name_of(operands.c.type), ", but it must have the result's type, ",
         name_of(output));
}

// The bytes from a matrix's lowest element to its highest.
std::pair<uintptr_t, uintptr_t> span_of(const Matrix& m) {
  int64_t low = 0, high = 1;
  for (const int64_t reach : {(m.rows - 1) * m.row_stride, (m.columns - 1) * m.column_stride})
    (reach < 0 ? low : high) += reach;
  const auto address = reinterpret_cast<uintptr_t>(m.data);
  return {address + low * size_of(m.type), address + high * size_of(m.type)};
}

void check_apart(const Matrix& y, const Matrix& input, const char* name) {
  if (!input.data || is_empty(input)) return;
  const auto [y_begin, y_end] = span_of(y);
  const auto [begin, end] = span_of(input);
  if (y_begin < end && begin < y_end)
    fail("out overlaps ", name, " in memory; it may be C itself, or else a separate array");
}

}  // namespace

GemmJob make_job(const Operands& operands, const Attributes& attributes, Type output) {
  check_types(operands, output);
  if (attributes.sm_count < 0 || attributes.sm_count > std::numeric_limits<int32_t>::max())
    fail("smCount is ", attributes.sm_count, ", but it must be 0 or a number of multiprocessors");
  const gemm::Sizes sizes(attributes, operands.a.shape, operands.b.shape);

  GemmJob job{};
  job.attributes = attributes;
  job.a = factor(operands.a, attributes.transpose_a, "A");
  job.b = factor(operands.b, attributes.transpose_b, "B");
  job.y = packed(nullptr, output, job.a.rows, job.b.columns);
  job.c = job.y;
  if (operands.c.present && attributes.beta != 0) {
    sizes.bias_strides(operands.c.shape);  // refuses a shape that does not broadcast
    job.c = as_matrix(operands.c);
    job.c.rows = job.y.rows;
    job.c.columns = job.y.columns;
  } else {
    job.attributes.beta = 0;
  }
  job.scale_a = scale(operands.scale_a, "scaleA");
  job.scale_b = scale(operands.scale_b, "scaleB");
  job.scale_y = scale(operands.scale_y, "scaleY");
  return job;
}

void set_output(GemmJob& job, const Array& out) {
  const Shape shape{job.y.rows, job.y.columns};
  if (out.shape != shape)
    fail("out has shape ", to_string(out.shape), ", but the result has ", to_string(shape));
  const Matrix& y = job.y = as_matrix(out);
  if (is_empty(y)) return;
  if (!has_contiguous_rows(y))
    fail("out has strides ", to_string(out.strides), " (in elements), but its rows must be ",
         "contiguous");
  check_size(y, "out");
  check_apart(y, job.a, "A");
  check_apart(y, job.b, "B");
  const Matrix& c = job.c;
  if (c.data != y.data || c.row_stride != y.row_stride || c.column_stride != y.column_stride)
    check_apart(y, c, "C");
  for (const Scale& factor : {job.scale_a, job.scale_b, job.scale_y})
    check_apart(y, packed(const_cast<void*>(factor.data), factor.type, 1, 1), "a scale");
}

}  // namespace ortcy::cuda
