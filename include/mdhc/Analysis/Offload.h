//===- Offload.h - What a tensor machine can compute ------------*- C++ -*-===//

#ifndef MDHC_ANALYSIS_OFFLOAD_H
#define MDHC_ANALYSIS_OFFLOAD_H

#include "mdhc/Analysis/LoopNest.h"
#include "mdhc/Machine/Accelerator.h"

namespace mdhc {

/// One way in which an instruction can compute an op. It may widen the inputs,
/// and `match.dims` may be empty where it has an extent of 1.
struct OffloadMatch {
  const TensorInstruction *instruction;
  TensorMatch match;
};

/// Every way in which `chip` can compute the op's sums. If there is none, says
/// why in `obstacle`.
llvm::SmallVector<OffloadMatch, 2> matchSums(const Problem &problem,
                                             const Accelerator &chip,
                                             std::string *obstacle = nullptr);

/// The same for all of the op, with its `finish`.
llvm::SmallVector<OffloadMatch, 2>
matchOffload(const Problem &problem, const Accelerator &chip,
             std::string *obstacle = nullptr);

/// Why an op runs on the host, given that it does.
std::string explainHosting(const Problem &problem, const Accelerator &chip);

/// Whether the mapping is meant for a tensor machine, and not for its host.
bool usesAccelerator(const mapping::Mapping &mapping, const Accelerator &chip);

int64_t getElementBytes(const TensorInstruction::Operand &operand);

/// The instruction's operand that a stage of an offloaded nest holds.
const TensorInstruction::Operand &getOperand(const LoopNest &nest,
                                             const OperandStage &stage);

/// The dimensions of the nest's loops that decide which element `access` gives.
BitSet getLoopDims(const Problem::Access &access, const LoopNest &nest);

/// A window such as `y + r` in a layout. Its elements are loaded once each, by
/// letting `pivot` span it and holding its other dimensions at 0.
struct Halo {
  unsigned pivot;
  /// One for each dimension.
  llvm::SmallVector<int64_t> factors;
};
llvm::SmallVector<Halo, 2> findHalos(const Problem &problem,
                                     const LoopNest &nest,
                                     const OperandStage &stage);

} // namespace mdhc

#endif // MDHC_ANALYSIS_OFFLOAD_H
