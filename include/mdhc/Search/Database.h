//===- Database.h - Tuned mappings, kept between runs -----------*- C++ -*-===//
//
// The database is a cache folder with one text file for each pair of op and
// machine. docs/database.md defines the format.
//
//===----------------------------------------------------------------------===//

#ifndef MDHC_SEARCH_DATABASE_H
#define MDHC_SEARCH_DATABASE_H

#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mdhc/Machine/Machine.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <string>

namespace mdhc {

/// The database's name among the cache folders.
constexpr llvm::StringLiteral kTuningFolder = "tuning";

struct TunedMapping {
  /// By position, so it serves every op with the same key.
  mapping::Mapping mapping;
  /// The measured time of one run of the op.
  double seconds = 0;
  /// The mappings that were measured to find this one.
  int64_t numTrials = 0;
};

/// Equal for ops that compute the same thing on the same shapes, whatever their
/// names, locations and mappings.
std::string getOpKey(mdh::HomOp op);

/// Equal for machines that share their entries, whatever their names and rates.
std::string getMachineKey(const Machine &machine);

/// The file that holds, or would hold, the op's entry. Nothing if there is no
/// cache folder.
std::optional<std::string> getTunedMappingPath(mdh::HomOp op,
                                               const Machine &machine);

/// The op's entry, whose mapping is legal on the machine. An entry that cannot
/// be used is reported as a warning on the op's context, and skipped.
std::optional<TunedMapping> lookUpTunedMapping(mdh::HomOp op,
                                               const Machine &machine);

/// Stores `tuned`, whose mapping must be legal, and says whether it did.
///
/// Times from different days do not compare, so `incumbent`, the entry that
/// the caller looked up and measured against, is always replaced. Any other
/// entry stays if it is faster. One from a newer release is an error.
llvm::Expected<bool>
storeTunedMapping(mdh::HomOp op, const Machine &machine,
                  const TunedMapping &tuned,
                  const std::optional<TunedMapping> &incumbent);

} // namespace mdhc

#endif // MDHC_SEARCH_DATABASE_H
