/* Which x86-64 kernels this processor runs. The compiler's run-time library reads CPUID once, at
 * start-up, so each question costs a load. */
#ifndef TARE_CRYPTO_X86_FEATURES_H
#define TARE_CRYPTO_X86_FEATURES_H

#include <stdbool.h>

#if defined(__x86_64__) && defined(__GNUC__) && defined(__SSE2__)
#define TARE_X86 1

static inline bool tare_x86_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
}

static inline bool tare_x86_has_avx512(void) {
    return tare_x86_has_avx2() && __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
}

static inline bool tare_x86_has_aes(void) {
    return __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul") &&
           __builtin_cpu_supports("sse4.1");
}

/* Older compilers cannot ask for VAES, ADX or SHA. Every processor with VPCLMULQDQ has them. */
#if __GNUC__ >= 11 || (defined(__clang__) && __clang_major__ >= 19)
#define TARE_X86_SUPPORTS_RECENT(name) __builtin_cpu_supports(name)
#else
#define TARE_X86_SUPPORTS_RECENT(name) __builtin_cpu_supports("vpclmulqdq")
#endif

static inline bool tare_x86_has_vaes(void) {
    bool vaes = TARE_X86_SUPPORTS_RECENT("vaes");
    return vaes && tare_x86_has_aes() && tare_x86_has_avx512() &&
           __builtin_cpu_supports("vpclmulqdq");
}

static inline bool tare_x86_has_adx(void) {
    return tare_x86_has_avx2() && TARE_X86_SUPPORTS_RECENT("adx");
}

static inline bool tare_x86_has_sha(void) {
    return __builtin_cpu_supports("sse4.1") && TARE_X86_SUPPORTS_RECENT("sha");
}

#else
#define TARE_X86 0
#endif

#endif
