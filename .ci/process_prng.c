// The one function of bcryptprimitives.dll that polars needs. Wine 8 lacks that library.
#include <windows.h>
// It must come after windows.h.
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T count) {
  return RtlGenRandom(bytes, (ULONG)count);
}
