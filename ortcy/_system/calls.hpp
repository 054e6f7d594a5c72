// Every call that differs between operating systems, for compiled code. The kernels need none.
#pragma once

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#else
#include <dlfcn.h>
#include <unistd.h>
#endif

#include <cstdio>
#include <cstdlib>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "ortcy/ort_abi.h"

namespace ortcy::os {

inline const ORTCHAR_T* as_path(const char* encoded) {
  return reinterpret_cast<const ORTCHAR_T*>(encoded);
}

// `load_library` gives null if it fails, and `loading_error` then says why. A library stays loaded.
#ifdef _WIN32

inline void* load_library(const wchar_t* path) {
  // Python's search takes only a full path, and finds what the library needs beside it. The
  // system's takes any name, and follows PATH.
  const DWORD as_python = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
  DWORD mode;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // or a damaged file opens a dialog
  HMODULE library = LoadLibraryExW(path, nullptr, as_python);
  if (!library) library = LoadLibraryW(path);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  SetLastError(error);
  return library;
}

inline const char* loading_error() {
  constexpr int kLongest = 256;
  thread_local char message[3 * kLongest];
  wchar_t wide[kLongest] = L"";
  const DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS;
  DWORD size = FormatMessageW(flags, nullptr, GetLastError(), 0, wide, kLongest, nullptr);
  while (size > 0 && (wide[size - 1] <= L' ' || wide[size - 1] == L'.')) wide[--size] = 0;
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, message, sizeof message, nullptr, nullptr);
  return message;
}

inline void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

inline int process_id() { return static_cast<int>(GetCurrentProcessId()); }

#else

inline void* load_library(const char* path) { return dlopen(path, RTLD_NOW | RTLD_LOCAL); }
inline const char* loading_error() { return dlerror(); }
inline void* find_symbol(void* library, const char* name) { return dlsym(library, name); }
inline int process_id() { return getpid(); }

#endif

// glibc would keep what was freed in the middle of its heap.
inline void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// Makes `exit` end the process before any destructor runs, if `kIsUnsafe()` by then. Only glibc
// tells a handler the exit status, so elsewhere this does nothing. Windows needs nothing, for it
// ends the other threads first.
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
