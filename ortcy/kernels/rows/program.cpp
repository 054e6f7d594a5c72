#include "rows/program.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "common/refuse.hpp"

namespace ortcy::rows {
namespace {

template <class T>
class Queue {
 public:
  Queue(const char* name, const std::vector<T>& items) : name_(name), items_(items) {}

  const T* take(size_t count) {
    if (count > items_.size() - taken_) refuse("the attribute '", name_, "' ends too early");
    taken_ += count;
    return items_.data() + taken_ - count;
  }
  // The next item, which must be from 0 to `most`.
  size_t take_number(const char* meaning, size_t most) {
    const T number = *take(1);
    if (number < 0 || size_t(number) > most)
      refuse(meaning, " is ", number, ", and must be from 0 to ", most);
    return size_t(number);
  }
  bool empty() const { return taken_ == items_.size(); }
  void expect_end() const {
    if (!empty()) refuse("the attribute '", name_, "' is longer than the code needs");
  }

 private:
  const char* name_;
  const std::vector<T>& items_;
  size_t taken_ = 0;
};

void require(bool condition, const char* rule) {
  if (!condition) refuse(rule);
}

bool is_real(Kind kind) { return kind == Kind::Float || kind == Kind::Double; }

class Decoder {
 public:
  explicit Decoder(StoredProgram& stored)
      : code_("code", stored.code),
        floats_("floats", stored.floats),
        doubles_("doubles", stored.doubles),
        integers_("integers", stored.integers),
        texts_("texts", stored.texts) {
    program_.inputs = std::move(stored.inputs);
    program_.forests = std::move(stored.forests);
    program_.vectorizers = std::move(stored.vectorizers);
    program_.format = stored.format;
  }

  Program finish() {
    for (const ProgramInput& input : program_.inputs)
      require(input.width <= kMaxColumns, "an input has more than 2^24 columns");
    while (!code_.empty()) {
      try {
        program_.instructions.push_back(next_instruction());
      } catch (const std::invalid_argument& error) {
        refuse("instruction ", program_.instructions.size(), " is malformed: ", error.what());
      }
    }
    floats_.expect_end(), doubles_.expect_end(), integers_.expect_end(), texts_.expect_end();
    require(forests_used_ == program_.forests.size(), "no instruction runs the last forest");
    require(vectorizers_used_ == program_.vectorizers.size(),
            "no instruction runs the last vectorizer");
    require(!program_.outputs.empty(), "the program stores no output");
    find_instructions_for_blame();
    return std::move(program_);
  }

 private:
  void find_instructions_for_blame() {
    enum Use : uint8_t { kUsual = 1, kBlame = 2 };
    std::vector<uint8_t> uses(program_.kinds.size());
    for (size_t i = program_.instructions.size(); i--;) {
      Instruction& step = program_.instructions[i];
      int use = 0;
      for (size_t j = 0; j < step.width; ++j) use |= uses[step.first + j];
      step.is_for_blame = use == kBlame;
      for (size_t k = 0; k < step.operands.size(); ++k)
        uses[step.operands[k]] |= k < step.usual_operands() ? kUsual : kBlame;
    }
  }

  Instruction next_instruction() {
    Instruction step{Opcode(code_.take_number("its opcode", size_t(Opcode::kCount) - 1)),
                     Kind(code_.take_number("its kind", size_t(Kind::Code))),
                     code_.take_number("its variant", INT32_MAX),
                     ColumnId(program_.kinds.size()),
                     code_.take_number("its width", kMaxColumns - program_.kinds.size()),
                     {}};
    const size_t count = code_.take_number("its number of operands", INT32_MAX);
    const int32_t* operands = code_.take(count);
    step.operands.assign(operands, operands + count);
    if (step.opcode == Opcode::Load) step.places.swap(step.operands);
    for (const ColumnId operand : step.operands)
      require(operand < step.first, "an operand must be an earlier column");
    const bool defines = step.opcode != Opcode::Store && step.opcode != Opcode::Require;
    require(defines == (step.width > 0), "only store and require have a width of 0");
    visit_kind(step.kind, [&](auto zero) { step.numbers = std::vector<decltype(zero)>(); });

    switch (step.opcode) {
      case Opcode::Load: load(step); break;
      case Opcode::Store: store(step); break;
      case Opcode::Constant: constant(step); break;
      case Opcode::Cast: cast(step); break;
      case Opcode::Map: map(step); break;
      case Opcode::Reduce:
      case Opcode::Best: reduce(step); break;
      case Opcode::Order: order(step); break;
      case Opcode::Encode: encode(step); break;
      case Opcode::Lookup: lookup(step); break;
      case Opcode::Take: take(step); break;
      case Opcode::Product: product(step); break;
      case Opcode::Forest: forest(step); break;
      case Opcode::Sum: sum(step); break;
      case Opcode::Nearest: nearest(step); break;
      case Opcode::Couple: couple(step); break;
      case Opcode::Search: search(step); break;
      case Opcode::Hash: hash(step); break;
      case Opcode::Count: count_words(step); break;
      case Opcode::SparseCast: sparse_cast(step); break;
      case Opcode::SparseMap: sparse_map(step); break;
      case Opcode::SparseReduce: sparse_reduce(step); break;
      case Opcode::Select: select(step); break;
      case Opcode::Join: join(step); break;
      case Opcode::Expand: expand(step); break;
      case Opcode::SparseProduct: sparse_product(step); break;
      case Opcode::Symmetric: symmetric(step); break;
      case Opcode::Neighbors: neighbors(step); break;
      case Opcode::Within: within(step); break;
      case Opcode::Tally: tally(step); break;
      case Opcode::Votes: votes(step); break;
      case Opcode::SparseBest: sparse_best(step); break;
      case Opcode::Embed: embed(step); break;
      case Opcode::TiedProduct: tied_product(step); break;
      case Opcode::Require: check(step); break;
      default: refuse("its opcode is unknown");
    }
    return step;
  }

  void define(size_t count, Kind kind, size_t categories = 0) {
    program_.kinds.insert(program_.kinds.end(), count, kind);
    program_.categories.insert(program_.categories.end(), count, uint32_t(categories));
  }
  void expect_kind(const Instruction& step, size_t begin, size_t end, Kind kind) const {
    for (size_t i = begin; i < end; ++i)
      require(program_.kinds[step.operands[i]] == kind, "an operand is of the wrong kind");
  }
  void expect_operands(const Instruction& step, size_t count, Kind kind) const {
    require(step.operands.size() == count, "its operands and its width disagree");
    expect_kind(step, 0, count, kind);
  }
  static void expect_numbers(const Instruction& step) {
    require(step.kind != Kind::Code, "it cannot compute in codes");
  }

  template <class T>
  static void append(Instruction& step, const T* numbers, size_t count) {
    auto& held = std::get<std::vector<T>>(step.numbers);
    if (held.empty()) held.reserve(count + kPadding);  // or padding them would copy them all
    held.insert(held.end(), numbers, numbers + count);
  }
  void take_numbers(Instruction& step, size_t count) {
    if (step.kind == Kind::Float) append(step, floats_.take(count), count);
    if (step.kind == Kind::Double) append(step, doubles_.take(count), count);
    if (step.kind == Kind::Integer) append(step, integers_.take(count), count);
  }
  size_t take_key_count(Instruction& step) {
    const size_t count = integers_.take_number("a number of keys", kMaxColumns - 1);
    step.key_counts.push_back(count);
    define(1, Kind::Code, count + 1);
    return count;
  }
  ProgramInput& read_input(size_t index, Kind kind) {
    require(index < program_.inputs.size(), "it reads an input that the node lacks");
    ProgramInput& input = program_.inputs[index];
    const bool narrows = input.kind == Kind::Double && kind == Kind::Float;
    require(input.kind == kind || narrows, "it reads an input of another type");
    input.is_read = true;
    return input;
  }

  void load(Instruction& step) {
    require(step.variant < program_.inputs.size(), "it must load an input of the node");
    ProgramInput& input = program_.inputs[step.variant];
    const bool hashes = step.kind == Kind::Integer && input.kind == Kind::Code;
    input.takes_text = input.kind == Kind::Code && input.is_read;
    read_input(step.variant, hashes ? Kind::Code : step.kind);
    input.is_hashed = hashes;
    const std::vector<uint32_t>& places = step.places;
    require(
        places.size() == step.width && places.back() < input.width &&
            std::adjacent_find(places.begin(), places.end(), std::greater_equal()) == places.end(),
        "the columns that it loads must increase, and lie within the input");
    if (step.kind != Kind::Code) return define(step.width, step.kind);
    for (size_t column = 0; column < step.width; ++column) {
      const size_t count = take_key_count(step);
      const std::string* keys = texts_.take(count);
      step.texts.insert(step.texts.end(), keys, keys + count);
    }
  }

  void store(Instruction& step) {
    require(step.variant == program_.outputs.size(), "outputs must be stored in their order");
    const bool is_sparse = reads_sparse(step);
    const size_t width = is_sparse ? sole_sparse(step).width : step.operands.size();
    require(width <= text::kMaxDenseColumns, "an output has more than 2^26 columns");
    ProgramOutput output{step.kind, {}, width, {}};
    const size_t rank = integers_.take_number("an output's rank", kMaxOutputRank);
    const int64_t* shape = integers_.take(rank);
    output.shape.assign(shape, shape + rank);
    require(holds_rows_of(output.shape, width), "an output's shape and operands disagree");
    if (!is_sparse) expect_kind(step, 0, width, step.kind);
    if (step.kind == Kind::Code) {
      const size_t count = integers_.take_number("a number of labels", kMaxColumns);
      const std::string* labels = texts_.take(count);
      output.labels.assign(labels, labels + count);
      for (const ColumnId code : step.operands)
        require(program_.categories[code] <= count, "a code has more categories than labels");
    }
    program_.outputs.push_back(std::move(output));
  }

  void constant(Instruction& step) {
    expect_numbers(step);
    expect_operands(step, 0, step.kind);
    take_numbers(step, step.width);
    define(step.width, step.kind);
  }

  void cast(Instruction& step) {
    expect_numbers(step);
    require(!step.operands.empty() && !reads_sparse(step), "it needs dense columns");
    expect_operands(step, step.width, program_.kinds[step.operands[0]]);
    define(step.width, step.kind);
  }

  void map(Instruction& step) {
    expect_numbers(step);
    step.literals = unsigned(step.variant >> 8);
    step.variant &= 255;
    require(step.variant < size_t(Function::kCount), "its function is unknown");
    const auto function = Function(step.variant);
    require(is_real(step.kind) || takes_integers(function), "integers lack its function");
    require(step.literals < 1u << arity_of(function), "a literal is not an operand");
    const size_t literals = size_t(__builtin_popcount(step.literals));
    expect_operands(step, (arity_of(function) - literals) * step.width, step.kind);
    take_numbers(step, literals * step.width);
    define(step.width, step.kind);
  }

  void reduce(Instruction& step) {
    const auto function = Function(step.variant);
    const bool chooses = function == Function::Max || function == Function::Min;
    const bool is_best = step.opcode == Opcode::Best;
    require(is_real(step.kind), "it needs floats or doubles");
    require(chooses || (!is_best && function <= Function::Mul), "its function is unknown");
    const size_t group = std::max<size_t>(step.operands.size() / step.width, 1);
    require(group <= kMaxColumns, "a group has more than 2^24 columns");
    expect_operands(step, group * step.width, step.kind);
    is_best ? define(step.width, Kind::Code, group) : define(step.width, step.kind);
  }

  void order(Instruction& step) {
    const auto function = Function(step.variant);
    const size_t count = step.operands.size();
    require(is_real(step.kind), "it needs floats or doubles");
    require(function == Function::Max || function == Function::Min, "its function is unknown");
    require(step.width <= count && count <= kMaxOrdered, "it orders too few or too many columns");
    expect_kind(step, 0, count, step.kind);
    define(step.width, Kind::Code, count);
  }

  void encode(Instruction& step) {
    expect_numbers(step);
    expect_operands(step, step.width, step.kind);
    for (size_t column = 0; column < step.width; ++column) take_numbers(step, take_key_count(step));
  }

  void lookup(Instruction& step) {
    expect_operands(step, step.width, Kind::Code);
    const bool gives_codes = step.kind == Kind::Code;
    if (!gives_codes && step.variant == 1) return shared_lookup(step);
    require(gives_codes == (step.variant > 0) && step.variant <= kMaxColumns,
            "its variant must be the number of categories that it gives");
    for (const ColumnId code : step.operands) {
      take_numbers(step, program_.categories[code]);
      for (size_t i = 0; gives_codes && i < program_.categories[code]; ++i) {
        const auto entry = int32_t(integers_.take_number("a code", step.variant - 1));
        append(step, &entry, 1);
      }
    }
    define(step.width, step.kind, step.variant);
  }

  void shared_lookup(Instruction& step) {
    const size_t count = program_.categories[step.operands[0]];
    for (const ColumnId code : step.operands)
      require(program_.categories[code] == count, "codes that share a table must count alike");
    take_numbers(step, count);
    define(step.width, step.kind);
  }

  void take(Instruction& step) {
    expect_numbers(step);
    require(step.operands.size() > step.width, "it has nothing to take from");
    expect_kind(step, 0, step.width, Kind::Code);
    expect_kind(step, step.width, step.operands.size(), step.kind);
    for (size_t i = 0; i < step.width; ++i)
      require(program_.categories[step.operands[i]] <= step.operands.size() - step.width,
              "a code has more categories than there are columns to take from");
    define(step.width, step.kind);
  }

  // The number of columns that a product or a forest computes on. Any codes follow them.
  size_t feature_count(const Instruction& step) {
    require(is_real(step.kind), "it needs floats or doubles");
    size_t count = 0;
    while (count < step.operands.size() && program_.kinds[step.operands[count]] == step.kind)
      ++count;
    expect_kind(step, count, step.operands.size(), Kind::Code);
    if (!step.reads_input()) return count;
    require(step.operands.empty(), "it reads both an input and columns");
    return read_input(step.variant - 1, step.kind).width;
  }

  void product(Instruction& step) {
    const size_t features = feature_count(step);
    take_numbers(step, (features + 1) * step.width);
    for (size_t i = features; i < step.operands.size(); ++i)
      take_numbers(step, program_.categories[step.operands[i]] * step.width);
    // A sparse row skips its zeros, which would make NaN of such a weight.
    const auto check_weights = [&](const auto& weights) {
      for (size_t i = 0; i < features * step.width; ++i)
        require(std::isfinite(weights[i]), "a weight is not finite");
    };
    std::visit(check_weights, step.numbers);
    define(step.width, step.kind);
  }

  void tied_product(Instruction& step) {
    require(step.variant < program_.instructions.size(),
            "it must follow the product that it names");
    const Instruction& product = program_.instructions[step.variant];
    require(product.opcode == Opcode::Product && product.kind == step.kind &&
                product.width == step.width && !product.reads_input(),
            "it must name a product of columns, of its own kind and width");
    expect_kind(product, 0, product.operands.size(), step.kind);
    expect_operands(step, product.operands.size(), step.kind);
    define(step.width, step.kind);
  }

  void embed(Instruction& step) {
    require(is_real(step.kind), "it needs floats or doubles");
    require(step.variant < 2, "its variant is unknown");
    expect_kind(step, 0, step.operands.size(), Kind::Integer);
    std::vector<Table> tables;
    size_t size = 0, width = 0;
    for (size_t left = integers_.take_number("its number of tables", step.operands.size());
         left--;) {
      const size_t length = integers_.take_number("a table's length", INT32_MAX);
      tables.push_back({size, length, integers_.take_number("a table's width", step.width)});
      size += length * tables.back().width;
      require(size > tables.back().start && size <= INT32_MAX, "a table is empty, or too large");
    }
    require(!tables.empty(), "it has no tables");
    take_numbers(step, size);
    for (size_t k = 0; k < step.operands.size(); ++k) {
      step.tables.push_back(tables[integers_.take_number("a table's index", tables.size() - 1)]);
      width += step.tables.back().width;
    }
    require(width == step.width, "its tables and its width disagree");
    define(step.width, step.kind);
  }

  void forest(Instruction& step) {
    const bool is_sparse = reads_sparse(step) && !step.reads_input();
    const size_t features = is_sparse ? sole_sparse(step).width : feature_count(step);
    step.absent_is_missing = is_sparse && integers_.take_number("its absent value", 1);
    require(is_sparse || step.reads_input() || features == step.operands.size(),
            "it cannot read codes");
    require(forests_used_ < program_.forests.size(), "the node has no forest for it");
    const auto [min_columns, labels, scores] = program_.forests[forests_used_++].shape();
    require(min_columns <= features, "the forest reads a column that it is not given");
    const size_t labelled = labels > 0;
    require(step.width == labelled + scores, "its width is not the forest's");
    define(labelled, Kind::Code, labels);
    define(scores, Kind(integers_.take_number("its scores' kind", size_t(Kind::Double))));
  }

  Formula::Argument argument(Instruction& step, size_t last_register) {
    Formula& formula = step.formula;
    const auto source = Formula::Source(integers_.take_number("an argument's source", 3));
    if (source == Formula::Source::Register)
      return {source, integers_.take_number("a register", last_register)};
    if (source == Formula::Source::ByRow)
      return {source, integers_.take_number("an operand's place", step.operands.size() - 1)};
    const size_t count = source == Formula::Source::Literal ? 1 : formula.sample_count;
    take_numbers(step, count);
    return {source, std::exchange(formula.literal_count, formula.literal_count + count)};
  }

  void sparse_samples(Instruction& step) {
    Formula& formula = step.formula;
    require(step.kind == Kind::Double && formula.features == 1,
            "sparse samples need one operand of doubles");
    require(formula.measure != Measure::Largest && formula.measure != Measure::Powers &&
                formula.measure != Measure::SharedSquares,
            "sparse samples lack its measure");
    formula.sparse_width = sparse_operand(step, 0, step.kind).width;
    formula.offsets = {0};
    for (size_t left = formula.sample_count; left--;) {
      const auto size = int64_t(integers_.take_number("a sample's size", formula.sparse_width));
      formula.offsets.push_back(formula.offsets.back() + size);
    }
    require(formula.offsets.back() <= INT32_MAX, "its samples have too many entries");
    const int64_t* columns = integers_.take(size_t(formula.offsets.back()));
    formula.columns.assign(columns, columns + formula.offsets.back());
    for (size_t i = 0; i < formula.sample_count; ++i)
      for (int64_t k = formula.offsets[i], before = -1; k < formula.offsets[i + 1];
           before = columns[k++])
        require(before < columns[k] && size_t(columns[k]) < formula.sparse_width,
                "a sample's columns must increase, and lie within its operand");
  }

  void formula(Instruction& step) {
    Formula& formula = step.formula;
    require(is_real(step.kind), "it needs floats or doubles");
    require(
        step.variant <= size_t(Measure::Gaussian) || step.variant == size_t(Measure::SharedSquares),
        "its measure is unknown");
    expect_kind(step, reads_sparse(step), step.operands.size(), step.kind);
    formula.measure = Measure(step.variant);
    formula.features = integers_.take_number("its number of features", step.operands.size());
    formula.sample_count = integers_.take_number("its number of samples", kMaxColumns);
    require(formula.features && formula.sample_count, "it has no features or no samples");
    if (reads_sparse(step)) sparse_samples(step);
    take_numbers(step, formula.sample_values() + 1);
    for (size_t left = integers_.take_number("its formula's length", Formula::kMaxOperations);
         left--;) {
      Formula::Operation operation{
          Function(integers_.take_number("a function", size_t(Function::kCount) - 1)), {}};
      for (size_t k = 0; k < arity_of(operation.function); ++k)
        operation.arguments[k] = argument(step, formula.operations.size());
      for (const auto [source, index] : operation.arguments)
        if (source == Formula::Source::ByRow) expect_kind(step, index, index + 1, step.kind);
      formula.operations.push_back(operation);
    }
  }

  void sum(Instruction& step) {
    formula(step);
    for (size_t j = 0; j < step.width; ++j) {
      step.formula.registers.push_back(
          integers_.take_number("a register", step.formula.operations.size()));
      take_numbers(step, step.formula.sample_count + 1);
    }
    define(step.width, step.kind);
  }

  void nearest(Instruction& step) {
    formula(step);
    define_nearest(step);
  }

  void define_nearest(const Instruction& step) {
    require(step.width % 2 == 0 && step.width / 2 <= step.formula.sample_count,
            "it must give a place and a value for each of some samples");
    define(step.width / 2, Kind::Code, step.formula.sample_count);
    define(step.width / 2, step.kind);
  }

  void search_tree(Instruction& step) {
    Formula& tree = step.formula;
    tree.measure = Measure(step.variant), tree.features = step.operands.size();
    require(step.kind == Kind::Double && tree.features, "it needs some doubles");
    require(tree.measure <= Measure::Largest ||
                (tree.measure == Measure::Haversine && tree.features == 2),
            "a tree lacks its measure");
    expect_kind(step, 0, tree.features, step.kind);
    tree.sample_count = integers_.take_number("its number of samples", kMaxColumns);
    tree.levels = integers_.take_number("its number of levels", Formula::kMaxLevels);
    require(tree.levels && tree.sample_count >> (tree.levels - 1), "a leaf has no samples");
    tree.has_balls = integers_.take_number("its kind of tree", 1);
    const size_t balls = tree.has_balls ? (size_t(1) << tree.levels) - 1 : 0;
    take_numbers(step, tree.sample_values() + balls * (tree.features + 1));
  }

  void neighbors(Instruction& step) {
    search_tree(step);
    define_nearest(step);
  }

  void within(Instruction& step) {
    search_tree(step);
    step.formula.radius = *doubles_.take(1);
    require(step.formula.radius >= 0, "its radius must not be negative");
    define_sparse(step, step.formula.sample_count);
  }

  void tally(Instruction& step) {
    require(step.kind == Kind::Double && !step.operands.empty(), "it needs some doubles");
    const size_t width = take_count(), count = step.operands.size();
    if (reads_sparse(step)) {
      for (size_t left = sole_sparse(step).width; left--;)
        step.places.push_back(uint32_t(take_count()));
    } else {
      require(count % 2 == 0, "it needs a weight for each label");
      expect_kind(step, 0, count / 2, Kind::Integer);
      expect_kind(step, count / 2, count, step.kind);
    }
    define_sparse(step, width);
  }

  void sparse_best(Instruction& step) {
    const size_t width = sole_sparse(step).width;
    require(step.width == 1 && width <= kMaxColumns, "it gives one code, of up to 2^24 columns");
    define(1, Kind::Code, width);
  }

  void votes(Instruction& step) {
    require(step.kind == Kind::Double, "it needs doubles");
    expect_operands(step, step.width * (step.width - 1), step.kind);
    take_numbers(step, step.operands.size() / 2);
    define(step.width, step.kind);
  }

  void couple(Instruction& step) {
    require(is_real(step.kind) && step.width <= kMaxCoupled,
            "it needs reals, of up to 256 classes");
    expect_operands(step, step.width * step.width, step.kind);
    define(step.width, step.kind);
  }

  void search(Instruction& step) {
    require(is_real(step.kind), "it needs floats or doubles");
    encode(step);
  }

  void hash(Instruction& step) {
    require(step.kind == Kind::Integer, "it needs integers");
    expect_operands(step, step.width, step.kind);
    define(step.width, step.kind);
  }

  void check(Instruction& step) {
    require(is_real(step.kind), "it needs floats or doubles");
    const size_t count = step.operands.size();
    step.texts = {*texts_.take(1)};
    step.tested = count;
    if (step.variant >= size_t(Fault::kCount)) {
      read_input(step.variant - size_t(Fault::kCount), step.kind);
      step.tested = 0;
    } else if (step.fault() != Fault::NotZero) {
      step.tested = integers_.take_number("its number of tested columns", count);
    }
    expect_kind(step, 0, step.tested, step.kind);
    for (const ColumnId operand : step.operands)
      require(is_real(program_.kinds[operand]), "a suspect must be a float or a double");
    if (step.fault() == Fault::NotZero) return;
    const size_t candidates = count > step.tested ? count - step.tested : count;
    const int64_t* blamed = integers_.take(candidates);
    step.blamed.assign(blamed, blamed + candidates);
    for (const int64_t column : step.blamed) require(column >= -1, "it blames no column");
  }

  bool reads_sparse(const Instruction& step) const {
    return !step.operands.empty() && program_.kinds[step.operands[0]] == Kind::Sparse;
  }
  const SparseValue& sparse_operand(const Instruction& step, size_t index, Kind kind) const {
    const auto found = program_.sparse.find(step.operands[index]);
    require(found != program_.sparse.end() && found->second.kind == kind,
            "an operand must be sparse, and of the right kind");
    return found->second;
  }
  const SparseValue& sole_sparse(const Instruction& step) const {
    require(step.operands.size() == 1, "it needs one operand");
    return sparse_operand(step, 0, step.kind);
  }
  void define_sparse(const Instruction& step, size_t width, const SparseValue* like = nullptr) {
    require(is_real(step.kind) && step.width == 1, "it must define one sparse value of reals");
    require(width && width <= text::kMaxColumns, "a sparse value has 1 to 2^32 - 1 columns");
    const size_t index = program_.sparse.size();
    program_.sparse[step.first] = {step.kind, width, index, like ? like->pattern : index};
    define(1, Kind::Sparse);
  }

  void count_words(Instruction& step) {
    expect_operands(step, step.operands.empty() ? 0 : 1, Kind::Code);
    for (const ColumnId code : step.operands) {
      const size_t count = program_.categories[code] - 1;
      const std::string* replacements = texts_.take(count);
      step.texts.assign(replacements, replacements + count);
    }
    ProgramInput& input = read_input(step.variant, Kind::Code);
    input.takes_text = true;
    step.places = {uint32_t(integers_.take_number("its column", kMaxColumns))};
    require(step.places[0] < input.width, "its column must lie within the input");
    require(vectorizers_used_ < program_.vectorizers.size(), "the node has no vectorizer for it");
    define_sparse(step, program_.vectorizers[vectorizers_used_++].width());
  }

  void sparse_cast(Instruction& step) {
    require(step.operands.size() == 1, "it needs one operand");
    const Kind other = step.kind == Kind::Float ? Kind::Double : Kind::Float;
    const SparseValue& operand = sparse_operand(step, 0, other);
    define_sparse(step, operand.width, &operand);
  }

  void sparse_map(Instruction& step) {
    require(step.variant < size_t(Function::kCount), "its function is unknown");
    require(!step.operands.empty(), "it has no operands");
    const SparseValue& first = sparse_operand(step, 0, step.kind);
    Formula::Operation operation{Function(step.variant), {}};
    step.formula.sample_count = first.width;
    for (size_t k = 0; k < arity_of(operation.function); ++k) {
      const auto [source, index] = operation.arguments[k] =
          argument(step, step.operands.size() - 1);
      if (source == Formula::Source::ByRow) expect_kind(step, index, index + 1, step.kind);
      if (source == Formula::Source::Register)
        require(sparse_operand(step, index, step.kind).pattern == first.pattern,
                "its sparse operands must have the same entries");
    }
    step.formula = {};
    step.formula.operations = {operation};
    define_sparse(step, first.width, &first);
  }

  void sparse_reduce(Instruction& step) {
    const auto function = Function(step.variant);
    require(function == Function::Add || function == Function::Max || function == Function::Min,
            "its function is unknown");
    require(step.operands.size() == 2 && step.width == 1, "its operands and its width disagree");
    sparse_operand(step, 0, step.kind);
    expect_kind(step, 1, 2, step.kind);
    take_numbers(step, 1);
    define(1, step.kind);
  }

  void select(Instruction& step) {
    const size_t width = sole_sparse(step).width;
    const size_t count = integers_.take_number("its number of columns", width);
    const int64_t* columns = integers_.take(count);
    step.selection = text::Selection({columns, columns + count}, width);
    define_sparse(step, count);
  }

  void join(Instruction& step) {
    if (step.reads_input()) return define_sparse(step, feature_count(step));
    size_t width = 0;
    for (size_t k = 0; k < step.operands.size(); ++k)
      width += program_.kinds[step.operands[k]] == step.kind
                   ? 1
                   : sparse_operand(step, k, step.kind).width;
    define_sparse(step, width);
  }

  void expand(Instruction& step) {
    require(sole_sparse(step).width == step.width, "its operand and its width disagree");
    take_numbers(step, step.width);
    define(step.width, step.kind);
  }

  void sparse_product(Instruction& step) {
    take_numbers(step, sole_sparse(step).width * step.width);
    define(step.width, step.kind);
  }

  size_t take_operand(const Instruction& step, Kind kind) {
    require(!step.operands.empty(), "it has no operands");
    const size_t index = integers_.take_number("an operand's index", step.operands.size() - 1);
    expect_kind(step, index, index + 1, kind);
    return index;
  }
  void take_tests(size_t count, size_t bin_count, std::vector<SymmetricTrees::Test>& tests) {
    require(bin_count || !count, "a test reads a bin that is not defined");
    while (count--) {
      const auto bin = uint32_t(integers_.take_number("a test's bin", bin_count - 1));
      tests.push_back({bin, uint8_t(integers_.take_number("a limit", SymmetricTrees::kMaxBin))});
    }
  }
  size_t take_count() { return integers_.take_number("a count", kMaxColumns); }

  SymmetricTrees::Combination combination(const Instruction& step) {
    SymmetricTrees::Combination table{};
    for (size_t left = take_count(); left--;)
      table.operands.push_back(take_operand(step, Kind::Integer));
    take_tests(take_count(), step.symmetric.bin_count, table.tests);
    table.width = take_count();
    const size_t count = integers_.take_number("a number of keys", INT32_MAX - 1);
    const int64_t* keys = integers_.take(count);
    table.keys.assign(keys, keys + count);
    const size_t size = table.width * (count + 1);
    const int64_t* words = integers_.take((size + 7) / 8);
    table.entries.resize(size);
    for (size_t i = 0; i < size; ++i) table.entries[i] = uint8_t(words[i / 8] >> i % 8 * 8);
    return table;
  }

  void symmetric(Instruction& step) {
    require(step.kind == Kind::Double, "it needs doubles");
    SymmetricTrees& trees = step.symmetric;
    for (size_t left = take_count(); left--;) {
      const size_t operand = take_operand(step, Kind::Float);
      const bool nan_is_above = integers_.take_number("the side of NaN", 1);
      const size_t count = integers_.take_number("a number of borders", SymmetricTrees::kMaxBin);
      const double* borders = doubles_.take(count);
      trees.rankings.push_back({operand, nan_is_above, {borders, borders + count}});
    }
    for (size_t left = take_count(); left--;)
      trees.equalities.push_back({take_operand(step, Kind::Integer), *integers_.take(1)});
    trees.bin_count = trees.rankings.size() + trees.equalities.size();
    for (size_t left = take_count(); left--;) {
      trees.combinations.push_back(combination(step));
      trees.bin_count += trees.combinations.back().width;
      require(trees.bin_count <= kMaxColumns, "it has more than 2^24 bins");
    }
    size_t leaves = 0, tests = 0;
    for (size_t left = take_count(); left--;) {
      trees.depths.push_back(uint8_t(integers_.take_number("a depth", SymmetricTrees::kMaxDepth)));
      leaves += size_t(1) << trees.depths.back(), tests += trees.depths.back();
    }
    take_tests(tests, trees.bin_count, trees.tests);
    require(leaves <= SIZE_MAX / step.width, "it has too many leaves");
    take_numbers(step, leaves * step.width);
    define(step.width, step.kind);
  }

  Queue<int32_t> code_;
  Queue<float> floats_;
  Queue<double> doubles_;
  Queue<int64_t> integers_;
  Queue<std::string> texts_;
  Program program_;
  size_t forests_used_ = 0, vectorizers_used_ = 0;
};

}  // namespace

bool holds_rows_of(const std::vector<int64_t>& shape, size_t width) {
  double size = 1;
  for (const int64_t extent : shape)
    size *= extent == -1 ? 1 : double(std::max<int64_t>(extent, 0));
  return size > 0 && size == double(width) && std::count(shape.begin(), shape.end(), -1) < 2;
}

Program decode(StoredProgram stored) { return Decoder(stored).finish(); }

}  // namespace ortcy::rows
