// Just enough of CUDA to run generated source on the host. Each thread of a
// block is a coroutine, and the next one runs when it waits at a barrier.

#include <ucontext.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

#define __global__
#define __host__
#define __device__
#define __shared__ static
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads)

enum cudaError_t { cudaSuccess };
enum { cudaMemcpyDefault, cudaFuncAttributeMaxDynamicSharedMemorySize };

inline const char *cudaGetErrorString(cudaError_t) { return ""; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
inline cudaError_t cudaFuncSetAttribute(auto, int, int) { return cudaSuccess; }
inline cudaError_t cudaFree(void *memory) { return free(memory), cudaSuccess; }
inline cudaError_t cudaMalloc(void **memory, size_t bytes) {
  *memory = memset(malloc(bytes), 0x7f, bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, int) {
  return memmove(to, from, bytes), cudaSuccess;
}

static struct {
  unsigned x;
} threadIdx, blockIdx;
alignas(16) static char mdhc_shared[256 << 10];

static struct {
  ucontext_t scheduler, threads[1024];
  std::function<void()> kernel;
  unsigned width, finished;
  // For each group of a warp, by twice its middle, and then for the block.
  unsigned arrived[2049], passed[2049];
  int shuffled[1024];
} grid;

static void waitFor(unsigned barrier, unsigned count) {
  unsigned before = grid.passed[barrier];
  if (++grid.arrived[barrier] == count)
    grid.arrived[barrier] = 0, ++grid.passed[barrier];
  while (grid.passed[barrier] == before)
    swapcontext(&grid.threads[threadIdx.x], &grid.scheduler);
}

inline void __syncthreads() { waitFor(2048, grid.width); }
inline void __syncwarp(unsigned members) {
  unsigned count = __builtin_popcount(members);
  waitFor(2 * (threadIdx.x / 32 * 32 + __builtin_ctz(members)) + count - 1,
          count);
}
inline void __trap() { abort(); }
inline auto atomicAdd(auto *word, auto value) {
  return __sync_fetch_and_add(word, value);
}
inline auto atomicAnd(auto *word, auto value) {
  return __sync_fetch_and_and(word, value);
}
inline auto atomicOr(auto *word, auto value) {
  return __sync_fetch_and_or(word, value);
}
inline void atomicMin(auto *word, auto value) {
  *word = value < *word ? value : *word;
}
inline void atomicMax(auto *word, auto value) {
  *word = value > *word ? value : *word;
}

static int readLane(int value, unsigned lane) {
  grid.shuffled[threadIdx.x] = value;
  __syncwarp(~0U);
  value = lane < 32 ? grid.shuffled[threadIdx.x / 32 * 32 + lane] : value;
  __syncwarp(~0U);
  return value;
}
inline int __shfl_sync(unsigned, int value, int lane) {
  return readLane(value, lane);
}
inline int __shfl_xor_sync(unsigned, int value, int bits) {
  return readLane(value, threadIdx.x % 32 ^ bits);
}
inline int __shfl_up_sync(unsigned, int value, int distance) {
  return readLane(value, threadIdx.x % 32 - distance);
}
inline int __shfl_down_sync(unsigned, int value, int distance) {
  return readLane(value, threadIdx.x % 32 + distance);
}

static void runThread() {
  grid.kernel();
  ++grid.finished;
  while (true)
    swapcontext(&grid.threads[threadIdx.x], &grid.scheduler);
}

// Stands for kernel<<<blocks, width>>>.
template <typename... Parameters>
static auto launch(void (*kernel)(Parameters...), unsigned blocks,
                   unsigned width, int = 0) {
  return [=](Parameters... arguments) {
    constexpr size_t kStackBytes = 128 << 10;
    char *stacks = static_cast<char *>(malloc(width * kStackBytes));
    grid.kernel = [=] { kernel(arguments...); };
    grid.width = width;
    for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
      for (unsigned index = 0; index < width; ++index) {
        getcontext(&grid.threads[index]);
        grid.threads[index].uc_stack = {stacks + index * kStackBytes, 0,
                                        kStackBytes};
        makecontext(&grid.threads[index], runThread, 0);
      }
      for (grid.finished = 0; grid.finished < width;)
        for (threadIdx.x = 0; threadIdx.x < width; ++threadIdx.x)
          swapcontext(&grid.scheduler, &grid.threads[threadIdx.x]);
    }
    free(stacks);
  };
}
