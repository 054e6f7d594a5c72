// Memory that a thread reuses from one block of rows to the next.
#pragma once

#include <cstddef>
#include <memory>

namespace ortcy {

// At least `count` elements of the calling thread's buffer for `Purpose`, with any contents,
// aligned to a cache line. Valid until the thread's next call for that purpose.
template <class Purpose, class Element>
Element* thread_scratch(size_t count) {
  struct alignas(64) Line {
    char bytes[64];
  };
  thread_local struct {
    std::unique_ptr<Line[]> lines;
    size_t size = 0;
  } buffer;
  if (const size_t size = count * sizeof(Element) / sizeof(Line) + 1; size > buffer.size) {
    buffer.lines.reset(new Line[size]);
    buffer.size = size;
  }
  return reinterpret_cast<Element*>(buffer.lines.get());
}

}  // namespace ortcy
