//===- Runtime.cpp - What generated host code calls -----------------------===//

#include "Support.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc::source;

StringRef mdhc::source::getPrelude(Language language) {
  switch (language) {
  case Language::CUDA:
    return R"c(#include <cuda_runtime.h>

#define MDHC_INLINE static __host__ __device__ inline
#define MDHC_LANES(count, statement) for (int64_t lane = 0; lane < count; ++lane) statement
)c";
  case Language::OpenCL:
    return R"c(#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>

#define MDHC_INLINE static inline
#define MDHC_LANES(count, statement) for (int64_t lane = 0; lane < count; ++lane) statement
#define MDHC_TEXT(...) #__VA_ARGS__
)c";
  case Language::OpenMP:
    break;
  }
  return R"c(
#define MDHC_INLINE static inline
#define MDHC_LANES(count, statement) \
  _Pragma("omp simd") for (int64_t lane = 0; lane < count; ++lane) statement
)c";
}

// Intel's compiler for processors has miscompiled loops over lanes, and has not
// finished vectorizing others.
std::string mdhc::source::getOpenCLKernelPrelude(int64_t maxLanes) {
  std::string text =
      R"c(    "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
    "#ifdef cl_khr_int64_extended_atomics\n"
    "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
    "#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable\n#endif\n"
    "#define MDHC_INLINE static inline\n"
    "typedef char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;\n"
    "typedef uchar uint8_t; typedef ushort uint16_t; typedef uint uint32_t;\n"
    "typedef ulong uint64_t;\n"
    "#ifdef cl_intel_vec_len_hint\n"
    "#define for _Pragma(\"clang loop vectorize(disable)\") for\n#endif\n"
    "#define MDHC_LANES(count, statement) MDHC_LANES##count(statement)\n"
    "#define MDHC_LANES0(s)\n"
)c";
  for (int64_t lane = 0; lane < maxLanes; ++lane)
    text += formatv("    \"#define MDHC_LANES{1}(s) MDHC_LANES{0}(s) {{ const "
                    "int64_t lane = {0}; s; }\\n\"\n",
                    lane, lane + 1);
  return text;
}

static constexpr StringLiteral kCallStart = R"c(
typedef struct {
  // Empty until something fails. Nothing more is started after that.
  char error[256];
  mdhc_memory buffers[MDHC_BUFFERS];
  size_t sizes[MDHC_BUFFERS];
)c";

static constexpr StringLiteral kCallEnd = R"c(} mdhc_call;

static inline void mdhc_fail(mdhc_call *call, const char *format, long long value) {
#ifdef _OPENMP
#pragma omp critical(mdhc_fail)
#endif
  if (!call->error[0])
    snprintf(call->error, sizeof call->error, format, value);
}
)c";

static constexpr StringLiteral kOpenMP = R"c(
static inline void mdhc_begin(mdhc_call *call) { (void)call; }
static inline void mdhc_wait(mdhc_call *call) { (void)call; }
static inline void mdhc_free(mdhc_memory memory) { free(memory); }

static inline mdhc_memory mdhc_allocate(mdhc_call *call, size_t bytes) {
  (void)call;
  return aligned_alloc(64, (bytes + 63) / 64 * 64);
}
)c";

static constexpr StringLiteral kCUDA = R"c(
static inline void mdhc_check(mdhc_call *call, cudaError_t status) {
  if (status != cudaSuccess && !call->error[0])
    snprintf(call->error, sizeof call->error, "CUDA: %s", cudaGetErrorString(status));
}

static inline void mdhc_begin(mdhc_call *call) { mdhc_check(call, cudaFree(NULL)); }
static inline void mdhc_wait(mdhc_call *call) { mdhc_check(call, cudaDeviceSynchronize()); }
static inline void mdhc_free(mdhc_memory memory) { cudaFree(memory); }

static inline mdhc_memory mdhc_allocate(mdhc_call *call, size_t bytes) {
  mdhc_memory memory = NULL;
  mdhc_check(call, cudaMalloc(&memory, bytes));
  return memory;
}

static inline void mdhc_copy(mdhc_call *call, mdhc_memory to, size_t to_offset,
                             const void *from, size_t from_offset, size_t bytes) {
  if (!call->error[0] && bytes)
    mdhc_check(call, cudaMemcpy((char *)to + to_offset, (const char *)from + from_offset, bytes,
                                cudaMemcpyDefault));
}

static inline void mdhc_upload(mdhc_call *call, mdhc_memory to, size_t offset, const void *from,
                               size_t bytes) {
  mdhc_copy(call, to, offset, from, 0, bytes);
}

static inline void mdhc_download(mdhc_call *call, void *to, mdhc_memory from, size_t offset,
                                 size_t bytes) {
  mdhc_copy(call, to, 0, from, offset, bytes);
}
)c";

static constexpr StringLiteral kOpenCLFields = R"c(  cl_command_queue queue;
  cl_kernel kernels[MDHC_KERNELS];
)c";

static constexpr StringLiteral kOpenCL = R"c(
static inline void mdhc_check(mdhc_call *call, cl_int status) {
  if (status != CL_SUCCESS)
    mdhc_fail(call, "OpenCL: error %lld", status);
}

// Set once, for all calls.
static cl_device_id mdhc_device;
static cl_context mdhc_context;
static cl_program mdhc_program;
static mdhc_call mdhc_setup;

// Takes the first GPU, or else the first device.
static void mdhc_set_up(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  clGetPlatformIDs(16, platforms, &count);
  for (int any = 0; any < 2; ++any)
    for (cl_uint index = 0; index < count && index < 16 && !mdhc_device; ++index)
      if (clGetDeviceIDs(platforms[index], any ? CL_DEVICE_TYPE_ALL : CL_DEVICE_TYPE_GPU, 1,
                         &mdhc_device, NULL) != CL_SUCCESS)
        mdhc_device = NULL;
  if (!mdhc_device) {
    mdhc_fail(&mdhc_setup, "OpenCL: there is no device; install a driver", 0);
    return;
  }
  cl_int status;
  const char *source = mdhc_source;
  cl_device_fp_config floats = 0;
  clGetDeviceInfo(mdhc_device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
  const char *flags = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                          ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
  mdhc_context = clCreateContext(NULL, 1, &mdhc_device, NULL, NULL, &status);
  if (status == CL_SUCCESS)
    mdhc_program = clCreateProgramWithSource(mdhc_context, 1, &source, NULL, &status);
  if (status == CL_SUCCESS)
    status = clBuildProgram(mdhc_program, 1, &mdhc_device, flags, NULL, NULL);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    static char said[1 << 16];
    clGetProgramBuildInfo(mdhc_program, mdhc_device, CL_PROGRAM_BUILD_LOG, sizeof said, said, NULL);
    snprintf(mdhc_setup.error, sizeof mdhc_setup.error, "OpenCL cannot build: %.200s", said);
  }
  mdhc_check(&mdhc_setup, status);
}

static inline void mdhc_begin(mdhc_call *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, mdhc_set_up);
  *call = mdhc_setup;
  cl_int status = CL_SUCCESS;
  if (!call->error[0])
    call->queue = clCreateCommandQueue(mdhc_context, mdhc_device, 0, &status);
  mdhc_check(call, status);
}

static inline void mdhc_wait(mdhc_call *call) {
  if (!call->queue)
    return;
  mdhc_check(call, clFinish(call->queue));
  for (int index = 0; index < MDHC_KERNELS; ++index)
    if (call->kernels[index])
      clReleaseKernel(call->kernels[index]);
  clReleaseCommandQueue(call->queue);
}

static inline void mdhc_free(mdhc_memory memory) { clReleaseMemObject(memory); }

static inline mdhc_memory mdhc_allocate(mdhc_call *call, size_t bytes) {
  cl_int status;
  mdhc_memory memory = clCreateBuffer(mdhc_context, CL_MEM_READ_WRITE, bytes, NULL, &status);
  mdhc_check(call, status);
  return memory;
}

static inline void mdhc_copy(mdhc_call *call, mdhc_memory to, size_t to_offset, mdhc_memory from,
                             size_t from_offset, size_t bytes) {
  if (!call->error[0] && bytes && (to != from || to_offset != from_offset))
    mdhc_check(call, clEnqueueCopyBuffer(call->queue, from, to, from_offset, to_offset, bytes, 0,
                                         NULL, NULL));
}

static inline void mdhc_upload(mdhc_call *call, mdhc_memory to, size_t offset, const void *from,
                               size_t bytes) {
  if (!call->error[0] && bytes)
    mdhc_check(call, clEnqueueWriteBuffer(call->queue, to, CL_TRUE, offset, bytes, from, 0, NULL,
                                          NULL));
}

static inline void mdhc_download(mdhc_call *call, void *to, mdhc_memory from, size_t offset,
                                 size_t bytes) {
  if (!call->error[0] && bytes)
    mdhc_check(call, clEnqueueReadBuffer(call->queue, from, CL_TRUE, offset, bytes, to, 0, NULL,
                                         NULL));
}

typedef struct {
  size_t bytes;
  const void *value;
} mdhc_argument;
#define MDHC_PASS(type, value) {sizeof(type), &(type){value}}

// The arguments end with one of no bytes.
static inline void mdhc_launch(mdhc_call *call, int number, const char *name, size_t groups,
                               size_t width, const mdhc_argument *arguments) {
  if (call->error[0])
    return;
  cl_int status = CL_SUCCESS;
  cl_kernel *kernel = &call->kernels[number];
  if (!*kernel)
    *kernel = clCreateKernel(mdhc_program, name, &status);
  for (cl_uint index = 0; status == CL_SUCCESS && arguments[index].bytes; ++index)
    status = clSetKernelArg(*kernel, index, arguments[index].bytes, arguments[index].value);
  size_t threads = groups * width;
  if (status == CL_SUCCESS)
    status = clEnqueueNDRangeKernel(call->queue, *kernel, 1, NULL, &threads, &width, 0, NULL, NULL);
  mdhc_check(call, status);
}
)c";

static constexpr StringLiteral kBuffers = R"c(
static inline void mdhc_release(mdhc_call *call, int slot) {
  if (call->buffers[slot])
    mdhc_free(call->buffers[slot]);
  call->buffers[slot] = NULL;
}

// Keeps the slot's memory if that is large enough.
static inline mdhc_memory mdhc_reserve(mdhc_call *call, int slot, size_t bytes) {
  if (call->error[0] || (call->buffers[slot] && call->sizes[slot] >= bytes))
    return call->buffers[slot];
  mdhc_release(call, slot);
  call->sizes[slot] = bytes;
  if (bytes >> 56 || !(call->buffers[slot] = mdhc_allocate(call, bytes ? bytes : 1)))
    mdhc_fail(call, "out of memory: cannot allocate %lld bytes", (long long)bytes);
  return call->buffers[slot];
}

static inline void mdhc_end(mdhc_call *call) {
  mdhc_wait(call);
  for (int slot = 0; slot < MDHC_BUFFERS; ++slot)
    mdhc_release(call, slot);
}
)c";

std::string mdhc::source::getRuntime(Language language) {
  bool isOpenCL = language == Language::OpenCL;
  return (Twine("\ntypedef ") + (isOpenCL ? "cl_mem " : "void *") +
          "mdhc_memory;\n" + kCallStart +
          (isOpenCL ? kOpenCLFields : StringLiteral("")) + kCallEnd +
          (isOpenCL                     ? kOpenCL
           : language == Language::CUDA ? kCUDA
                                        : kOpenMP) +
          kBuffers)
      .str();
}
