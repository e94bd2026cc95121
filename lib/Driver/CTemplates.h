//===- CTemplates.h - The text of a library's C API -------------*- C++ -*-===//
//
// CInterface.cpp fills in each `$name$`.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_LIB_DRIVER_CTEMPLATES_H
#define MDHC_LIB_DRIVER_CTEMPLATES_H

#include "llvm/ADT/StringRef.h"

namespace mdhc::templates {

constexpr llvm::StringLiteral kHeader =
    R"(/* The function "$function$", compiled by mdhc for $machine$.
 *
$arrays$ *
 * Arrays are row-major, without gaps, and belong to the caller. Results overlap
 * neither each other nor an argument. Several threads may call at once, each
 * with its own results and workspace.
 */
#ifndef MDHC_$API$_H
#define MDHC_$API$_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum $api$_status {
  $API$_SUCCESS = 0,
  /* Extents that do not agree, an index out of range, a division by zero. */
  $API$_INVALID_INPUT = 1,
  $API$_OUT_OF_MEMORY = 2,
  $API$_WORKSPACE_TOO_SMALL = 3,
  /* This CPU lacks instructions that the library was compiled to use. */
  $API$_UNSUPPORTED_CPU = 4,
  /* For a GPU: there is no driver or device, or it refused the kernels. */
  $API$_NO_DEVICE = 5,
  /* For a GPU: a transfer, a launch or a kernel failed. */
  $API$_DEVICE_ERROR = 6
} $api$_status;

/* Says where and why a call failed. Every function accepts NULL instead. */
typedef struct $api$_error {
  char message[1024];
} $api$_error;

/* Gives the shape of each result that has run-time extents.$shapesNote$ */
$shapesSignature$;

$declarations$
#ifdef __cplusplus
}
#endif

#endif
)";

// `struct call` mirrors mdhc::Call.
constexpr llvm::StringLiteral kSource = R"(#include "interface.h"

#include <stdio.h>
#include <stdlib.h>

struct call {
  const void *const *inputs;
  const int64_t *input_extents;
  void *const *results;
  void *workspace;
  int64_t *result_extents;
  int64_t workspace_bytes;
  const char *message;
  int64_t value;
  int32_t status;
  void *program;
  void *stream;
};

int32_t $entry$(struct call *);

static const int64_t alignment = $alignment$;

static $api$_status fail($api$_status status, $api$_error *error,
                         const char *format, long long value) {
  if (error)
    snprintf(error->message, sizeof error->message, format, value);
  return status;
}

struct span {
  const void *start;
  uint64_t bytes;
};

static bool overlap(struct span a, struct span b) {
  return a.bytes && b.bytes && ((uintptr_t)a.start - (uintptr_t)b.start < b.bytes ||
                                (uintptr_t)b.start - (uintptr_t)a.start < a.bytes);
}

/* A run that only finds shapes has no results, and gives NULL. */
static $api$_status check_overlap(const struct span *spans, $api$_error *error) {
  for (int i = $numInputs$; spans && i < $numInputs$ + $numResults$; ++i)
    for (int j = 0; j < i; ++j)
      if (overlap(spans[i], spans[j]))
        return fail($API$_INVALID_INPUT, error,
                    "result %lld overlaps another array; give it memory of its own",
                    i - $numInputs$);
  return $API$_SUCCESS;
}

$hasFeature$
/* Written once, while the library loads: CPUID is slow in a virtual machine. */
static const char *missing_feature;

__attribute__((constructor)) static void inspect_cpu(void) {
$featureTests$}

static $api$_status conclude(const struct call *call, $api$_error *error) {
  $api$_status status = ($api$_status)call->status;
  return status ? fail(status, error, call->message, call->value) : status;
}

static $api$_status invoke(struct call *call, $api$_error *error) {
  if (missing_feature)
    return fail($API$_UNSUPPORTED_CPU, error, missing_feature, 0);
  $entry$(call);
  return conclude(call, error);
}

/* Of a planned call, with room to align it. */
static size_t workspace_size(const struct call *call) {
  return call->workspace_bytes ? call->workspace_bytes + alignment - 1 : 0;
}

/* Takes the caller's workspace, if there is one. */
static $api$_status use_workspace(struct call *call, void *workspace,
                                  size_t bytes, $api$_error *error) {
  if (workspace && bytes < workspace_size(call))
    return fail($API$_WORKSPACE_TOO_SMALL, error,
                "the workspace must have %lld bytes", workspace_size(call));
  call->workspace = (void *)(((uintptr_t)workspace + alignment - 1) & -alignment);
  return $API$_SUCCESS;
}

$definitions$
$shapesSignature$ {
$planQuery$  if (!status && $shapesNeedRun$)
    status = execute(&call, NULL, NULL, 0, error);
  if (status)
    return status;
$storeShapes$  return status;
}

$workspaceSignature$ {
$planQuery$  if (!status)
    *workspace_bytes = workspace_size(&call);
  return status;
}

$runSignature$ {
$planRun$  const struct span spans[] = {$spans${NULL, 0}};
  return status ? status : execute(&call, spans, workspace, workspace_bytes, error);
}
)";

constexpr llvm::StringLiteral kHostDeclarations =
    R"(/* Gives the size of the workspace that $api$_run needs. */
$workspaceSignature$;

/* Computes the results, which are unspecified after a failure. The workspace
 * needs no alignment or contents; if it is NULL, the call allocates its own. */
$runSignature$;
)";

constexpr llvm::StringLiteral kHostDefinitions =
    R"(static $api$_status execute(struct call *call, const struct span *spans,
                            void *workspace, size_t bytes, $api$_error *error) {
  size_t needed = workspace_size(call);
  void *owned = NULL;
  if (!needed)
    workspace = call; /* Not null, and never touched. */
  else if (!workspace && !(workspace = owned = malloc(bytes = needed)))
    return fail($API$_OUT_OF_MEMORY, error,
                "out of memory for a workspace of %lld bytes", needed);
  $api$_status status = use_workspace(call, workspace, bytes, error);
  if (!status)
    status = check_overlap(spans, error);
  if (!status)
    status = invoke(call, error);
  free(owned);
  return status;
}
)";

constexpr llvm::StringLiteral kDeviceDeclarations =
    R"(/* Gives the size of the workspace that $api$_run_on_device needs. */
$workspaceSignature$;

/* Computes the results, which are unspecified after a failure. The arrays are
 * on the host: it copies them to the device and back, and waits. It allocates
 * its workspace there too, and ignores this one, which may be NULL. */
$runSignature$;

/* The same for arrays in device memory, which start on 16-byte boundaries.
 * Scalars that are not tensors stay on the host. The workspace is in device
 * memory too, and needs no alignment or contents.
 *
 * The work goes to `stream`, $streams$, and may be under way on
 * return. The call waits only to load the program the first time, to exchange
 * a single value such as the verdict of a kernel's checks, or to free memory,
 * as when it needs a workspace and is given NULL. */
$deviceSignature$;

/* Device memory. Uploads and downloads are in order with the work on `stream`,
 * and are done with the host's memory on return. Freeing waits for the NULL
 * stream, and accepts NULL. */
$api$_status $api$_device_allocate(size_t bytes, void **memory, $api$_error *error);
$api$_status $api$_device_free(void *memory, $api$_error *error);
$api$_status $api$_device_upload(
    void *to, const void *from, size_t bytes, void *stream, $api$_error *error);
$api$_status $api$_device_download(
    void *to, const void *from, size_t bytes, void *stream, $api$_error *error);
)";

// The structs mirror those of DeviceProgram.h.
constexpr llvm::StringLiteral kDeviceDefinitions =
    R"(static const struct array_size {
  int64_t bytes;
  int32_t dynamic_extents, is_scalar;
} arrays[] = {$arraySizes${0}};

extern const struct binary $binary$;

static const struct description {
  int32_t (*entry)(struct call *);
  const struct binary *binary;
  const struct array_size *arrays;
  int32_t inputs, results, shapes_need_run;
} program = {$entry$, &$binary$, arrays, $numInputs$, $numResults$, $shapesNeedRun$};

bool $attach$(struct call *, const struct description *);
void mdhcRunFromHost(struct call *);
void mdhcRunOnDevice(struct call *);
int32_t mdhcAllocate(struct call *, uint64_t *, int64_t);
void mdhcRelease(struct call *, uint64_t);
void mdhcUpload(struct call *, uint64_t, const void *, int64_t);
void mdhcDownload(struct call *, void *, uint64_t, int64_t);

static $api$_status execute(struct call *call, const struct span *spans,
                            void *workspace, size_t bytes, $api$_error *error) {
  if (check_overlap(spans, error))
    return $API$_INVALID_INPUT;
  if ($attach$(call, &program))
    mdhcRunFromHost(call);
  return conclude(call, error);
}

static bool is_misaligned(const void *array, int index) {
  return !arrays[index].is_scalar && (uintptr_t)array % 16;
}

$deviceSignature$ {
$planRun$  for (int i = 0; !status && i < program.inputs; ++i)
    if (is_misaligned(inputs[i], i))
      status = fail($API$_INVALID_INPUT, error,
                    "argument %lld must start on a 16-byte boundary", i);
  for (int i = 0; !status && i < program.results; ++i)
    if (is_misaligned(results[i], program.inputs + i))
      status = fail($API$_INVALID_INPUT, error,
                    "result %lld must start on a 16-byte boundary", i);
  if (status || (status = use_workspace(&call, workspace, workspace_bytes, error)))
    return status;
  call.stream = stream;
  if ($attach$(&call, &program))
    mdhcRunOnDevice(&call);
  return conclude(&call, error);
}

$api$_status $api$_device_allocate(size_t bytes, void **memory, $api$_error *error) {
  struct call call = {0};
  uint64_t address = 0;
  if ($attach$(&call, &program))
    mdhcAllocate(&call, &address, bytes < $maxBytes$ ? bytes : $maxBytes$);
  *memory = (void *)address;
  return conclude(&call, error);
}

$api$_status $api$_device_free(void *memory, $api$_error *error) {
  struct call call = {0};
  if (memory && $attach$(&call, &program))
    mdhcRelease(&call, (uintptr_t)memory);
  return conclude(&call, error);
}

$api$_status $api$_device_upload(void *to, const void *from, size_t bytes,
                                 void *stream, $api$_error *error) {
  struct call call = {.stream = stream};
  if ($attach$(&call, &program))
    mdhcUpload(&call, (uintptr_t)to, from, bytes);
  return conclude(&call, error);
}

$api$_status $api$_device_download(void *to, const void *from, size_t bytes,
                                   void *stream, $api$_error *error) {
  struct call call = {.stream = stream};
  if ($attach$(&call, &program))
    mdhcDownload(&call, to, (uintptr_t)from, bytes);
  return conclude(&call, error);
}
)";

constexpr llvm::StringLiteral kHasX86Feature = R"(#include <cpuid.h>

static inline bool has(unsigned leaf, unsigned subleaf, int word, int bit,
                       unsigned saved_state) {
  unsigned words[4];
  if (saved_state) {
    __cpuid(1, words[0], words[1], words[2], words[3]);
    if (!(words[2] & bit_OSXSAVE))
      return false;
    __asm__ volatile("xgetbv" : "=a"(words[0]), "=d"(words[3]) : "c"(0));
    if ((words[0] & saved_state) != saved_state)
      return false;
  }
  return __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]) &&
         (words[word] >> bit & 1);
}
)";

constexpr llvm::StringLiteral kHasAArch64Feature = R"(#include <sys/auxv.h>

static inline bool has(unsigned leaf, unsigned subleaf, int word, int bit,
                       unsigned saved_state) {
  return getauxval(word ? AT_HWCAP2 : AT_HWCAP) >> bit & 1;
}
)";

} // namespace mdhc::templates

#endif // MDHC_LIB_DRIVER_CTEMPLATES_H
