//===- Call.h - How compiled code is called ---------------------*- C++ -*-===//
//
// Every program compiles to one function, `int32_t (Call *)`, which returns a
// Status. The JIT and the generated C interface are both thin layers over it.
// This may change between releases.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_RUNTIME_CALL_H
#define MDHC_RUNTIME_CALL_H

#include <cstdint>

namespace mdhc {

namespace runtime {
class DeviceProgram;
} // namespace runtime

enum class Status : uint8_t {
  Success,
  /// The program's shapes, indices or divisors were wrong.
  InvalidInput,
  OutOfMemory,
  WorkspaceTooSmall,
  UnsupportedCpu,
  /// There is no driver or device, or it refused the kernels.
  NoDevice,
  /// A transfer, a launch or a kernel failed.
  DeviceError,
};

/// Of the workspace, and of each buffer in it.
constexpr int64_t kBufferAlignment = 64;

/// Sizes saturate here, so that their sums cannot overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 60;

/// For a program with kernels, the workspace and all arrays but scalars are in
/// device memory. Planning touches none of it.
struct Call {
  const void *const *inputs = nullptr;
  /// The dynamic extents of all inputs, in order.
  const int64_t *inputExtents = nullptr;
  /// If null, a run only finds the extents that planning could not.
  void *const *results = nullptr;
  /// If null, the call only plans: it checks the extents and fills in the next
  /// two fields.
  void *workspace = nullptr;

  /// Receives the dynamic extents of all results, in order.
  int64_t *resultExtents = nullptr;
  int64_t workspaceBytes = 0;

  /// On failure, a printf format that takes at most `value`, as a long long.
  const char *message = nullptr;
  int64_t value = 0;
  int32_t status = 0;

  /// Where kernels and transfers go. They may still be under way on return.
  runtime::DeviceProgram *program = nullptr;
  /// For a tensor machine, its simulator.
  void *stream = nullptr;
};

} // namespace mdhc

#endif // MDHC_RUNTIME_CALL_H
