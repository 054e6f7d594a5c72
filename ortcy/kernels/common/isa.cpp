#include "common/isa.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ortcy {

#if defined(__x86_64__)
// Older compilers have no name for it in __builtin_cpu_supports. It is asked as the library loads,
// for a local static has a lock, which a fork could leave held.
static const bool kHasF16c = [] {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
}();
#endif

const char* isa_name(Isa isa) {
  return isa == Isa::Avx512 ? "avx512" : isa == Isa::Avx2 ? "avx2" : "portable";
}

bool cpu_supports(Isa isa) {
#if defined(__x86_64__)
  // All that per_isa.hpp lets the compiler use: a hypervisor may hide any one of them.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && kHasF16c &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("popcnt");
  if (isa == Isa::Avx2) return avx2;
  if (isa == Isa::Avx512)
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
  return isa == Isa::Portable;
}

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
