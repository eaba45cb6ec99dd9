#pragma once

// Compiles a function once for each level of vector instructions, and picks one as the library
// loads, so that one build is fast on new processors and runs on old ones.
// Clang fails to emit some of the inline functions that clones call.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define UPWELL_VECTORIZED [[gnu::target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")]]
#else
#define UPWELL_VECTORIZED
#endif
