// One sparse row, which is what the text operators pass from stage to stage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ortcy::text {

inline constexpr size_t kMaxColumns = UINT32_MAX;
// The widest dense row. Without a limit, one large column index in a tiny model could take any
// amount of memory.
inline constexpr size_t kMaxDenseColumns = size_t{1} << 26;

// Columns increase. An absent entry is 0.
template <class T>
struct Row {
  std::vector<uint32_t> columns;
  std::vector<T> values;

  size_t size() const { return columns.size(); }
  void resize(size_t size) {
    columns.resize(size);
    values.resize(size);
  }
};

// Scratch arrays only grow, so that a row seldom allocates or clears.
template <class T>
T* with_room(std::vector<T>& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size + size / 4);
  return buffer.data();
}

}  // namespace ortcy::text
