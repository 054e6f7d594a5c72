// The three things that ortcy assumes of the onnxruntime package's objects, because neither that
// package nor the C API offers a call for them. tests/dropin fails if one stops being true.
#pragma once

#include <Python.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#ifdef __APPLE__
#include <malloc/malloc.h>
#else
#include <malloc.h>
#endif

namespace ortcy {

// A pybind11 instance begins with a pointer to its C++ object. Loading the runtime checks this.
inline void* wrapped_object(PyObject* instance) { return *reinterpret_cast<void**>(instance + 1); }

// Makes one OrtValue share the content of another, as its own assignment does.
inline void share_value(void* target, const void* source) {
  struct Value {
    std::shared_ptr<void> content;
    const void* type;
  };
  *static_cast<Value*>(target) = *static_cast<const Value*>(source);
}

// RunOptions with a `terminate` of their own, so that a time limit stops one run and not all that
// share the original. The rest is borrowed: keep the original alive, and release these with `free`.
inline void* borrow_run_options(void* original) {
#ifdef __APPLE__
  const size_t size = malloc_size(original);
#elif defined(_WIN32)
  const size_t size = _msize(original);
#else
  const size_t size = malloc_usable_size(original);
#endif
  void* copy = std::malloc(size);
  return copy ? std::memcpy(copy, original, size) : nullptr;
}

}  // namespace ortcy
