// The element-wise functions. A new one needs an entry here and one in ortcy/_ir/ops.py.
#pragma once

#include <cstddef>
#include <cstdint>

// An entry has the name, the number of operands, whether integers have it, its form, and its body.
// The order is the stored number, so a new entry goes last.
//
// The body is compiled for each instruction set, and for each T of float, double and int64_t. Its
// operands `a`, `b` and `c` and its result are of the type V: Vector<T> of common/vector_math.inl
// in the form Vectors, and T in the form Scalars. Arithmetic in `Wrapping` lets integers overflow.
// Max and Min keep `a` unless `b` beats it, so NaN stays in `a`.
// clang-format off
#define ORTCY_ROW_FUNCTIONS(X)                                                       \
  X(Add,         2, true,  Vectors, return V(Wrapping(a) + Wrapping(b)))             \
  X(Mul,         2, true,  Vectors, return V(Wrapping(a) * Wrapping(b)))             \
  X(Max,         2, true,  Vectors, return a < b ? b : a)                            \
  X(Min,         2, true,  Vectors, return b < a ? b : a)                            \
  X(Sub,         2, true,  Vectors, return V(Wrapping(a) - Wrapping(b)))             \
  X(Less,        2, true,  Vectors, return a < b ? splat(T(1)) : V{})                \
  X(LessOrEqual, 2, true,  Vectors, return a <= b ? splat(T(1)) : V{})               \
  X(Equal,       2, true,  Vectors, return a == b ? splat(T(1)) : V{})               \
  X(Where,       3, true,  Vectors, return a != 0 ? b : c)                           \
  X(Div,         2, false, Vectors, return a / b)                                    \
  X(Pow,         2, false, Scalars, return T(std::pow(double(a), double(b))))        \
  X(Neg,         1, false, Vectors, return -a)                                       \
  X(Abs,         1, false, Vectors, return magnitude<T>(a))                          \
  X(Sqrt,        1, false, Scalars, return std::sqrt(a))                             \
  X(Exp,         1, false, Vectors, return exponential<T>(a))                        \
  X(Log,         1, false, Vectors, return logarithm<T>(a))                          \
  X(Tanh,        1, false, Vectors, return hyperbolic_tangent<T>(a))                 \
  X(Sigmoid,     1, false, Vectors, return logistic<T>(a))                           \
  X(Floor,       1, false, Vectors, const V n = nearest_whole<T>(a);                 \
                                    return n > a ? n - 1 : n)                        \
  X(Sin,         1, false, Scalars, return T(std::sin(double(a))))                   \
  X(Cos,         1, false, Scalars, return T(std::cos(double(a))))                   \
  X(Round,       1, false, Vectors, return nearest_whole<T>(a))                      \
  X(Expit,       1, false, Vectors, return 1 / (1 + exponential<T>(-a)))               \
  X(Erf,         1, false, Vectors, return error_function<T>(a))
// clang-format on

namespace ortcy::rows {

#define ORTCY_NAME(name, ...) name,
enum class Function : int32_t { ORTCY_ROW_FUNCTIONS(ORTCY_NAME) kCount };
#undef ORTCY_NAME

constexpr size_t arity_of(Function function) {
#define ORTCY_ARITY(name, arity, ...) arity,
  constexpr size_t arities[] = {ORTCY_ROW_FUNCTIONS(ORTCY_ARITY)};
#undef ORTCY_ARITY
  return arities[size_t(function)];
}

constexpr bool takes_integers(Function function) {
#define ORTCY_INTEGERS(name, arity, integers, ...) integers,
  constexpr bool answers[] = {ORTCY_ROW_FUNCTIONS(ORTCY_INTEGERS)};
#undef ORTCY_INTEGERS
  return answers[size_t(function)];
}

}  // namespace ortcy::rows
