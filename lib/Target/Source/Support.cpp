//===- Support.cpp - Small functions of generated source ------------------===//

#include "Support.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mdhc::source;

namespace {
struct Helper {
  StringLiteral name, text;
};
} // namespace

/// Each may use those before it.
static constexpr Helper kHelpers[] = {
    {"floor_div", R"(
MDHC_INLINE int64_t mdhc_floor_div(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
})"},
    {"ceil_div", R"(
MDHC_INLINE int64_t mdhc_ceil_div(int64_t a, int64_t b) {
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
})"},
    {"high_product", R"(
MDHC_INLINE int64_t mdhc_high_product(int64_t a, int64_t b, bool is_signed) {
  uint64_t a0 = (uint32_t)a, a1 = (uint64_t)a >> 32;
  uint64_t b0 = (uint32_t)b, b1 = (uint64_t)b >> 32;
  uint64_t middle = a1 * b0 + (a0 * b0 >> 32);
  uint64_t high = a1 * b1 + (middle >> 32) + ((a0 * b1 + (uint32_t)middle) >> 32);
  return (int64_t)(is_signed ? high - (a < 0 ? b : 0) - (b < 0 ? a : 0) : high);
})"},
    {"ctpop", R"(
MDHC_INLINE int mdhc_ctpop(uint64_t x, int width) {
  int count = 0;
  for (int bit = 0; bit < width; ++bit)
    count += x >> bit & 1;
  return count;
})"},
    {"ctlz", R"(
MDHC_INLINE int mdhc_ctlz(uint64_t x, int width) {
  for (; x; x >>= 1)
    --width;
  return width;
})"},
    {"cttz", R"(
MDHC_INLINE int mdhc_cttz(uint64_t x, int width) {
  return mdhc_ctpop(~x & (x - 1), width);
})"},
    {"bits_of_float", R"(
MDHC_INLINE int32_t mdhc_bits_of_float(float x) {
  union { float from; int32_t to; } both = {x};
  return both.to;
})"},
    {"float_of_bits", R"(
MDHC_INLINE float mdhc_float_of_bits(int32_t x) {
  union { int32_t from; float to; } both = {x};
  return both.to;
})"},
    {"bits_of_double", R"(
MDHC_INLINE int64_t mdhc_bits_of_double(double x) {
  union { double from; int64_t to; } both = {x};
  return both.to;
})"},
    {"double_of_bits", R"(
MDHC_INLINE double mdhc_double_of_bits(int64_t x) {
  union { int64_t from; double to; } both = {x};
  return both.to;
})"},
    {"float_of_half", R"(
MDHC_INLINE float mdhc_float_of_half(uint16_t x) {
  int32_t rest = x & 0x7fff;
  float size = rest < 0x400 ? rest / 16777216.0f
      : mdhc_float_of_bits((rest << 13) + (rest < 0x7c00 ? 0x38000000 : 0x70000000));
  return x & 0x8000 ? -size : size;
})"},
    {"half_of_float", R"(
MDHC_INLINE uint16_t mdhc_half_of_float(float x) {
  int32_t bits = mdhc_bits_of_float(x), rest = bits & 0x7fffffff;
  int32_t size = rest > 0x7f800000 ? 0x7e00
      : rest >= 0x477ff000 ? 0x7c00
      : rest < 0x38800000 ? mdhc_bits_of_float(mdhc_float_of_bits(rest) + 0.5f) - 0x3f000000
      : (rest - 0x38000000 + 0xfff + (rest >> 13 & 1)) >> 13;
  return (uint16_t)(bits < 0 ? size | 0x8000 : size);
})"},
    {"float_of_bfloat", R"(
MDHC_INLINE float mdhc_float_of_bfloat(uint16_t x) {
  return mdhc_float_of_bits((int32_t)((uint32_t)x << 16));
})"},
    {"bfloat_of_float", R"(
MDHC_INLINE uint16_t mdhc_bfloat_of_float(float x) {
  uint32_t bits = (uint32_t)mdhc_bits_of_float(x);
  return (uint16_t)(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
})"},
    {"overlap", R"(
MDHC_INLINE bool mdhc_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  return (uintptr_t)a < (uintptr_t)b + b_bytes && (uintptr_t)b < (uintptr_t)a + a_bytes;
})"},
    {"aligned", R"(
template <int bytes>
static __device__ inline void *mdhc_aligned(const void *address) {
  return __builtin_assume_aligned(address, bytes);
})"},
    {"start_copy", R"(
// Reads the first `present` bytes, and fills up with zeros.
template <int bytes>
static __device__ inline void mdhc_start_copy(void *to, const void *from, int present) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
               :: "r"((uint32_t)__cvta_generic_to_shared(to)), "l"(from), "n"(bytes), "r"(present)
               : "memory");
#else
  memset(to, 0, bytes);
  memcpy(to, from, present);
#endif
})"},
    {"commit_copies", R"(
static __device__ inline void mdhc_commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
})"},
    {"await_copies", R"(
template <int except>
static __device__ inline void mdhc_await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(except) : "memory");
#endif
})"},
    {"load_matrices", R"cuda(
// Thread 8 m + r says where row r of matrix m starts. Needs sm_75.
#define MDHC_LDMATRIX(shape, trans, registers)                                  \
  asm volatile("ldmatrix.sync.aligned.m8n8" shape trans ".shared.b16 " registers \
               ", [%4];" : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]),     \
               "+r"(words[3]) : "r"((uint32_t)__cvta_generic_to_shared(row)) : "memory")
template <int count, bool transposed>
static __device__ inline void mdhc_load_matrices(void *fragment, const void *row) {
  uint32_t words[4] = {};
#ifdef __CUDA_ARCH__
  if (count == 1 && transposed) MDHC_LDMATRIX(".x1", ".trans", "{%0}");
  if (count == 1 && !transposed) MDHC_LDMATRIX(".x1", "", "{%0}");
  if (count == 2 && transposed) MDHC_LDMATRIX(".x2", ".trans", "{%0, %1}");
  if (count == 2 && !transposed) MDHC_LDMATRIX(".x2", "", "{%0, %1}");
  if (count == 4 && transposed) MDHC_LDMATRIX(".x4", ".trans", "{%0, %1, %2, %3}");
  if (count == 4 && !transposed) MDHC_LDMATRIX(".x4", "", "{%0, %1, %2, %3}");
#endif
  memcpy(fragment, words, 4 * count);
})cuda"},
    {"mma", R"cuda(
// Adds the product of two fragments to `sums`. Needs sm_80.
enum mdhc_mma_type { MDHC_F16, MDHC_BF16, MDHC_F32, MDHC_I8 };
#define MDHC_MMA(shape, types)                                                 \
  asm("mma.sync.aligned." shape ".row.col." types                              \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"       \
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])                         \
      : "r"(ab[0]), "r"(ab[1]), "r"(ab[2]), "r"(ab[3]), "r"(ab[4]), "r"(ab[5]))
template <mdhc_mma_type type>
static __device__ inline void mdhc_mma(void *sums, const void *a, const void *b) {
  uint32_t ab[6], c[4];
  memcpy(ab, a, 16);
  memcpy(ab + 4, b, 8);
  memcpy(c, sums, 16);
#if __CUDA_ARCH__ >= 800
  for (int word = 0; type == MDHC_F32 && word < 6; ++word)
    asm("cvt.rna.tf32.f32 %0, %0;" : "+r"(ab[word]));
  if (type == MDHC_F16) MDHC_MMA("m16n8k16", "f32.f16.f16.f32");
  if (type == MDHC_BF16) MDHC_MMA("m16n8k16", "f32.bf16.bf16.f32");
  if (type == MDHC_F32) MDHC_MMA("m16n8k8", "f32.tf32.tf32.f32");
  if (type == MDHC_I8) MDHC_MMA("m16n8k32", "s32.s8.s8.s32");
#else
  __trap();
#endif
  memcpy(sums, c, 16);
})cuda"},
};

std::string Helpers::use(StringRef name) {
  const Helper *helper =
      find_if(kHelpers, [&](const Helper &each) { return each.name == name; });
  for (const Helper &earlier : ArrayRef(kHelpers, helper))
    if (helper->text.contains(("mdhc_" + earlier.name + "(").str()))
      use(earlier.name);
  used.insert(helper - kHelpers);
  return ("mdhc_" + name).str();
}

std::string Helpers::print() const {
  std::string text;
  for (unsigned index : used)
    text += (kHelpers[index].text + "\n").str();
  return text;
}
