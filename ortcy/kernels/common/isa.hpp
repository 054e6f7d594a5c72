// The choice of instruction set. per_isa.hpp compiles one source for each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ortcy {

// Avx2 includes FMA, F16C, BMI1, BMI2 and POPCNT. Avx512 is its F, BW, DQ and VL parts.
enum class Isa { Portable, Avx2, Avx512 };

const char* isa_name(Isa isa);
bool cpu_supports(Isa isa);

// What ORTCY_ISA names at this moment, else the CPU's best. Throws std::invalid_argument if the
// variable names something unknown or something that this CPU lacks.
Isa selected_isa();

}  // namespace ortcy

#if defined(__x86_64__)
#include <immintrin.h>
// The copy of `name` that per_isa.hpp compiled for `isa`.
#define ORTCY_FOR_ISA(isa, ...)                        \
  ((isa) == ::ortcy::Isa::Avx512 ? avx512::__VA_ARGS__ \
   : (isa) == ::ortcy::Isa::Avx2 ? avx2::__VA_ARGS__   \
                                 : portable::__VA_ARGS__)
#else
#if defined(__aarch64__)
#include <arm_neon.h>
#endif
#define ORTCY_FOR_ISA(isa, ...) (bool(isa) ? portable::__VA_ARGS__ : portable::__VA_ARGS__)
#endif

#define ORTCY_INLINE inline __attribute__((always_inline))
