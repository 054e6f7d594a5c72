// Columns that a kernel cannot read where they lie: text, narrow integers, and values beside nulls.
#pragma once

#include "direct.hpp"
#include "direct/text_store.hpp"

namespace ortcy::direct {

// Up to UInt32, the numbers are ONNX's. The next four are Arrow's layouts.
enum class Format : int {
  Unknown = 0,
  Float = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Double = 11,
  UInt32 = 12,
  Bits,
  Text32,     // `data` holds int32 offsets into text[0]
  Text64,     // the same with int64
  TextViews,  // 16 bytes each: a short text itself, or its place in one of `text`
  Objects,    // pointers, which only the caller's ReadText can follow
};

struct Cells {
  Format format;
  size_t size;
  const char* data;
  ptrdiff_t stride;      // in bytes
  const uint8_t* valid;  // if set, a bit of 0 marks a null
  size_t first_bit;      // that of cell 0 in `valid`, and in `data` for Bits
  const char* mask;      // if set, a byte other than 0 marks a null
  ptrdiff_t mask_stride;
  const char* const* text;
  const char* null_text;  // if set, two C strings in a row: the texts for a null, and for NaN

  bool holds_floats() const { return format == Format::Float || format == Format::Double; }
  bool holds_numbers() const { return format != Format::Unknown && format <= Format::Bits; }
  bool holds_text() const { return format > Format::Bits; }
  bool is_column() const {
    return !valid && !mask &&
           (holds_floats() || format == Format::Int32 || format == Format::Int64);
  }
  Column column() const { return {data, stride, Storage(format)}; }
};

// Some consecutive rows of a column.
struct Piece {
  size_t first_row;
  Cells cells;
  Cells words;           // if it has a format, `cells` are indices of these
  const int32_t* codes;  // if set, the code of each word
};

// The UTF-8 of an object. Null if it is not text, with a size of -1 for None and -2 for NaN.
using ReadText = const char* (*)(void* object, ptrdiff_t* size);

// T is double or int64_t. A null is NaN as a double, and throws as an integer.
template <class T>
void read_numbers(const Cells& cells, size_t first, size_t count, T* target);

// Gives each text of one column of a string input its code. Where the kernel takes the text itself,
// the code is the index of a copy in `store`.
struct Encoder {
  const RowKernel* kernel;
  TextStore* store;
  size_t input, column;

  bool copies() const { return kernel->inputs[input].takes_text; }
  int32_t operator()(std::string_view text) const {
    return copies() ? store->add(text) : kernel->encode(input, column, text);
  }
};

// Writes the codes of `count` cells from `first`. Throws at a cell that is not text. `read_text` is
// needed only for Objects.
void encode(const Encoder& encoder, const Piece& piece, size_t first, size_t count,
            ReadText read_text, int32_t* target);

// Writes the texts of `count` cells from `first`, which are no Objects unless they have codes.
void read_texts(const TextStore& store, const Piece& piece, size_t first, size_t count,
                std::string_view* target);

}  // namespace ortcy::direct
