//===- Sketches.cpp - Mappings that leave something open ------------------===//

#include "mdhc/Search/Sketches.h"

#include "mdhc/Dialect/Mapping/IR/Roles.h"
#include "mdhc/Search/Space.h"

using namespace mdhc;
using namespace mdhc::mapping;

std::optional<Mapping> mdhc::findSketch(llvm::ArrayRef<FilePlan> plans,
                                        mdh::HomOp op, const Machine &machine,
                                        std::string &reason) {
  Problem problem(op);
  for (const FilePlan &entry : plans) {
    llvm::FailureOr<Mapping> sketch = entry.namesRoles
                                          ? bindRoles(entry.plan, op)
                                          : resolve(entry.plan, op, nullptr);
    if (failed(sketch)) {
      reason = reason.empty() ? *findMismatch(entry.plan, op) : reason;
      continue;
    }
    Space space(problem, machine, *sketch);
    auto nest = buildLoopNest(
        problem, space.getMapping(Space::Point(space.getShape().size())),
        machine);
    const auto *refusal = std::get_if<Refusal>(&nest);
    if (!refusal)
      return sketch;
    if (reason.empty())
      reason = refusal->reason + "; " + refusal->remedy;
  }
  return std::nullopt;
}
