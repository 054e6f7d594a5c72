#include "direct/cells.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <optional>

#include "common/refuse.hpp"

namespace ortcy::direct {
namespace {

constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;  // spreads low bits over the high ones

template <class T>
T load(const char* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

const char* address_of(const Cells& cells, size_t index) {
  return cells.data + ptrdiff_t(index) * cells.stride;
}

bool bit(const void* bits, size_t index) {
  return static_cast<const uint8_t*>(bits)[index / 8] >> index % 8 & 1;
}

bool is_null(const Cells& cells, size_t index) {
  return (cells.valid && !bit(cells.valid, cells.first_bit + index)) ||
         (cells.mask && cells.mask[ptrdiff_t(index) * cells.mask_stride]);
}

template <class Offset>
std::string_view between_offsets(const Cells& cells, size_t index) {
  const Offset begin = load<Offset>(address_of(cells, index));
  return {cells.text[0] + begin, size_t(load<Offset>(address_of(cells, index + 1)) - begin)};
}

// A view is a size, and then up to 12 bytes of text, or else 4 of them, a buffer and an offset.
std::string_view in_view(const Cells& cells, size_t index) {
  const char* const view = address_of(cells, index);
  const size_t size = load<uint32_t>(view);
  if (size <= 12) return {view + 4, size};
  return {cells.text[load<int32_t>(view + 8)] + load<int32_t>(view + 12), size};
}

std::string_view null_text(const Cells& cells) {
  if (!cells.null_text) refuse("a null is not text");
  return cells.null_text;
}

inline std::string_view text_at(const Cells& cells, size_t index, ReadText read_text) {
  if (is_null(cells, index)) return null_text(cells);
  if (cells.format == Format::Text32) return between_offsets<int32_t>(cells, index);
  if (cells.format == Format::Text64) return between_offsets<int64_t>(cells, index);
  if (cells.format == Format::TextViews) return in_view(cells, index);
  ptrdiff_t size = 0;
  const char* const text = read_text(load<void*>(address_of(cells, index)), &size);
  if (!text && size < 0) {
    const std::string_view null = null_text(cells);
    return size == -1 ? null : null.data() + null.size() + 1;
  }
  if (!text) refuse("an object is not text");
  return {text, size_t(size)};
}

// Remembers the codes of short texts, which is several times quicker than a kernel's exact table.
class RecentTexts {
 public:
  template <class Encode>
  int32_t code_of(std::string_view text, Encode encode) {
    const size_t size = text.size();
    if (size == 0 || size > 16) return encode(text);
    // With the size, two words hold every byte. Their parts overlap, in place of a branch on it.
    const char* const bytes = text.data();
    uint64_t head = 0, tail = 0;
    if (size >= 4) {
      const size_t step = size / 8 * 4;
      head = load<uint32_t>(bytes) | uint64_t(load<uint32_t>(bytes + step)) << 32;
      tail = load<uint32_t>(bytes + size - 4 - step) | uint64_t(load<uint32_t>(bytes + size - 4))
                                                           << 32;
    } else {
      head = uint8_t(bytes[0]) | uint8_t(bytes[size / 2]) << 8 | uint8_t(bytes[size - 1]) << 16;
    }
    Entry& entry = entries_[(head * kMixer + (tail ^ tail >> 29)) * kMixer >> (64 - kBits)];
    if ((entry.head ^ head) | (entry.tail ^ tail) | (entry.size ^ size))
      entry = {head, tail, uint32_t(size), encode(text)};
    return entry.code;
  }

 private:
  struct Entry {
    uint64_t head, tail;
    uint32_t size;
    int32_t code;
  };
  static constexpr int kBits = 9;
  Entry entries_[1 << kBits] = {};
};

// A column of objects often repeats a few, whose codes are found by their addresses. No object
// can be freed meanwhile, for the caller holds the GIL.
template <class Encode>
void encode_objects(const Cells& cells, size_t first, size_t count, Encode code_of,
                    int32_t* target) {
  constexpr int kBits = 10;
  constexpr size_t kAhead = 16;
  const void* objects[1 << kBits] = {};
  int32_t codes[1 << kBits];
  for (size_t i = 0; i < count; ++i) {
    const void* const object = load<void*>(address_of(cells, first + i));
    const size_t slot = uint64_t(uintptr_t(object)) * kMixer >> (64 - kBits);
    if (i + kAhead < count) __builtin_prefetch(load<void*>(address_of(cells, first + i + kAhead)));
    if (objects[slot] != object || !object) {
      codes[slot] = code_of(cells, first + i);
      objects[slot] = object;
    }
    target[i] = codes[slot];
  }
}

// Writes `read_word(index)` for each index of a dictionary. pandas marks a null by the index -1.
template <class ReadWord, class ReadNull, class T>
void read_indices(const Piece& piece, size_t first, size_t count, ReadWord read_word,
                  ReadNull read_null, T* target) {
  constexpr size_t kAtOnce = 256;
  int64_t indices[kAtOnce];
  Cells bare = piece.cells;
  bare.valid = nullptr;
  std::optional<T> null;
  for (size_t done = 0; done < count; done += kAtOnce) {
    const size_t size = std::min(kAtOnce, count - done);
    read_numbers(bare, first + done, size, indices);
    for (size_t i = 0; piece.cells.valid && i < size; ++i)
      if (is_null(piece.cells, first + done + i)) indices[i] = -1;
    for (size_t i = 0; i < size; ++i) {
      const size_t word = size_t(indices[i]);
      if (word < piece.words.size) {
        target[done + i] = read_word(word);
        continue;
      }
      if (indices[i] != -1) refuse("an index is beyond its dictionary");
      if (!null) null = read_null();
      target[done + i] = *null;
    }
  }
}

}  // namespace

template <class T>
void read_numbers(const Cells& cells, size_t first, size_t count, T* target) {
  const auto read = [&](auto kind) {
    for (size_t i = 0; i < count; ++i)
      target[i] = T(load<decltype(kind)>(address_of(cells, first + i)));
  };
  switch (cells.format) {
    case Format::UInt8: read(uint8_t()); break;
    case Format::Int8: read(int8_t()); break;
    case Format::UInt16: read(uint16_t()); break;
    case Format::Int16: read(int16_t()); break;
    case Format::UInt32: read(uint32_t()); break;
    case Format::Bool:
      for (size_t i = 0; i < count; ++i) target[i] = *address_of(cells, first + i) != 0;
      break;
    case Format::Bits:
      for (size_t i = 0; i < count; ++i) target[i] = bit(cells.data, cells.first_bit + first + i);
      break;
    default: read_column(cells.column(), first, count, target);
  }
  for (size_t i = 0; (cells.valid || cells.mask) && i < count; ++i) {
    if (!is_null(cells, first + i)) continue;
    if (std::is_integral_v<T>) refuse("an integer is missing");
    target[i] = std::numeric_limits<T>::quiet_NaN();
  }
}

template void read_numbers(const Cells&, size_t, size_t, double*);
template void read_numbers(const Cells&, size_t, size_t, int64_t*);

void encode(const Encoder& look_up, const Piece& piece, size_t first, size_t count,
            ReadText read_text, int32_t* target) {
  constexpr size_t kWorthACache = 64;
  const auto code_of = [&](const Cells& cells, size_t index) {
    return look_up(text_at(cells, index, read_text));
  };
  const auto code_of_null = [&] { return look_up(null_text(piece.cells)); };
  const auto code_of_word = [&](size_t word) {
    return piece.codes ? piece.codes[word] : code_of(piece.words, word);
  };
  if (piece.words.format != Format::Unknown)
    return read_indices(piece, first, count, code_of_word, code_of_null, target);
  if (count < kWorthACache) {
    for (size_t i = 0; i < count; ++i) target[i] = code_of(piece.cells, first + i);
    return;
  }
  RecentTexts recent;
  const auto recall = [&](const Cells& cells, size_t index) {
    return recent.code_of(text_at(cells, index, read_text), look_up);
  };
  if (piece.cells.format == Format::Objects)
    return encode_objects(piece.cells, first, count, recall, target);
  for (size_t i = 0; i < count; ++i) target[i] = recall(piece.cells, first + i);
}

void read_texts(const TextStore& store, const Piece& piece, size_t first, size_t count,
                std::string_view* target) {
  const auto word_at = [&](size_t word) {
    return piece.codes ? store[size_t(piece.codes[word])] : text_at(piece.words, word, nullptr);
  };
  const auto null = [&] { return null_text(piece.cells); };
  if (piece.words.format != Format::Unknown)
    return read_indices(piece, first, count, word_at, null, target);
  for (size_t i = 0; i < count; ++i) target[i] = text_at(piece.cells, first + i, nullptr);
}

}  // namespace ortcy::direct
