//===- RemoteSearch.h - A search whose mappings others measure --*- C++ -*-===//

#ifndef MDHC_DRIVER_REMOTESEARCH_H
#define MDHC_DRIVER_REMOTESEARCH_H

#include "mdhc/Driver/Compiler.h"

#include <optional>

namespace mdhc {

/// Proposes mappings for one machine, which need not be this one, and stores
/// the winners. `mdhc tune --op N --candidates FILE` measures them there.
class RemoteSearch {
public:
  /// Ops that are alike.
  struct Op {
    /// As `--op` takes it.
    size_t number;
    std::string place, incumbent;
    /// The predicted time of all their runs.
    double seconds;
  };
  struct Candidate {
    std::string mapping, technique;
  };

  /// Gives the ops of `module` their incumbents: the database's mappings, or
  /// else the model's. The module must outlive the result, which is null on
  /// failure.
  static std::unique_ptr<RemoteSearch>
  create(mlir::ModuleOp module, const CompileOptions &options, uint64_t seed);
  virtual ~RemoteSearch() = default;

  /// The others take a position in this list.
  virtual std::vector<Op> getOps() const = 0;
  /// A new mapping, if one is found. `progress` is the share of the budget that
  /// is spent.
  virtual std::optional<Candidate> propose(size_t op, double progress) = 0;
  /// Takes the incumbent or a proposed mapping, without a time if it failed.
  virtual void observe(size_t op, const std::string &mapping,
                       std::optional<double> seconds) = 0;
  /// Gives the database's file, or nothing if a faster entry has come first.
  virtual llvm::Expected<std::optional<std::string>>
  store(size_t op, const std::string &mapping, double seconds,
        int64_t numTrials) = 0;
};

} // namespace mdhc

#endif // MDHC_DRIVER_REMOTESEARCH_H
