// Enough of CUDA for the kernels' own source to compile as C++. runtime.cpp runs it.
#pragma once

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __builtin_assume(condition)
#define __popc __builtin_popcount

struct Coordinate {
    unsigned x;
};
extern Coordinate threadIdx, blockIdx;

void __syncthreads();
unsigned __ballot_sync(unsigned mask, bool vote);

inline int min(int a, int b) { return a < b ? a : b; }
inline long long min(long long a, long long b) { return a < b ? a : b; }

// Give a kernel its one struct, from the bytes that the launcher packed.
template <typename Struct>
void call(void (*kernel)(Struct), const void* bytes) {
    kernel(*static_cast<const Struct*>(bytes));
}
