#include "sparse/encoding.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "common/refuse.hpp"

namespace ortcy::sparse {
namespace {

struct Header {
  uint32_t marker, rank;
  int64_t shape[4];
  uint32_t count, element_type;
};

constexpr uint32_t kMarker = 0xAAAAAAAA, kFloat = 1;
constexpr size_t kHeaderWords = 12, kTailWords = 44;
constexpr int64_t kMaxElements = int64_t{1} << 32;
// An encoding declares its own shape, so what that may cost is tied to the entries that it holds.
constexpr size_t kFreeRows = 1 << 22, kRowsPerEntry = 1 << 8;
constexpr size_t kFreeElements = 1 << 26, kElementsPerEntry = 1 << 14;
static_assert(sizeof(Header) == 4 * kHeaderWords);

Entries read_frame(const void* words, const std::vector<int64_t>& tensor_shape, bool needs_tail) {
  if (tensor_shape.size() != 1)
    refuse("a sparse encoding has rank 1, but the input has rank ", tensor_shape.size(),
           "; DenseToSparse encodes a dense matrix");
  const auto size = static_cast<size_t>(tensor_shape[0]);
  if (size < kHeaderWords)
    refuse("the sparse encoding is too short: ", size, " words cannot hold its header");
  Header header;
  std::memcpy(&header, words, sizeof header);
  if (header.marker != kMarker)
    refuse("the input is not a sparse encoding: its marker is 0x", std::hex, std::uppercase,
           header.marker, ", not 0x", kMarker, "; copy an encoding's bits, never convert them");
  if (header.element_type != kFloat)
    refuse("the sparse encoding has element type ", header.element_type, ", not 1 (float)");
  if (header.rank != 1 && header.rank != 2)
    refuse("the sparse encoding holds a tensor of rank ", header.rank, ", not 1 or 2");
  const size_t count = header.count;
  const size_t expected = encoded_size({header.shape, header.shape + header.rank}, count);
  if (size != expected && (needs_tail || size != expected - kTailWords))
    refuse("the sparse encoding has an entry count of ", count, ", which takes a length of ",
           expected, " words, but it has ", size);
  // Every reader makes something for each row.
  if (header.rank == 2 && static_cast<size_t>(header.shape[0]) > kFreeRows + kRowsPerEntry * count)
    refuse("the sparse encoding has ", header.shape[0], " rows and only ", count, " entries, over ",
           "the limit of ", kFreeRows, " rows and ", kRowsPerEntry, " for each entry; use smaller ",
           "batches");
  const uint32_t* positions = static_cast<const uint32_t*>(words) + kHeaderWords;
  return {header.rank,
          header.rank == 2 ? static_cast<size_t>(header.shape[0]) : 1,
          static_cast<size_t>(header.shape[header.rank - 1]),
          count,
          positions,
          reinterpret_cast<const float*>(positions + count)};
}

void check_range(const Entries& entries) {
  uint32_t largest = 0;
  for (size_t i = 0; i < entries.count; ++i) largest = std::max(largest, entries.positions[i]);
  if (entries.count && largest >= entries.rows * entries.columns)
    refuse("position ", largest, " of the sparse encoding is out of range for ", entries.rows,
           " rows of ", entries.columns, " columns");
}

}  // namespace

std::vector<int64_t> Entries::shape() const {
  if (rank == 1) return {static_cast<int64_t>(columns)};
  return {static_cast<int64_t>(rows), static_cast<int64_t>(columns)};
}

size_t Entries::row_begin(size_t row) const {
  return std::lower_bound(positions, positions + count, row * columns) - positions;
}

Entries read_sorted(const void* words, const std::vector<int64_t>& tensor_shape) {
  const Entries entries = read_frame(words, tensor_shape, true);
  check_range(entries);
  const uint32_t* end = entries.positions + entries.count;
  const uint32_t* pair = std::adjacent_find(entries.positions, end, std::greater_equal<>());
  if (pair != end)
    refuse("the positions of the sparse encoding are out of order: ", pair[1], " follows ", pair[0],
           ", and they must be strictly increasing");
  return entries;
}

Entries read_unsorted(const void* words, const std::vector<int64_t>& tensor_shape) {
  const Entries entries = read_frame(words, tensor_shape, false);
  if (entries.rows * entries.columns > kFreeElements + kElementsPerEntry * entries.count)
    refuse("the sparse encoding has ", entries.rows, " rows of ", entries.columns, " columns and ",
           "only ", entries.count, " entries, over the dense limit of ", kFreeElements,
           " elements ", "and ", kElementsPerEntry,
           " for each entry; use smaller batches, or keep it sparse");
  check_range(entries);
  return entries;
}

void check_shape(const std::vector<int64_t>& shape) {
  if (shape.size() != 1 && shape.size() != 2)
    refuse("the sparse encoding holds a tensor of rank 1 or 2, not of rank ", shape.size());
  const int64_t rows = shape.size() == 2 ? shape[0] : 1, columns = shape.back();
  if (rows < 0 || columns < 0)
    refuse("the sparse encoding's shape is negative: ", rows, " rows of ", columns, " columns");
  if (rows > kMaxElements || columns > kMaxElements || (rows && columns > kMaxElements / rows))
    refuse("a shape of ", rows, " rows of ", columns, " columns is too large: the sparse encoding",
           "'s 32-bit positions overflow beyond 2^32 elements; use smaller batches");
}

size_t encoded_size(const std::vector<int64_t>& shape, size_t count) {
  check_shape(shape);
  if (count > UINT32_MAX) refuse("a count of ", count, " entries overflows the sparse encoding");
  return kHeaderWords + 2 * count + kTailWords;
}

Slots write_frame(void* words, const std::vector<int64_t>& shape, size_t count) {
  Header header{
      kMarker, static_cast<uint32_t>(shape.size()), {}, static_cast<uint32_t>(count), kFloat};
  std::copy(shape.begin(), shape.end(), header.shape);
  std::memcpy(words, &header, sizeof header);
  uint32_t* positions = static_cast<uint32_t*>(words) + kHeaderWords;
  std::fill_n(positions + 2 * count, kTailWords, 0);
  return {positions, reinterpret_cast<float*>(positions + count)};
}

}  // namespace ortcy::sparse
