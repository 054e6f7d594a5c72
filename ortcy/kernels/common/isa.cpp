#include "common/isa.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ortcy {

// Not __builtin_cpu_supports, which needs a library that clang lacks on Windows.
static Isa best_isa() {
#if defined(__x86_64__)
  const auto has = [](unsigned bits, unsigned needed) { return (bits & needed) == needed; };
  unsigned eax, ebx, ecx, edx, saved;
  // All that per_isa.hpp lets the compiler use: a hypervisor may hide any one of them.
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
      !has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT) ||
      !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
    return Isa::Portable;
  // The registers that the operating system saves when it switches threads.
  constexpr unsigned kAvxRegisters = 0x06, kAvx512Registers = 0xE0;
  asm volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (has(saved, kAvxRegisters) && has(ebx, bit_AVX2 | bit_BMI | bit_BMI2)) {
    const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    return has(saved, kAvx512Registers) && has(ebx, avx512) ? Isa::Avx512 : Isa::Avx2;
  }
#endif
  return Isa::Portable;
}

// It is asked as the library loads, for a local static has a lock, which a fork could leave held.
static const Isa kBestIsa = best_isa();

const char* isa_name(Isa isa) {
  return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "portable";
}

bool cpu_supports(Isa isa) { return isa <= kBestIsa; }

Isa selected_isa() {
  const char* variable = std::getenv("ORTCY_ISA");
  const std::string forced = variable ? variable : "";
  for (const Isa isa : {Isa::Avx512, Isa::Avx2, Isa::Portable}) {
    if (!forced.empty() && forced != isa_name(isa)) continue;
    if (cpu_supports(isa)) return isa;
    if (!forced.empty())
      throw std::invalid_argument("ORTCY_ISA is '" + forced + "', which this CPU lacks; unset it");
  }
  throw std::invalid_argument("ORTCY_ISA is '" + forced +
                              "'; set it to avx512, avx2 or portable, or unset it");
}

}  // namespace ortcy
