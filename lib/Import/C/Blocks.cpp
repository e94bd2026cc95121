//===- Blocks.cpp - Allocating, filling and copying whole arrays ----------===//

#include "Translator.h"

#include "clang/Basic/Builtins.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mdhc;
using namespace mdhc::c;

void Translator::repeat(int64_t first, int64_t last, mlir::Location loc,
                        llvm::function_ref<void(const Expr *)> body) {
  if (loops.size() == kMaxLoopDepth)
    refuse(loc, "an array this deep among loops", "nest at most 12");
  if (first > last || hasFailed)
    return;
  AffineExpr dim = getAffineDimExpr(loops.size(), context);
  llvm::SaveAndRestore restoreDomain(domain);
  llvm::SaveAndRestore restoreLoops(loops);
  loops.push_back(
      &nest.loops.emplace_back(Loop{names.take("element"),
                                    loc,
                                    false,
                                    {{dim - first}, {last - dim}},
                                    getAffineConstantExpr(first, context),
                                    getAffineConstantExpr(last, context),
                                    {first, last}}));
  llvm::append_range(domain, loops.back()->bounds);
  body(nest.makeIndex(dim, kIndex, loc));
  names.release(loops.back()->name);
}

/// What a list leaves out is zero, and is filled by a loop.
void Translator::lowerInitializer(const clang::Expr *initializer, Place place) {
  Variable &array = *place.variable;
  const auto *list =
      llvm::dyn_cast_if_present<clang::InitListExpr>(initializer);
  bool isZero = !initializer || isa<clang::ImplicitValueInitExpr>(initializer);
  if (place.indices.size() == array.shape.size())
    return assign(access(place, array.loc),
                  isZero ? nest.makeZero(array.type, array.loc)
                         : evaluate(initializer));
  if (!list && !isZero)
    return (void)refuse(array.loc, "this initializer",
                        "list numbers in braces");

  int64_t given = list ? list->getNumInits() : 0;
  int64_t last = array.shape[place.indices.size()] - 1;
  if (const Expr *only = given == 1 ? fold(list->getInit(0)) : nullptr)
    given = !areEqual(only, nest.makeZero(only->type, only->loc));
  place.indices.emplace_back();
  for (int64_t index = 0; index < given && !hasFailed; ++index) {
    place.indices.back() = nest.makeIndex(getAffineConstantExpr(index, context),
                                          kIndex, array.loc);
    lowerInitializer(list->getInit(index), place);
  }
  repeat(given, last, array.loc, [&](const Expr *index) {
    place.indices.back() = index;
    lowerInitializer(nullptr, place);
  });
}

/// How many steps along `axis` the product of `factors` is, in bytes.
int64_t Translator::countRows(const clang::CallExpr &call,
                              ArrayRef<const clang::Expr *> factors,
                              const Variable &array, size_t axis) {
  double bytes = 1;
  for (const clang::Expr *factor : factors) {
    auto size = llvm::dyn_cast_if_present<mlir::AffineConstantExpr>(
        evaluate(factor)->index);
    if (!size)
      refuseBound(factor, {array.name, array.loc});
    bytes *= size ? static_cast<double>(size.getValue()) : 0;
  }
  double rows =
      bytes /
      llvm::product_of(ArrayRef(array.shape).drop_front(axis + 1), 1.0) /
      llvm::divideCeil(array.type.bits, 8);
  if (rows < 1 || bytes > 0x1p46 || rows != std::floor(rows))
    refuse(call.getExprLoc(),
           "this size, which is not that of whole elements or rows",
           "multiply their number by their 'sizeof'");
  return hasFailed ? 1 : static_cast<int64_t>(rows);
}

bool Translator::lowerAllocation(const clang::VarDecl &pointer,
                                 const clang::Expr *address) {
  const auto *call = dyn_cast<clang::CallExpr>(address->IgnoreParenCasts());
  unsigned callee = call ? call->getBuiltinCallee() : 0;
  if (callee != clang::Builtin::BImalloc && callee != clang::Builtin::BIcalloc)
    return false;
  Variable &array = declare(pointer, pointer.getType(), Variable::Local);
  array.isOpen = false;
  array.shape.front() =
      countRows(*call, {call->getArgs(), call->getNumArgs()}, array, 0);
  bindings[&pointer] = {
      .pointee = {&array, {nest.makeZero(kIndex, array.loc)}}};
  if (callee == clang::Builtin::BIcalloc)
    lowerInitializer(nullptr, {&array});
  return true;
}

void Translator::copyRow(const Place &to, const Place &from,
                         mlir::Location loc) {
  if (hasFailed)
    return;
  if (to.indices.size() == to.variable->shape.size())
    return assign(access(to, loc), from.variable
                                       ? access(from, loc)
                                       : nest.makeZero(to.variable->type, loc));
  repeat(0, to.variable->shape[to.indices.size()] - 1, loc,
         [&](const Expr *index) {
           Place innerTo = to, innerFrom = from;
           innerTo.indices.push_back(index);
           innerFrom.indices.push_back(index);
           copyRow(innerTo, innerFrom, loc);
         });
}

bool Translator::lowerBlockCall(const clang::CallExpr &call) {
  unsigned callee = call.getBuiltinCallee();
  if (callee != clang::Builtin::BImemset && callee != clang::Builtin::BImemcpy)
    return callee == clang::Builtin::BIfree &&
           !call.getArg(0)->HasSideEffects(ast);
  mlir::Location loc = locate(call.getExprLoc());
  auto locateBlock = [&](const clang::Expr *address) {
    while (address->getType()->isVoidPointerType() &&
           isa<clang::CastExpr>(address->IgnoreParens()))
      address = cast<clang::CastExpr>(address->IgnoreParens())->getSubExpr();
    Place place = locatePointee(address);
    for (const Expr *&index : place.indices)
      index = keep(index, "offset");
    if (place.indices.empty() || !place.rows.empty())
      refuse(loc, "this block, which is not part of an array",
             "assign it instead");
    return place;
  };
  auto getRow = [](const Place &place) {
    return std::pair(
        place.variable->type,
        ArrayRef(place.variable->shape).drop_front(place.indices.size()));
  };
  Place to = locateBlock(call.getArg(0)), from;
  if (callee == clang::Builtin::BImemcpy)
    from = locateBlock(call.getArg(1));
  if (!hasFailed && (from.variable ? getRow(from) != getRow(to)
                                   : !areEqual(evaluate(call.getArg(1)),
                                               nest.makeZero({}, loc))))
    refuse(loc, "a block of bytes",
           "fill with 0, copy between arrays of one type, or write a loop");
  if (!hasFailed)
    repeat(
        0,
        countRows(call, call.getArg(2), *to.variable, to.indices.size() - 1) -
            1,
        loc, [&](const Expr *index) {
          copyRow(advance(to, index, loc),
                  from.variable ? advance(from, index, loc) : from, loc);
        });
  return true;
}
