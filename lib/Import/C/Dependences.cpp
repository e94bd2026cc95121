//===- Dependences.cpp - Pairs of points that must keep their order -------===//

#include "Dependences.h"

#include "Updates.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

AffineExpr Dependence::getDistance(unsigned sourceDim, unsigned sinkDim) const {
  MLIRContext *context = source->loc.getContext();
  return getAffineDimExpr(kMaxLoopDepth + sinkDim, context) -
         getAffineDimExpr(sourceDim, context);
}

bool Dependence::allows(AffineExpr nonNegative) const {
  return !mdh::implies(points, {-nonNegative - 1});
}

std::string Dependence::describe() const {
  bool isCertain = earlier->isAffineRead() && later->isAffineRead();
  return llvm::formatv("'{0}' {1}{2}{3} what '{4}' {5}",
                       spell(later, sink->loops), isCertain ? "" : "may ",
                       kind == Flow ? "read" : "overwrite",
                       isCertain ? "s" : "", spell(earlier, source->loops),
                       kind == Anti ? "read" : "wrote");
}

namespace {
struct Access {
  const Statement *statement;
  const Expr *element;
  bool writes;
  /// Of the update that it is part of, if that commutes.
  std::optional<mdh::BuiltinCombiner> combiner;
};
} // namespace

static void addDependences(const Access &source, const Access &sink,
                           std::vector<Dependence> &found) {
  Dependence dependence{.kind = !source.writes ? Dependence::Anti
                                : sink.writes  ? Dependence::Output
                                               : Dependence::Flow,
                        .source = source.statement,
                        .sink = sink.statement,
                        .earlier = source.element,
                        .later = sink.element,
                        .commutes = source.combiner &&
                                    source.combiner == sink.combiner};
  Constraints &points = dependence.points;
  auto atSink = [](AffineExpr expr) {
    return expr.shiftDims(kMaxLoopDepth, kMaxLoopDepth);
  };
  for (auto [first, second] :
       llvm::zip(source.element->operands, sink.element->operands))
    if (first->index && second->index)
      points.push_back({first->index - atSink(second->index), true});
  // Unrolled code has many accesses that their indices alone tell apart.
  if (mdh::isEmpty(points))
    return;
  llvm::append_range(points, source.statement->domain);
  llvm::append_range(points, source.element->domain);
  for (auto [expr, isEquality] : llvm::concat<const mdh::Constraint>(
           sink.statement->domain, sink.element->domain))
    points.push_back({atSink(expr), isEquality});

  for (unsigned depth : llvm::seq(
           countCommonLoops(source.statement->loops, sink.statement->loops))) {
    AffineExpr distance = dependence.getDistance(depth, depth);
    dependence.carrier = source.statement->loops[depth];
    points.push_back({distance - 1});
    if (!mdh::isEmpty(points))
      found.push_back(dependence);
    points.back() = {distance, true};
  }
  dependence.carrier = nullptr;
  if (source.statement < sink.statement && !mdh::isEmpty(points))
    found.push_back(dependence);
}

std::vector<Dependence> c::findDependences(Nest &nest) {
  llvm::MapVector<const Variable *, SmallVector<Access>> accesses;
  for (const Statement &statement : nest.statements) {
    std::optional<Update> update = matchUpdate(nest, statement);
    auto add = [&](const Expr *element, bool writes) {
      bool commutes =
          update && !update->restarts && areEqual(element, statement.target);
      accesses[element->variable].push_back(
          {&statement, element, writes,
           commutes ? std::optional(update->combiner) : std::nullopt});
    };
    add(statement.target, /*writes=*/true);
    for (const Expr *read : statement.getReads())
      add(read, /*writes=*/false);
  }
  std::vector<Dependence> found;
  for (ArrayRef<Access> all : llvm::make_second_range(accesses))
    for (const Access &source : all)
      for (const Access &sink : all)
        if (source.writes || sink.writes)
          addDependences(source, sink, found);
  return found;
}
