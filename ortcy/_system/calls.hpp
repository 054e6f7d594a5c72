// Every call that only POSIX or glibc has, for compiled code. The kernels need none.
#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace ortcy::os {

// Null if it fails, and `loading_error` then says why. The library stays loaded.
inline void* load_library(const char* path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
inline const char* loading_error() { return dlerror(); }
inline void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

inline int process_id() { return getpid(); }

// glibc would keep what was freed in the middle of its heap.
inline void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// Makes `exit` end the process before any destructor runs, if `kIsUnsafe()` by then. Only glibc
// tells a handler the exit status, so elsewhere this does nothing.
template <bool (*kIsUnsafe)()>
void skip_destructors_if() {
#ifdef __GLIBC__
  // Handlers run last to first, so this one precedes the destructors.
  on_exit(
      [](int status, void*) {
        if (!kIsUnsafe()) return;
        fcloseall();  // flushes as `exit` does; `fflush` would wait for a thread that reads stdin
        _exit(status);
      },
      nullptr);
#endif
}

}  // namespace ortcy::os
