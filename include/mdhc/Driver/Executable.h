//===- Executable.h - A program compiled into this process ------*- C++ -*-===//

#ifndef MDHC_DRIVER_EXECUTABLE_H
#define MDHC_DRIVER_EXECUTABLE_H

#include "mdhc/Runtime/Signature.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <vector>

namespace mdhc {

struct SimulationCounts;

/// A row-major array without gaps, aligned for its element type.
struct InputArray {
  const void *data = nullptr;
  llvm::ArrayRef<int64_t> shape;
};

/// A call whose arrays are where the program computes, so that timing it leaves
/// out transfers to and from a device. It is of no use after a failure.
class PlacedCall {
public:
  virtual ~PlacedCall() = default;
  /// Returns once the program has finished.
  virtual llvm::Error run() = 0;
  /// Brings the caller's results up to date.
  virtual llvm::Error fetchResults() = 0;
  /// What a simulated machine did in the last run; null for any other.
  virtual const SimulationCounts *getCounts() const { return nullptr; }
};

/// Several threads may use one executable at once. Errors read
/// "file:line:column: what went wrong", where a place is known.
class Executable {
public:
  virtual ~Executable() = default;

  virtual const Signature &getSignature() const = 0;

  /// The shapes that `run` will fill for these inputs. Their sizes in bytes fit
  /// an int64_t. Fails if the inputs' shapes do not suit the program.
  virtual llvm::Expected<std::vector<Shape>>
  getResultShapes(llvm::ArrayRef<InputArray> inputs) const = 0;

  /// Fills `results`, which overlap neither each other nor an input. Workspace
  /// is kept between calls, so that repeating one allocates nothing.
  virtual llvm::Error run(llvm::ArrayRef<InputArray> inputs,
                          llvm::ArrayRef<void *> results) const = 0;

  /// The same for a caller that knows its arrays to fit the signature.
  /// `extents` has the dynamic extents of all inputs, in order.
  virtual llvm::Error runRaw(llvm::ArrayRef<const void *> inputs,
                             llvm::ArrayRef<int64_t> extents,
                             llvm::ArrayRef<void *> results) const = 0;

  /// Takes the same as `run`, all of which must outlive the call, and copies
  /// inputs and results to the device, if there is one.
  virtual llvm::Expected<std::unique_ptr<PlacedCall>>
  place(llvm::ArrayRef<InputArray> inputs,
        llvm::ArrayRef<void *> results) const = 0;
};

} // namespace mdhc

#endif // MDHC_DRIVER_EXECUTABLE_H
