// A row program: a straight list of instructions, each of which defines new columns from earlier
// ones. docs/formats.md describes the stored form, which `decode` reads and checks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "trees/program_forest.hpp"

namespace ortcy::rows {

// What a column holds for each row. A code is an int32 that numbers a category.
enum class Kind : int32_t { Float, Double, Integer, Code };

enum class Opcode : int32_t {
  Load,
  Store,
  Constant,
  Cast,
  Map,
  Reduce,
  Best,
  Order,
  Encode,
  Lookup,
  Take,
  Product,
  Forest,
  Require,
  Sum,
  Nearest,
  Couple,
  Search,
  Hash,
  kCount
};

// What makes Require refuse a row. A larger variant looks for NotFinite in a whole input.
enum class Fault : int32_t { NotZero, Zero, NotFinite, kCount };

// Name, number of operands, and whether integers have it. The order is the stored number.
#define ORTCY_ROW_FUNCTIONS(X) \
  X(Add, 2, true)              \
  X(Mul, 2, true)              \
  X(Max, 2, true)              \
  X(Min, 2, true)              \
  X(Sub, 2, true)              \
  X(Less, 2, true)             \
  X(LessOrEqual, 2, true)      \
  X(Equal, 2, true)            \
  X(Where, 3, true)            \
  X(Div, 2, false)             \
  X(Pow, 2, false)             \
  X(Neg, 1, false)             \
  X(Abs, 1, false)             \
  X(Sqrt, 1, false)            \
  X(Exp, 1, false)             \
  X(Log, 1, false)             \
  X(Tanh, 1, false)            \
  X(Sigmoid, 1, false)         \
  X(Floor, 1, false)           \
  X(Sin, 1, false)             \
  X(Cos, 1, false)

#define ORTCY_NAME(name, arity, integers) name,
enum class Function : int32_t { ORTCY_ROW_FUNCTIONS(ORTCY_NAME) kCount };
#undef ORTCY_NAME

constexpr size_t arity_of(Function function) {
#define ORTCY_ARITY(name, arity, integers) arity,
  constexpr size_t arities[] = {ORTCY_ROW_FUNCTIONS(ORTCY_ARITY)};
#undef ORTCY_ARITY
  return arities[size_t(function)];
}

constexpr bool takes_integers(Function function) {
#define ORTCY_INTEGERS(name, arity, integers) integers,
  constexpr bool answers[] = {ORTCY_ROW_FUNCTIONS(ORTCY_INTEGERS)};
#undef ORTCY_INTEGERS
  return answers[size_t(function)];
}

constexpr size_t size_of(Kind kind) { return kind == Kind::Float || kind == Kind::Code ? 4 : 8; }

template <class T>
constexpr Kind kKind = std::is_same_v<T, float>     ? Kind::Float
                       : std::is_same_v<T, double>  ? Kind::Double
                       : std::is_same_v<T, int64_t> ? Kind::Integer
                                                    : Kind::Code;

// Calls `visit` with a zero of the type that a column of `kind` holds.
template <class Visitor>
void visit_kind(Kind kind, Visitor visit) {
  switch (kind) {
    case Kind::Float: return visit(float());
    case Kind::Double: return visit(double());
    case Kind::Integer: return visit(int64_t());
    case Kind::Code: return visit(int32_t());
  }
}

inline constexpr size_t kMaxColumns = size_t(1) << 24;  // of a program, and of each input
inline constexpr size_t kMaxOrdered = 1024;             // ranking takes quadratic time
inline constexpr size_t kMaxOutputRank = 8;
inline constexpr size_t kMaxCoupled = 256;  // classes
// Loops read and write whole vectors, so every buffer has this many bytes to spare.
inline constexpr size_t kPadding = 64;

using ColumnId = uint32_t;

using Numbers = std::variant<std::vector<float>, std::vector<double>, std::vector<int64_t>,
                             std::vector<int32_t>>;

// Of a row x and a sample s, with a parameter c: the sum of (x - s)^2, of |x - s|, its largest
// term, the sum of x * s, of |x - s|^c, and exp(-c * the first).
enum class Measure : int32_t { Squares, Magnitudes, Largest, Product, Powers, Gaussian };

// What Sum and Nearest compute for each row and sample. Register 0 is the measure, and operation i
// writes register i + 1. The instruction's numbers are the samples, c, the literals, and for Sum
// each result's weights followed by its bias.
struct Formula {
  enum class Source : int32_t { Register, Literal, BySample, ByRow };
  struct Argument {
    Source source;
    size_t index;  // a register, a place among the literals, or one among the operands
  };
  struct Operation {
    Function function;
    Argument arguments[3];
  };
  static constexpr size_t kMaxOperations = 256;

  Measure measure;
  size_t features, sample_count, literal_count;
  std::vector<Operation> operations;
  std::vector<size_t> registers;  // Sum: that of each result
};

struct Instruction {
  Opcode opcode;
  Kind kind;       // that it computes in
  size_t variant;  // a function, an input's or output's index, or a direction
  ColumnId first;  // of the `width` columns that it defines
  size_t width;
  std::vector<ColumnId> operands;

  std::vector<uint32_t> places{};    // Load: the columns of the input
  unsigned literals = 0;             // Map: a bit for each operand that is in `numbers`
  Numbers numbers{};                 // of `kind`
  std::vector<size_t> key_counts{};  // Load of text, Encode and Search: for each column
  std::vector<std::string> texts{};
  Formula formula{};
  // Require: its first operands are tested. Any others are suspects, which only a refusal needs.
  size_t tested = 0;
  std::vector<int64_t> blamed{};  // the user's column for each suspect, or else for each tested one
  bool is_for_blame = false;      // only suspects need its results

  // Moves the numbers out, followed by kPadding bytes of zeros.
  template <class T>
  std::vector<T> take_numbers() {
    std::vector<T> taken = std::move(std::get<std::vector<T>>(numbers));
    taken.resize(taken.size() + kPadding / sizeof(T));
    return taken;
  }
  Fault fault() const { return Fault(std::min(variant, size_t(Fault::NotFinite))); }
  // How many of the first operands a run reads, unless it refuses a row.
  size_t usual_operands() const {
    return is_for_blame ? 0 : opcode == Opcode::Require ? tested : operands.size();
  }
  // Product and Forest: whether the operand is all of the input `variant - 1`.
  bool reads_input() const { return variant != 0; }
};

struct ProgramInput {
  Kind kind;  // Code for text
  size_t width;
  bool is_read = false;
  bool is_hashed = false;   // its text is loaded as integers
  bool takes_text = false;  // one code cannot stand for all that the program needs of a text
};

struct ProgramOutput {
  Kind kind;                   // Code for text
  std::vector<int64_t> shape;  // -1 stands for the rows
  size_t width;
  std::vector<std::string> labels;
};

struct Program {
  std::vector<ProgramInput> inputs;
  std::vector<ProgramOutput> outputs;
  std::vector<Instruction> instructions;
  std::vector<trees::ProgramForest> forests;  // in the order of their instructions
  std::vector<Kind> kinds;                    // of each column
  std::vector<uint32_t> categories;           // of each column: a code is below this
};

// Each instruction takes what it needs from the front of these lists.
struct StoredProgram {
  std::vector<ProgramInput> inputs;
  std::vector<int32_t> code;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
  std::vector<trees::ProgramForest> forests;  // with labels that count from 0
};

// Throws std::invalid_argument unless the program is safe to run on any input of its widths.
Program decode(StoredProgram stored);

}  // namespace ortcy::rows
