// Lets OrtSession call a kernel without onnxruntime's executor, when the graph is that one node.
// Private to ortcy.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/columns.hpp"

namespace ortcy {

// Why a kernel has no answer for some row. direct/refusal.hpp has the exception that carries it.
struct Refusal {
  size_t row;
  int64_t column;             // the user's column to blame, or -1
  const std::string* reason;  // lasts as long as the kernel
  bool names_row;             // in the message. An operator of ONNX's does not.
};

// A kernel that answers each row by itself, and so can take a batch one block at a time.
class RowKernel {
 public:
  // Types are ONNX's element types.
  struct Input {
    int type;
    size_t min_width, max_width;
    // A string input comes as codes, unless the kernel takes its text. See `texts_of`.
    bool takes_text = false;
    std::vector<int64_t> shape{};  // as an output's. Empty for a matrix or a vector of rows.
    size_t slabs = 1;              // see direct/slabs.hpp
  };
  struct Output {
    int type;
    std::vector<int64_t> shape;       // -1 stands for the rows. Without it, there is one row.
    size_t width;                     // elements for each row
    std::vector<std::string> labels;  // a string output is written as int64 indices of these
    size_t slabs = 1;

    size_t row_bytes() const { return width * (Storage(type) == Storage::Float ? 4 : 8); }
  };

  virtual ~RowKernel() = default;

  // The code that stands for `text` in one column of a string input.
  virtual int32_t encode(size_t /*input*/, size_t /*column*/, std::string_view) const noexcept {
    return 0;
  }
  // Answers for `count` rows from `first`, from 1 to `block_rows`. Each of `targets` is where the
  // first of those answers goes. Safe from many threads. Throws for input that the model refuses:
  // a RowRefused counts its row from `first`.
  virtual void run_block(const Matrix* sources, size_t first, size_t count,
                         void* const* targets) const = 0;

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  size_t block_rows = 0;
  bool takes_text = false;         // of some input
  bool skips_outputs = false;      // it takes a null target for an output that is not wanted
  bool has_shapes = false;         // some input has one, or some output is no run of any rows
  bool has_slabs = false;          // so `run_block` takes several rows only through `run_slabs`
  bool is_one_row = false;         // some shape has no axis for the rows
  bool works_in_place = false;     // it reads all of a row before it writes any of its answers
  bool vector_is_one_row = false;  // otherwise an input of rank 1 is one column
};

// One column of an input whose text the kernel takes.
inline const std::string_view* texts_of(const Matrix& source, size_t column) {
  return reinterpret_cast<const std::string_view*>(source.column(column).data);
}

// For a kernel's constructor: hands it to the session that is loading on this thread, if any.
void offer(const RowKernel& kernel);

}  // namespace ortcy
