// A row program: a straight list of instructions, each of which defines new columns from earlier
// ones. FORMAT.md describes the stored form, which `decode` reads and checks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "rows/functions.hpp"
#include "rows/symmetric.hpp"
#include "text/selection.hpp"
#include "text/vectorizer.hpp"
#include "trees/program_forest.hpp"

namespace ortcy::rows {

// What a column holds for each row. A code is an int32 that numbers a category. No instruction
// computes in the last kind, whose column only stands for a SparseValue.
enum class Kind : int32_t { Float, Double, Integer, Code, Sparse };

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
  Count,
  SparseCast,
  SparseMap,
  SparseReduce,
  Select,
  Join,
  Expand,
  SparseProduct,
  Symmetric,
  Embed,
  TiedProduct,
  Neighbors,
  Within,
  Tally,
  SparseBest,
  Votes,
  kCount
};

// What makes Require refuse a row. A larger variant looks for NotFinite in a whole input.
enum class Fault : int32_t { NotZero, Zero, NotFinite, kCount };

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
    default: return visit(int32_t());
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
// term, the sum of x * s, of |x - s|^c, and exp(-c * the first). Only a tree has the haversine of
// the angle between two pairs of latitude and longitude. SharedSquares is the mean of those
// (x - s)^2 that are not NaN, or infinity if all are.
enum class Measure : int32_t {
  Squares,
  Magnitudes,
  Largest,
  Product,
  Powers,
  Gaussian,
  Haversine,
  SharedSquares
};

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
  static constexpr size_t kMaxOperations = 256, kMaxLevels = 25;

  Measure measure;
  size_t features, sample_count, literal_count;
  std::vector<Operation> operations;
  std::vector<size_t> registers;  // Sum: that of each result
  // If the first operand is sparse, so are the samples. Sample i has the entries from offsets[i].
  size_t sparse_width;
  std::vector<int64_t> offsets, columns;
  // Neighbors and Within have no operations, but a tree. search_tree.hpp describes it.
  size_t levels;
  bool has_balls;
  double radius;

  size_t sample_values() const { return sparse_width ? columns.size() : sample_count * features; }
};

// Real columns of which a row has few. sparse_rows.hpp shows how a block holds them.
struct SparseValue {
  Kind kind;
  size_t width;
  size_t index;    // among the program's sparse values
  size_t pattern;  // the index of the value whose offsets and columns it shares, or its own
};

// What one operand of Embed indexes: rows of `width` among the instruction's numbers.
struct Table {
  size_t start, length, width;
};

struct Instruction {
  Opcode opcode;
  Kind kind;       // that it computes in
  size_t variant;  // a function, an input's or output's index, or a direction
  ColumnId first;  // of the `width` columns that it defines
  size_t width;
  std::vector<ColumnId> operands;

  std::vector<uint32_t> places{};    // Load and Count: the input's columns. Tally: labels
  unsigned literals = 0;             // Map: a bit for each operand that is in `numbers`
  Numbers numbers{};                 // of `kind`
  std::vector<size_t> key_counts{};  // Load of text, Encode and Search: for each column
  std::vector<std::string> texts{};
  // That of SparseMap has one operation. Its registers are operands, and its samples are columns.
  Formula formula{};
  std::vector<Table> tables{};
  text::Selection selection{};
  SymmetricTrees symmetric{};      // whose leaves are the numbers
  bool absent_is_missing = false;  // in a forest's sparse operand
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
  bool reads_input() const { return variant != 0 && opcode != Opcode::TiedProduct; }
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
  int64_t format;
  std::vector<ProgramInput> inputs;
  std::vector<ProgramOutput> outputs;
  std::vector<Instruction> instructions;
  std::vector<trees::ProgramForest> forests;  // in the order of their instructions
  std::vector<Kind> kinds;                    // of each column
  std::vector<uint32_t> categories;           // of each column: a code is below this
  std::map<ColumnId, SparseValue> sparse;
  std::vector<text::Vectorizer> vectorizers;  // in the order of their instructions

  bool stores_come_last() const {
    return std::is_partitioned(instructions.begin(), instructions.end(),
                               [](const auto& step) { return step.opcode != Opcode::Store; });
  }
};

// Whether each row of a tensor of this shape has `width` elements. At most one extent is -1, which
// stands for the rows. Without it, the tensor is one row.
bool holds_rows_of(const std::vector<int64_t>& shape, size_t width);

// Each instruction takes what it needs from the front of these lists.
struct StoredProgram {
  std::vector<ProgramInput> inputs;
  std::vector<int32_t> code;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::vector<int64_t> integers;
  std::vector<std::string> texts;
  std::vector<trees::ProgramForest> forests;  // with labels that count from 0
  std::vector<text::Vectorizer> vectorizers;
  int64_t format;
};

// Throws std::invalid_argument unless the program is safe to run on any input of its widths.
Program decode(StoredProgram stored);

}  // namespace ortcy::rows
