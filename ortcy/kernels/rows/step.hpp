// An instruction, made ready to run on a block of rows.
#pragma once

#include <memory>

#include "common/columns.hpp"
#include "rows/block.hpp"
#include "rows/layout.hpp"

namespace ortcy::rows {

struct SparseStorage;

struct Block {
  const Matrix* sources;
  size_t first, count;
  void* const* targets;   // where the answers for row `first` go
  char* memory;           // the columns
  size_t stride;          // 1 for one row
  char* spare;            // for a step's own use
  SparseStorage* sparse;  // for each sparse value
  bool assigns_blame;     // it is one refused row, for which every step runs

  bool is_one_row() const { return stride == 1; }
};

// What Require throws if it finds a fault in a block that does not assign blame.
struct BlockRefused {};

// The layout of a block of several rows, then that of one row.
using Layouts = Layout[2];

class Step {
 public:
  virtual ~Step() = default;
  virtual void run(const Block& block) const = 0;
  // Runs on `count` rows that lie `pitch` bytes apart. `block` describes the first alone.
  virtual void run_by_row(Block block, size_t count, size_t pitch) const;
  // How much of `Block::spare` a block of so many rows needs, padding aside.
  virtual size_t spare_bytes(size_t /*rows*/) const { return 0; }

 protected:
  Step(const Instruction& instruction, const Layouts& layouts);

  template <class T>
  Columns<T> operands(const Block& block) const {
    return {block.memory, block.stride, places_[block.is_one_row()].data() + width_};
  }
  template <class T>
  Columns<T> results(const Block& block) const {
    return {block.memory, block.stride, places_[block.is_one_row()].data()};
  }
  // Where the operands lie in a block of one row.
  const uint32_t* row_places() const { return places_[1].data() + width_; }
  // Whether, in a block of one row, these operands lie side by side.
  bool are_neighbours(size_t begin, size_t count, size_t size) const;

  size_t width_, operand_count_;

 private:
  std::vector<uint32_t> places_[2];  // by layout: the results, then the operands
};

// What steps are made from. Each may take the memory of its instruction, or of its forest.
struct Blueprint {
  Program& program;
  const Layouts& layouts;
  Isa isa;
  size_t next_forest = 0, next_vectorizer = 0;
  const std::vector<std::unique_ptr<Step>>* earlier =
      nullptr;  // a step for each instruction so far
};

// Load, Store, Constant, Cast, Encode, Lookup and Take.
std::unique_ptr<Step> make_moving_step(Instruction& instruction, Blueprint& blueprint);
// Map, Reduce, Best and Order.
std::unique_ptr<Step> make_arithmetic_step(Instruction& instruction, Blueprint& blueprint);
// Embed.
std::unique_ptr<Step> make_embedding_step(Instruction& instruction, Blueprint& blueprint);
// Product, TiedProduct and Forest.
std::unique_ptr<Step> make_model_step(Instruction& instruction, Blueprint& blueprint);
// Sum, Nearest, Couple and Votes.
std::unique_ptr<Step> make_sample_step(Instruction& instruction, Blueprint& blueprint);
// Neighbors, Within and Tally.
std::unique_ptr<Step> make_neighbor_step(Instruction& instruction, Blueprint& blueprint);

// Require.
std::unique_ptr<Step> make_check_step(Instruction& instruction, Blueprint& blueprint);
// Search.
std::unique_ptr<Step> make_search_step(Instruction& instruction, Blueprint& blueprint);
// Symmetric.
std::unique_ptr<Step> make_symmetric_step(Instruction& instruction, Blueprint& blueprint);
// Hash, Count, and Load of an input whose text the kernel takes.
std::unique_ptr<Step> make_text_step(Instruction& instruction, Blueprint& blueprint);
// The others that read a sparse value, Forest aside.
std::unique_ptr<Step> make_sparse_step(Instruction& instruction, Blueprint& blueprint);

// A `Concrete<T>` for the instruction's kind, whose T must be one of those listed.
template <template <class> class Concrete, class T, class... Others>
std::unique_ptr<Step> make_typed(Instruction& instruction, Blueprint& blueprint) {
  if constexpr (sizeof...(Others) > 0)
    if (instruction.kind != kKind<T>)
      return make_typed<Concrete, Others...>(instruction, blueprint);
  return std::make_unique<Concrete<T>>(instruction, blueprint);
}

}  // namespace ortcy::rows
