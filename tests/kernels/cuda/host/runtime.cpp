// Runs a grid on the host, one block at a time, with a coroutine for each thread.
//
// The kernels are compiled with the sanitizers' checks, which call the hooks at the end of this
// file. So a stray access becomes a message for the test, and is never made.

#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "cuda.h"

Coordinate threadIdx, blockIdx;

// The linker's bounds of this library, which holds the shared memory.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];

struct Region {
    uintptr_t start, stop, writable;
};

namespace {

constexpr int WARP = 32, MOST_THREADS = 1024, STACK_BYTES = 32 << 10;
enum State { READY, AT_BALLOT, AT_BARRIER, DONE };

struct Thread {
    ucontext_t context;
    State state;
    unsigned ballot;
    char stack[STACK_BYTES];
};

Thread threads[MOST_THREADS];
ucontext_t scheduler;
void (*kernel)(const void*);
char argument[4096];
const Region *regions, *regions_end;
const char* fault;

void suspend(State state) {
    threads[threadIdx.x].state = state;
    swapcontext(&threads[threadIdx.x].context, &scheduler);
}

void fail(const char* message) {
    fault = message;
    suspend(DONE);
}

bool all_are(State state, int first, int count) {
    const auto has_state = [&](const Thread& thread) { return thread.state == state; };
    return std::all_of(threads + first, threads + first + count, has_state);
}

// Wake the threads whose wait is over, and say whether there were any.
bool wake(int n_threads) {
    if (all_are(AT_BARRIER, 0, n_threads)) {
        for (int i = 0; i < n_threads; ++i) threads[i].state = READY;
        return true;
    }
    bool woke = false;
    for (int first = 0; first < n_threads; first += WARP) {
        if (!all_are(AT_BALLOT, first, WARP)) continue;
        Thread* const warp = threads + first;
        unsigned ballot = 0;
        for (int lane = 0; lane < WARP; ++lane) ballot |= warp[lane].ballot << lane;
        for (int lane = 0; lane < WARP; ++lane) {
            warp[lane].ballot = ballot;
            warp[lane].state = READY;
        }
        woke = true;
    }
    return woke;
}

void run_block(int n_threads, bool backwards) {
    for (int i = 0; i < n_threads; ++i) {
        ucontext_t& context = threads[i].context;
        if (!context.uc_link) getcontext(&context);
        context.uc_link = &scheduler;
        context.uc_stack.ss_sp = threads[i].stack;
        context.uc_stack.ss_size = STACK_BYTES;
        makecontext(&context, [] { kernel(argument), suspend(DONE); }, 0);
        threads[i].state = READY;
    }
    do {
        for (int i = 0; i < n_threads && !fault; ++i) {
            threadIdx.x = backwards ? n_threads - 1 - i : i;
            Thread& thread = threads[threadIdx.x];
            if (thread.state == READY) swapcontext(&scheduler, &thread.context);
        }
    } while (!fault && wake(n_threads));
    if (!fault && !all_are(DONE, 0, n_threads)) fault = "some threads missed a barrier";
}

void check(uintptr_t address, size_t size, bool writes) {
    if (address >= uintptr_t(__ehdr_start) && address < uintptr_t(_end)) return;
    for (const Region* region = regions; region != regions_end; ++region)
        if (address >= region->start && address + size <= region->stop)
            if (region->writable || !writes) return;
    fail(writes ? "a write is out of bounds" : "a read is out of bounds");
}

}  // namespace

void __syncthreads() { suspend(AT_BARRIER); }

unsigned __ballot_sync(unsigned mask, bool vote) {
    if (mask != ~0u) fail("only whole warps may vote");
    threads[threadIdx.x].ballot = vote;
    suspend(AT_BALLOT);
    return threads[threadIdx.x].ballot;
}

extern "C" {

void allow(const Region* first, int count) { regions = first, regions_end = first + count; }

// Returns what went wrong, or null. A race shows as a result that depends on `backwards`.
const char* run_grid(
    void (*entry)(const void*), int n_blocks, int n_threads, const void* bytes, int n_bytes,
    bool backwards
) {
    kernel = entry, fault = nullptr;
    std::memcpy(argument, bytes, n_bytes);
    for (int i = 0; i < n_blocks && !fault; ++i) {
        blockIdx.x = backwards ? n_blocks - 1 - i : i;
        run_block(n_threads, backwards);
    }
    return fault;
}

#define HOOKS(SIZE)                                                                        \
    void __asan_load##SIZE##_noabort(uintptr_t address) { check(address, SIZE, false); } \
    void __asan_store##SIZE##_noabort(uintptr_t address) { check(address, SIZE, true); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __asan_loadN_noabort(uintptr_t address, size_t size) { check(address, size, false); }
void __asan_storeN_noabort(uintptr_t address, size_t size) { check(address, size, true); }
void __ubsan_handle_type_mismatch_v1(void*, void*) { fail("an access is misaligned"); }
void __ubsan_handle_out_of_bounds(void*, void*) { fail("an index is past a shared array"); }
}
