// WITH_POPCOUNT marks a function that counts bits in its inner loop. It must not throw.
#pragma once

#include <bit>
#include <cstdint>

// Clang hides clones from other files, and the loader would choose one before ThreadSanitizer is ready.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define WITH_POPCOUNT __attribute__((target_clones("popcnt", "default")))
#else
#define WITH_POPCOUNT
#endif
