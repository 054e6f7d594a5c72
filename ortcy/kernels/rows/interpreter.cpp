#include "rows/interpreter.hpp"

#include <cstdlib>

#include "common/scratch.hpp"
#include "direct/refusal.hpp"
#include "rows/sparse_rows.hpp"
#include "text/city_hash.hpp"

namespace ortcy::rows {
namespace {

// A forest or a long search is fastest on full blocks, over which its tables stay in cache. Other
// steps are fastest while their columns do.
constexpr size_t kMostRows = 512, kFewestRows = 16;
constexpr size_t kBytesWithTables = size_t(4) << 20, kBytesOtherwise = size_t(128) << 10;
// Rows this wide fill the vectors by themselves, and turning them into columns would cost most.
constexpr size_t kWideRowBytes = size_t(8) << 10;
constexpr size_t kManySampleValues = size_t(1) << 23, kManyEdges = size_t(1) << 16;
// A wide layer reads its weights once for each block, and one row alone cannot keep it busy.
constexpr size_t kManyWeights = size_t(1) << 15, kFewOutputs = 32, kRowsOfWideLayers = 48;

// Whole tiles of a product, whose operands and results stay in the first cache.
constexpr size_t kRowsTogether = 24, kFewestTogether = 6, kBytesTogether = size_t(256) << 10;
// Turning so many values from columns to rows takes as long as one instruction does on one row.
constexpr size_t kValuesAnInstruction = 12;
// The same for each place where the operands of an element-wise step change their spacing, which
// by row must be gathered there.
constexpr size_t kValuesABreak = 3;

bool is_product(const Instruction& step) {
  return step.opcode == Opcode::Product || step.opcode == Opcode::TiedProduct;
}

size_t breaks_in(const std::vector<ColumnId>& operands) {
  size_t breaks = 0;
  for (size_t k = 2; k < operands.size(); ++k)
    breaks += operands[k] - operands[k - 1] != operands[k - 1] - operands[k - 2];
  return breaks;
}

// The size up to which a block is best stored by row, where each instruction costs a call for each
// row. By column it costs one for each column, and products must turn their values both ways.
size_t most_by_row(const Program& program) {
  size_t turned = 0, breaks = 0;
  for (const Instruction& step : program.instructions) {
    if (is_product(step) || step.opcode == Opcode::Embed) {
      turned += step.width + step.operands.size();
      if (!step.operands.empty() && program.kinds[step.operands.back()] == Kind::Code) return 1;
    } else if (step.opcode > Opcode::Best && step.opcode != Opcode::Require) {
      return 1;
    } else if (step.opcode == Opcode::Map) {
      breaks += breaks_in(step.operands);
    }
  }
  const size_t count = program.instructions.size();
  const size_t by_row = kValuesAnInstruction * count + kValuesABreak * breaks;
  return turned > by_row ? SIZE_MAX : program.kinds.size() * kValuesAnInstruction / by_row;
}

// A frame's columns, for one, are quickest to read into a block that is stored by column.
bool lies_by_row(const Matrix& source) {
  const bool is_transposed = std::abs(source.column_stride) > std::abs(source.first.stride);
  return !source.is_sparse() && (source.width < 2 || !(source.columns || is_transposed));
}

size_t stride_for(size_t rows) {
  const size_t stride = (rows + 15) / 16 * 16;
  // Columns that lie a power of two apart would compete for the same lines of the cache.
  return rows == 1 ? 1 : stride % 128 ? stride : stride + 16;
}

SparseStorage* sparse_storage(size_t count) {
  thread_local std::vector<SparseStorage> storage;
  return text::with_room(storage, count);
}

// The last bit stands for all later outputs too.
uint64_t bit_of(size_t output) { return uint64_t(1) << std::min<size_t>(output, 63); }

std::vector<uint64_t> purposes_of(const Program& program) {
  std::vector<uint64_t> of_columns(program.kinds.size()), purposes(program.instructions.size());
  for (size_t i = purposes.size(); i--;) {
    const Instruction& step = program.instructions[i];
    if (step.is_for_blame) continue;
    // A load refuses what its type cannot hold, whichever outputs are wanted.
    if (step.opcode == Opcode::Require || step.opcode == Opcode::Load ||
        (step.opcode == Opcode::Embed && step.variant == 1))
      purposes[i] = ~uint64_t(0);
    if (step.opcode == Opcode::Store) purposes[i] = bit_of(step.variant);
    for (size_t j = 0; j < step.width; ++j) purposes[i] |= of_columns[step.first + j];
    for (size_t k = 0; k < step.usual_operands(); ++k) of_columns[step.operands[k]] |= purposes[i];
  }
  return purposes;
}

std::unique_ptr<Step> make_step(Instruction& instruction, Blueprint& blueprint) {
  if (instruction.opcode == Opcode::Embed) return make_embedding_step(instruction, blueprint);
  if (is_product(instruction)) return make_model_step(instruction, blueprint);
  if (instruction.opcode == Opcode::Symmetric) return make_symmetric_step(instruction, blueprint);
  if (instruction.opcode == Opcode::Votes) return make_sample_step(instruction, blueprint);
  if (instruction.opcode >= Opcode::Neighbors && instruction.opcode <= Opcode::Tally)
    return make_neighbor_step(instruction, blueprint);
  if (instruction.opcode == Opcode::Load &&
      blueprint.program.inputs[instruction.variant].takes_text)
    return make_text_step(instruction, blueprint);
  const bool stores_sparse = instruction.opcode == Opcode::Store &&
                             blueprint.program.kinds[instruction.operands[0]] == Kind::Sparse;
  if (stores_sparse || instruction.opcode > Opcode::Count)
    return make_sparse_step(instruction, blueprint);
  switch (instruction.opcode) {
    case Opcode::Map:
    case Opcode::Reduce:
    case Opcode::Best:
    case Opcode::Order: return make_arithmetic_step(instruction, blueprint);
    case Opcode::Forest: return make_model_step(instruction, blueprint);
    case Opcode::Sum:
    case Opcode::Nearest:
    case Opcode::Couple: return make_sample_step(instruction, blueprint);
    case Opcode::Require: return make_check_step(instruction, blueprint);
    case Opcode::Search: return make_search_step(instruction, blueprint);
    case Opcode::Count:
    case Opcode::Hash: return make_text_step(instruction, blueprint);
    default: return make_moving_step(instruction, blueprint);
  }
}

}  // namespace

Step::Step(const Instruction& instruction, const Layouts& layouts)
    : width_(instruction.width), operand_count_(instruction.operands.size()) {
  for (const size_t i : {0, 1}) {
    const auto results = layouts[i].places.begin() + instruction.first;
    places_[i].assign(results, results + ptrdiff_t(width_));
    for (const ColumnId operand : instruction.operands)
      places_[i].push_back(layouts[i].places[operand]);
  }
}

void Step::run_by_row(Block block, size_t count, size_t pitch) const {
  for (; count--; ++block.first, block.memory += pitch) run(block);
}

bool Step::are_neighbours(size_t begin, size_t count, size_t size) const {
  const uint32_t* places = places_[1].data() + width_ + begin;
  for (size_t j = 1; j < count; ++j)
    if (places[j] != places[0] + j * size) return false;
  return true;
}

Interpreter::Interpreter(Program program)
    : purposes_(purposes_of(program)),
      texts_(program.inputs.size()),
      sparse_count_(program.sparse.size()),
      most_by_row_(most_by_row(program)) {
  const Layouts layouts = {lay_out_compactly(program), lay_out_in_order(program)};
  Blueprint blueprint{program, layouts, selected_isa()};
  blueprint.earlier = &steps_;
  size_t sample_values = 0, edges = 0, weights = 0;
  bool has_trees = !program.forests.empty();
  for (Instruction& instruction : program.instructions) {
    if (instruction.opcode == Opcode::Load && instruction.kind == Kind::Code &&
        !program.inputs[instruction.variant].takes_text)
      texts_[instruction.variant] = {instruction.places, text_codes_of(instruction), false};
    if (instruction.opcode == Opcode::Product && instruction.width > kFewOutputs)
      weights += instruction.width * (instruction.reads_input()
                                          ? program.inputs[instruction.variant - 1].width
                                          : instruction.operands.size());
    has_trees |= instruction.opcode == Opcode::Symmetric;
    if (instruction.opcode == Opcode::Search)
      for (const size_t count : instruction.key_counts) edges += count;
    sample_values += instruction.formula.sample_values() + instruction.formula.sample_count * 8;
    steps_.push_back(make_step(instruction, blueprint));
  }
  for (size_t i = 0; i < texts_.size(); ++i) texts_[i].is_hashed = program.inputs[i].is_hashed;
  for (const ProgramOutput& output : program.outputs)
    output_bytes_.push_back(output.width * (output.kind == Kind::Float ? 4 : 8));
  for (const size_t i : {0, 1}) row_bytes_[i] = layouts[i].row_bytes;
  choose_block_rows(has_trees || edges > kManyEdges, weights, sample_values);
  // An odd number of lines, or the rows would compete for the same lines of the cache.
  pitch_ = ((row_bytes_[1] / kPadding + 2) | 1) * kPadding;
  rows_together_ = std::clamp(kBytesTogether / pitch_ / kFewestTogether * kFewestTogether,
                              kFewestTogether, kRowsTogether);
  if (pitch_ > kBytesWithTables / kFewestTogether) most_by_row_ = 1;
  if (most_by_row_ == SIZE_MAX && block_rows_ < 4 * kRowsTogether)
    block_rows_ = (block_rows_ + kRowsTogether - 1) / kRowsTogether * kRowsTogether;
  for (const auto& step : steps_) {
    spare_by_row_ = std::max(spare_by_row_, step->spare_bytes(rows_together_));
    spare_bytes_[0] = std::max(spare_bytes_[0], step->spare_bytes(block_rows_));
    spare_bytes_[1] = std::max(spare_bytes_[1], step->spare_bytes(1));
  }
}

void Interpreter::choose_block_rows(bool has_large_tables, size_t weights, size_t sample_values) {
  const size_t budget = has_large_tables ? kBytesWithTables : kBytesOtherwise;
  block_rows_ = kMostRows;
  while (block_rows_ > kFewestRows && block_rows_ * row_bytes_[0] > budget) block_rows_ /= 2;
  // Short blocks share out well among threads, and can be stopped soon.
  if (sample_values) block_rows_ = sample_values < kManySampleValues ? 48 : 12;
  const bool has_wide_layers = weights > kManyWeights;
  if (has_wide_layers) block_rows_ = std::max(block_rows_, kRowsOfWideLayers);
  if (sparse_count_ && !sample_values)
    block_rows_ = std::min<size_t>(block_rows_, has_large_tables ? 128 : 32);
  row_by_row_ = row_bytes_[0] > (has_large_tables || has_wide_layers || sample_values
                                     ? kBytesWithTables / kFewestRows
                                     : kWideRowBytes);
}

int32_t Interpreter::encode(size_t input, size_t column, std::string_view text) const {
  const auto& [columns, codes, is_hashed] = texts_[input];
  if (is_hashed) return text::city_hash(text);
  size_t index = column;
  if (index >= columns.size() || columns[index] != column)
    index = size_t(std::lower_bound(columns.begin(), columns.end(), column) - columns.begin());
  return index < columns.size() && columns[index] == column ? codes[index](text) : 0;
}

void Interpreter::run(const Matrix* sources, size_t first, size_t count,
                      void* const* targets) const {
  size_t done = 0;
  if (count > 1 && count <= most_by_row_ &&
      std::all_of(sources, sources + texts_.size(), lies_by_row))
    done = run_blocks_by_row(sources, first, count, targets);
  else if ((count == 1 || !row_by_row_) && run_steps(sources, first, count, targets))
    done = count;
  if (done < count) run_row_by_row(sources, first, done, count, targets);
}

uint64_t Interpreter::wanted_outputs(void* const* targets) const {
  uint64_t wanted = 0;
  for (size_t i = 0; i < output_bytes_.size(); ++i) wanted |= targets[i] ? bit_of(i) : 0;
  return wanted;
}

void* const* Interpreter::targets_after(void* const* targets, size_t rows) const {
  void** const later = thread_scratch<Interpreter, void*>(output_bytes_.size());
  for (size_t i = 0; i < output_bytes_.size(); ++i)
    later[i] = targets[i] ? static_cast<char*>(targets[i]) + rows * output_bytes_[i] : nullptr;
  return later;
}

size_t Interpreter::run_blocks_by_row(const Matrix* sources, size_t first, size_t count,
                                      void* const* targets) const {
  const size_t row_bytes = rows_together_ * pitch_;
  char* const memory = thread_scratch<Interpreter, char>(row_bytes + spare_by_row_ + kPadding);
  const uint64_t wanted = wanted_outputs(targets);
  for (size_t done = 0; done < count; done += rows_together_) {
    const Block block{
        sources, first + done, 1, targets_after(targets, done), memory, 1, memory + row_bytes,
        nullptr, false};
    try {
      for (size_t i = 0; i < steps_.size(); ++i)
        if (purposes_[i] & wanted)
          steps_[i]->run_by_row(block, std::min(rows_together_, count - done), pitch_);
    } catch (const BlockRefused&) {
      return done;
    }
  }
  return count;
}

void Interpreter::run_row_by_row(const Matrix* sources, size_t first, size_t begin, size_t count,
                                 void* const* targets) const {
  for (size_t row = begin; row < count; ++row) {
    void* const* const next = targets_after(targets, row);
    try {
      if (!run_steps(sources, first + row, 1, next)) run_steps(sources, first + row, 1, next, true);
    } catch (RowRefused& error) {
      error.refusal.row = row;
      throw RowRefused(error.refusal);
    }
  }
}

bool Interpreter::run_steps(const Matrix* sources, size_t first, size_t count, void* const* targets,
                            bool assigns_blame) const {
  const size_t stride = stride_for(count), layout = count == 1;
  const size_t column_bytes = (row_bytes_[layout] * stride / kPadding + 2) * kPadding;
  char* const memory =
      thread_scratch<Interpreter, char>(column_bytes + spare_bytes_[layout] + kPadding);
  SparseStorage* const sparse = sparse_count_ ? sparse_storage(sparse_count_) : nullptr;
  const Block block{sources, first,        count, targets, memory, stride, memory + column_bytes,
                    sparse,  assigns_blame};
  const uint64_t wanted = wanted_outputs(targets);
  try {
    for (size_t i = 0; i < steps_.size(); ++i)
      if (purposes_[i] & wanted || assigns_blame) steps_[i]->run(block);
  } catch (const BlockRefused&) {
    return false;
  }
  return true;
}

}  // namespace ortcy::rows
