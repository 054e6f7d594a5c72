// Runs a checked program on blocks of rows.
#pragma once

#include "rows/categories.hpp"
#include "rows/step.hpp"

namespace ortcy::rows {

class Interpreter {
 public:
  explicit Interpreter(Program program);

  size_t block_rows() const { return block_rows_; }
  // The code of `text` in one column of an input of text, or 0 if nothing reads that column.
  // Where the program loads hashes, the hash is the code.
  int32_t encode(size_t input, size_t column, std::string_view text) const;
  // As RowKernel::run_block. Each of `sources` that the program reads has its declared width.
  void run(const Matrix* sources, size_t first, size_t count, void* const* targets) const;

 private:
  struct TextInput {
    std::vector<uint32_t> columns;
    std::vector<TextCodes> codes;  // for each of those
    bool is_hashed;
  };

  void choose_block_rows(bool has_large_tables, size_t weights, size_t sample_values);
  // Answers the rows from `begin` on.
  void run_row_by_row(const Matrix* sources, size_t first, size_t begin, size_t count,
                      void* const* targets) const;
  // Returns how many rows it answered, which is fewer if a block has one that it refuses.
  size_t run_blocks_by_row(const Matrix* sources, size_t first, size_t count,
                           void* const* targets) const;
  uint64_t wanted_outputs(void* const* targets) const;
  // The targets of the row that is so many after that of `targets`.
  void* const* targets_after(void* const* targets, size_t rows) const;
  // False if it refuses some row. One that assigns blame throws RowRefused instead.
  bool run_steps(const Matrix* sources, size_t first, size_t count, void* const* targets,
                 bool assigns_blame = false) const;

  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<uint64_t> purposes_;             // of each step: a bit for each output that needs it
  std::vector<TextInput> texts_;               // by input
  std::vector<size_t> output_bytes_;           // of one row
  size_t row_bytes_[2], spare_bytes_[2] = {};  // by layout
  size_t sparse_count_, block_rows_ = 0;
  size_t most_by_row_;  // a block of up to so many rows is stored by row
  size_t pitch_, rows_together_, spare_by_row_ = 0;
  bool row_by_row_ = false;
};

}  // namespace ortcy::rows
