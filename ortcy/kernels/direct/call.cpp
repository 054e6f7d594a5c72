#include "direct/call.hpp"

#include <cstring>
#include <utility>

#include "common/scratch.hpp"
#include "direct/refusal.hpp"
#include "direct/slabs.hpp"
#include "ortcy/kernel.hpp"

namespace ortcy::direct {
namespace {

thread_local DirectCall* deferred = nullptr;

// Blocks shrink, down to kFewestRows, to keep their staged columns within this.
constexpr size_t kStagedBytes = size_t(4) << 20, kFewestRows = 16;

// Marks a column of `std::string_view`, by ONNX's number for strings.
constexpr Storage kTexts = Storage(element_type<std::string>);
constexpr size_t kCellsOfText = sizeof(std::string_view) / sizeof(int64_t);

// Hands out the parts of one buffer. A cell has room for any number.
class Room {
 public:
  explicit Room(size_t cells) : next_(thread_scratch<Room, int64_t>(cells)) {}
  template <class T>
  T* take(size_t count) {
    const size_t cells = count * ((sizeof(T) + sizeof *next_ - 1) / sizeof *next_);
    return reinterpret_cast<T*>(std::exchange(next_, next_ + cells));
  }

 private:
  int64_t* next_;
};

// The column that `read(T* target)` fills with `count` elements.
template <class T, class Read>
Column filled(Storage storage, size_t count, Room& room, Read read) {
  T* const target = room.take<T>(count);
  read(target);
  return {reinterpret_cast<const char*>(target), sizeof(T), storage};
}

// Numbers are staged in the widest type of their input's kind, so that check_inputs sees them
// whole.
template <class Read>
Column staged_numbers(int type, size_t count, Room& room, Read read) {
  if (type == element_type<float> || type == element_type<double>)
    return filled<double>(Storage::Double, count, room, read);
  return filled<int64_t>(Storage::Int64, count, room, read);
}

Column stage(const DirectCall& call, const StagedColumn& staged, size_t first, size_t count,
             Room& room) {
  const Piece* const pieces = call.pieces + staged.first_piece;
  const auto starts_later = [](size_t row, const Piece& piece) { return row < piece.first_row; };
  const Piece* const start =
      std::upper_bound(pieces, pieces + staged.piece_count, first, starts_later) - 1;
  const auto each_piece = [&](auto read) {
    const Piece* piece = start;
    for (size_t done = 0, size = 0; done < count; done += size, ++piece) {
      const size_t offset = first + done - piece->first_row;
      size = std::min(count - done, piece->cells.size - offset);
      read(*piece, offset, size, done);
    }
  };
  const int type = call.kernel->inputs[staged.input].type;
  const Encoder encoder{call.kernel, call.texts, staged.input, staged.column};
  if (encoder.copies()) {
    return filled<std::string_view>(kTexts, count, room, [&](std::string_view* texts) {
      each_piece([&](const Piece& piece, size_t offset, size_t size, size_t done) {
        read_texts(*call.texts, piece, offset, size, texts + done);
      });
    });
  }
  if (type == element_type<std::string>) {
    return filled<int32_t>(Storage::Int32, count, room, [&](int32_t* codes) {
      each_piece([&](const Piece& piece, size_t offset, size_t size, size_t done) {
        encode(encoder, piece, offset, size, nullptr, codes + done);
      });
    });
  }
  if (start->cells.is_column() && first + count <= start->first_row + start->cells.size)
    return start->cells.column().from_row(first - start->first_row);
  return staged_numbers(type, count, room, [&](auto* numbers) {
    each_piece([&](const Piece& piece, size_t offset, size_t size, size_t done) {
      read_numbers(piece.cells, offset, size, numbers + done);
    });
  });
}

size_t offset_of(const SparseInput& sparse, size_t row) {
  int64_t offset = 0;
  read_numbers(sparse.offsets, row, 1, &offset);
  return size_t(offset);
}

void stage(const SparseInput& sparse, int type, size_t first, size_t count, Room& room,
           Matrix& matrix) {
  int64_t* const offsets = room.take<int64_t>(count + 1);
  read_numbers(sparse.offsets, first, count + 1, offsets);
  const size_t begin = size_t(offsets[0]), entries = size_t(offsets[count]) - begin;
  for (size_t row = 0; row <= count; ++row) offsets[row] -= int64_t(begin);
  int64_t* const indices = room.take<int64_t>(entries);
  read_numbers(sparse.indices, begin, entries, indices);
  matrix.offsets = offsets;
  matrix.indices = indices;
  const auto read = [&](auto* numbers) { read_numbers(sparse.values, begin, entries, numbers); };
  matrix.first = sparse.values.is_column() ? sparse.values.column().from_row(begin)
                                           : staged_numbers(type, entries, room, read);
}

// A kernel may skip a column, but a value that its input cannot hold is refused all the same.
void check_inputs(const RowKernel& kernel, const Matrix* sources, size_t first, size_t count) {
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    const int type = kernel.inputs[i].type;
    if (type != element_type<float> && type != element_type<int32_t>) continue;
    const auto check = type == element_type<float> ? check_range<float> : check_range<int32_t>;
    const Matrix& matrix = sources[i];
    if (matrix.is_sparse())
      check({1, matrix.first, 0, nullptr, nullptr, nullptr, false}, size_t(matrix.offsets[first]),
            size_t(matrix.offsets[first + count] - matrix.offsets[first]));
    else
      check(matrix, first, count);
  }
}

// Replaces the codes that the caller has written by the texts that they stand for.
void spell_out(const TextStore& store, size_t count, Room& room, Matrix& matrix) {
  for (size_t k = 0; k < matrix.width; ++k) {
    Column& column = matrix.columns ? const_cast<Column&>(matrix.columns[k]) : matrix.first;
    if (column.storage == kTexts) continue;
    const auto* codes = reinterpret_cast<const int32_t*>(column.data);
    column = filled<std::string_view>(kTexts, count, room, [&](std::string_view* texts) {
      for (size_t i = 0; i < count; ++i) texts[i] = store[size_t(codes[i])];
    });
  }
}

// The inputs of `count` rows, starting at row 0, in the thread's scratch.
const Matrix* staged_inputs(const DirectCall& call, size_t first, size_t count) {
  const std::vector<RowKernel::Input>& inputs = call.kernel->inputs;
  size_t column_count = 0;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (call.sources[i].columns) column_count += call.sources[i].width;
  Matrix* const matrices = thread_scratch<Room, Matrix>(inputs.size());
  Column* columns = column_count ? thread_scratch<Room, Column>(column_count) : nullptr;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Matrix& source = call.sources[i];
    matrices[i] = source;
    matrices[i].first = source.first.from_row(first);
    if (!source.columns) continue;
    matrices[i].columns = columns;
    for (size_t k = 0; k < source.width; ++k) *columns++ = source.columns[k].from_row(first);
  }

  const size_t row = call.skipped + first;
  size_t cells = call.staged_count * count;
  for (size_t i = 0; i < call.sparse_count; ++i)
    cells +=
        count + 1 + 2 * (offset_of(call.sparse[i], row + count) - offset_of(call.sparse[i], row));
  for (size_t i = 0; call.kernel->takes_text && i < inputs.size(); ++i)
    if (inputs[i].takes_text) cells += call.sources[i].width * count * kCellsOfText;
  Room room(cells);
  for (size_t i = 0; i < call.staged_count; ++i) {
    const StagedColumn& staged = call.staged[i];
    Matrix& matrix = matrices[staged.input];
    (matrix.columns ? const_cast<Column&>(matrix.columns[staged.column]) : matrix.first) =
        stage(call, staged, row, count, room);
  }
  for (size_t i = 0; i < call.sparse_count; ++i) {
    const size_t input = call.sparse[i].input;
    stage(call.sparse[i], inputs[input].type, row, count, room, matrices[input]);
  }
  for (size_t i = 0; call.kernel->takes_text && i < inputs.size(); ++i)
    if (inputs[i].takes_text) spell_out(*call.texts, count, room, matrices[i]);
  return matrices;
}

void* const* targets_from(const DirectCall& call, size_t first, size_t count) {
  const std::vector<RowKernel::Output>& outputs = call.kernel->outputs;
  size_t unwanted = 0;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (!call.targets[i] && !call.kernel->skips_outputs) unwanted += count * outputs[i].width + 1;
  if (first == 0 && unwanted == 0) return call.targets;
  void** const targets = thread_scratch<DirectCall, void*>(outputs.size());
  int64_t* spare = thread_scratch<DirectCall, int64_t>(unwanted);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (call.targets[i])
      targets[i] = static_cast<char*>(call.targets[i]) + first * outputs[i].row_bytes();
    else
      targets[i] = unwanted ? std::exchange(spare, spare + count * outputs[i].width) : nullptr;
  }
  return targets;
}

void run_block(const DirectCall& call, size_t first, size_t count) {
  void* const* targets = targets_from(call, first, count);
  const Matrix* sources = call.sources;
  if (call.kernel->has_slabs && call.rows > 1)
    return run_slabs(*call.kernel, call.rows, sources, first, count, targets);
  const bool is_staged = call.staged_count || call.sparse_count || call.kernel->takes_text;
  if (is_staged) sources = staged_inputs(call, std::exchange(first, 0), count);
  if (is_staged || call.narrows) check_inputs(*call.kernel, sources, first, count);
  call.kernel->run_block(sources, first, count, targets);
}

template <class Pool>
void run_blocks(const Pool& pool, const DirectCall& call) {
  size_t rows = call.kernel->block_rows;
  while (rows > kFewestRows && rows * call.staged_count * sizeof(int64_t) > kStagedBytes) rows /= 2;
  if (call.rows <= rows) return run_block(call, 0, call.rows);
  for_row_blocks(pool, call.rows, rows,
                 [&](size_t first, size_t count) { run_block(call, first, count); });
}

// The bytes of an output that lies where an input does, or 0 for any other.
size_t bytes_in_place(const DirectCall& call, size_t output) {
  const void* const target = call.targets[output];
  for (size_t i = 0; target && i < call.kernel->inputs.size(); ++i)
    if (call.sources[i].first.data == target)
      return call.rows * call.kernel->outputs[output].row_bytes();
  return 0;
}

size_t cells_in_place(const DirectCall& call) {
  size_t cells = 0;
  for (size_t i = 0; i < call.kernel->outputs.size(); ++i)
    cells += (bytes_in_place(call, i) + sizeof(int64_t) - 1) / sizeof(int64_t);
  return cells;
}

// Replaces inputs only once all rows have answers. A later row may be refused, which must leave the
// caller's state as it was, or may be read from where an earlier row's answer goes.
template <class Pool>
void run_in_place(const Pool& pool, const DirectCall& call, size_t cells) {
  struct Answers;
  const size_t outputs = call.kernel->outputs.size();
  int64_t* room = thread_scratch<Answers, int64_t>(cells);
  void** const targets = thread_scratch<Answers, void*>(outputs);
  for (size_t i = 0; i < outputs; ++i) {
    const size_t bytes = bytes_in_place(call, i);
    targets[i] = bytes ? room : call.targets[i];
    room += (bytes + sizeof *room - 1) / sizeof *room;
  }
  DirectCall aside = call;
  aside.targets = targets;
  run_blocks(pool, aside);
  for (size_t i = 0; i < outputs; ++i)
    if (const size_t bytes = bytes_in_place(call, i))
      std::memcpy(call.targets[i], targets[i], bytes);
}

template <class Pool>
void run_on(const Pool& pool, DirectCall& call) noexcept {
  try {
    const size_t cells = call.rows > 1 && call.kernel->works_in_place ? cells_in_place(call) : 0;
    if (cells)
      run_in_place(pool, call, cells);
    else
      run_blocks(pool, call);
    call.outcome = Outcome::Done;
  } catch (const RowRefused& error) {
    call.outcome = Outcome::Refused;
    call.refusal = error.refusal;
  } catch (const std::exception&) {
    call.outcome = Outcome::Failed;
  }
}

}  // namespace

void run(DirectCall& call) noexcept { run_on(CallingThread(), call); }

void defer(DirectCall* call) noexcept { deferred = call; }

void run_deferred(const Context& context) noexcept {
  if (DirectCall* const call = std::exchange(deferred, nullptr)) run_on(context, *call);
}

}  // namespace ortcy::direct
