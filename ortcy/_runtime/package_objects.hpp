// What ortcy assumes of the onnxruntime package's objects, because neither that package nor the
// C API offers a call for it. Each process verifies an assumption before it first relies on it.
#pragma once

#include <Python.h>

#include <memory>

namespace ortcy {

// A pybind11 instance begins with a pointer to its C++ object.
inline void* wrapped_object(PyObject* instance) { return *reinterpret_cast<void**>(instance + 1); }

// On Windows the package is built by MSVC, whose shared_ptr counts its owners in another way than
// ours. An OrtValue's content is then never shared.
#ifdef _WIN32
constexpr bool kHasOurStandardLibrary = false;
#else
constexpr bool kHasOurStandardLibrary = true;
#endif

struct ValueLayout {
  std::shared_ptr<void> content;
  const void* type;
};

// Makes one OrtValue share the content of another, as its own assignment does.
inline void share_value(void* target, const void* source) {
  *static_cast<ValueLayout*>(target) = *static_cast<const ValueLayout*>(source);
}

inline long owner_count(const void* value) {
  return static_cast<const ValueLayout*>(value)->content.use_count();
}

// Whether two new tensors look as ValueLayout says: two pointers of their own, then one in common.
// It follows no pointer, so it is safe on any other layout.
inline bool have_value_layout(const void* first, const void* second) {
  const auto *a = static_cast<void* const*>(first), *b = static_cast<void* const*>(second);
  return a[0] && b[0] && a[0] != b[0] && a[1] && b[1] && a[1] != b[1] && a[2] && a[2] == b[2];
}

}  // namespace ortcy
