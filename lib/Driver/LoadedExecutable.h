//===- LoadedExecutable.h - Linked code and its calls -----------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_LOADEDEXECUTABLE_H
#define MDHC_LIB_DRIVER_LOADEDEXECUTABLE_H

#include "CompiledProgram.h"
#include "mdhc/Runtime/Call.h"
#include "llvm/ADT/SmallVector.h"

namespace mdhc {

namespace runtime {
struct Binary;
} // namespace runtime

/// Object code in this process.
struct LinkedCode {
  /// Keeps the rest mapped.
  std::shared_ptr<void> owner;
  int32_t (*entry)(Call *) = nullptr;
  /// Null unless it is for a device.
  const runtime::Binary *binary = nullptr;
  MovedPlaces movedPlaces;
};

llvm::Expected<LinkedCode> linkIntoProcess(const CompiledProgram &program);

/// The arguments of one call, and what planning it has found.
struct Frame {
  llvm::SmallVector<const void *, 16> inputs;
  llvm::SmallVector<int64_t, 32> inputExtents, resultExtents;
  Call call;
};

/// The failure that `call` holds, if any.
llvm::Error takeError(const Call &call, const MovedPlaces &movedPlaces);

/// Plans calls. Where they get their memory is left open.
class LoadedExecutable : public Executable {
public:
  LoadedExecutable(const CompiledProgram &program, LinkedCode code);

  const Signature &getSignature() const final { return signature; }
  llvm::Expected<std::vector<Shape>>
  getResultShapes(llvm::ArrayRef<InputArray> inputs) const final;
  llvm::Error run(llvm::ArrayRef<InputArray> inputs,
                  llvm::ArrayRef<void *> results) const final;
  llvm::Error runRaw(llvm::ArrayRef<const void *> inputs,
                     llvm::ArrayRef<int64_t> extents,
                     llvm::ArrayRef<void *> results) const final;

protected:
  llvm::Error plan(Frame &frame, llvm::ArrayRef<InputArray> inputs) const;
  llvm::Error plan(Frame &frame, llvm::ArrayRef<InputArray> inputs,
                   llvm::ArrayRef<void *> results) const;
  /// Runs a planned call, whose arrays are on the host.
  virtual llvm::Error execute(Call &call) const = 0;

  const Signature signature;
  const size_t numInputExtents, numResultExtents;
  const bool shapesNeedRun;
  const LinkedCode code;
};

llvm::Expected<std::unique_ptr<Executable>>
loadOntoDevice(const CompiledProgram &program, LinkedCode code);
std::unique_ptr<Executable> loadIntoSimulator(const CompiledProgram &program,
                                              LinkedCode code);

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_LOADEDEXECUTABLE_H
