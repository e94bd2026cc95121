//===- Expansion.cpp - A copy of a variable for each iteration ------------===//

#include "Rewrites.h"

#include "Updates.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

static double countElements(const Variable &variable) {
  return llvm::product_of(variable.shape, 1.0);
}

/// How many of the outer loops must share a copy for all the copies to fit.
/// They may be as large as the function's largest array.
static size_t countSharing(const Nest &nest, double elements,
                           ArrayRef<const Loop *> loops) {
  double limit = 0x1p24;
  for (const Variable &variable : nest.variables)
    if (variable.storage <= Variable::Global)
      limit = std::max(limit, countElements(variable) + 1);
  size_t count = loops.size();
  for (; count > 0 && elements * loops[count - 1]->getLength() <= limit;
       --count)
    elements *= loops[count - 1]->getLength();
  return count;
}

static bool isInside(const Statement &statement, const Loop *loop) {
  return llvm::is_contained(statement.loops, loop);
}

/// The statements of `loop`, which are neighbours.
static MutableArrayRef<Statement> getBody(Nest &nest, const Loop *loop) {
  auto test = [&](const Statement &each) { return isInside(each, loop); };
  return MutableArrayRef(nest.statements).drop_until(test).take_while(test);
}

static void insertAt(Nest &nest, const Statement *next, Statement statement) {
  nest.statements.insert(nest.statements.begin() +
                             (next - nest.statements.data()),
                         std::move(statement));
}

/// Replaces `variable` in `body` by one with an axis for each of `loops`, from
/// the one at `first` on.
static Variable &expand(Nest &nest, MutableArrayRef<Statement> body,
                        const Variable &variable, ArrayRef<const Loop *> loops,
                        size_t first) {
  Variable &copies = nest.variables.emplace_back(variable);
  copies.storage = Variable::Local;
  copies.numCopyAxes += loops.size() - first;
  copies.scope.clear();
  SmallVector<const Expr *> prefix;
  for (size_t depth : llvm::seq(first, loops.size())) {
    copies.shape.insert(copies.shape.begin() + prefix.size(),
                        loops[depth]->getLength());
    prefix.push_back(
        nest.makeIndex(getAffineDimExpr(depth, nest.loc.getContext()) -
                           loops[depth]->range.min,
                       kIndex, variable.loc));
  }
  auto replace = [&](const Expr *access) {
    if (access->variable != &variable)
      return access;
    SmallVector<const Expr *> indices = prefix;
    llvm::append_range(indices, access->operands);
    return nest.makeRead(copies, indices, access->domain, access->loc);
  };
  for (Statement &statement : body) {
    nest.mapReads(statement, replace);
    statement.target = replace(statement.target);
  }
  return copies;
}

void c::expandLocals(Nest &nest) {
  llvm::SmallSetVector<const Variable *, 8> locals;
  for (const Statement &statement : nest.statements)
    if (!statement.getVariable().scope.empty())
      locals.insert(&statement.getVariable());
  for (const Variable *local : locals)
    expand(nest, nest.statements, *local, local->scope,
           countSharing(nest, countElements(*local), local->scope));
}

//===----------------------------------------------------------------------===//
// Running totals
//===----------------------------------------------------------------------===//

/// Whether it alone sets a scalar in its loop, which others there read.
static bool isSharedState(Nest &nest, const Statement &update) {
  const Variable *total = &update.getVariable();
  if (!total->shape.empty() || update.loops.size() <= total->scope.size())
    return false;
  const Loop *loop = update.loops.back();
  if (!loop->first || !loop->last || countSharing(nest, 1, loop) > 0 ||
      update.domain.back().expr != loop->bounds.back().expr)
    return false;
  bool isRead = false;
  for (const Statement &other : getBody(nest, loop)) {
    if (&other != &update && &other.getVariable() == total)
      return false;
    isRead |= &other != &update && other.reads(total);
  }
  return isRead;
}

static void keepHistory(Nest &nest, const Statement &update) {
  const Loop &loop = *update.loops.back();
  const Expr *total = update.target;
  Loops outer(ArrayRef(update.loops).drop_back());
  Constraints entered(ArrayRef(update.domain).drop_back(loop.bounds.size()));
  entered.push_back({loop.last - loop.first});
  Variable &history =
      nest.variables.emplace_back(Variable{.name = total->variable->name,
                                           .loc = total->variable->loc,
                                           .storage = Variable::Local,
                                           .type = total->type,
                                           .shape = {loop.getLength() + 1},
                                           .scope = outer,
                                           .numCopyAxes = 1});
  auto getBefore = [&](AffineExpr iteration, const Expr *access) {
    return nest.makeRead(
        history,
        nest.makeIndex(iteration - loop.range.min, kIndex, access->loc), {},
        access->loc);
  };

  AffineExpr dim = getAffineDimExpr(outer.size(), nest.loc.getContext());
  MutableArrayRef<Statement> body = getBody(nest, &loop);
  for (Statement &statement : body) {
    nest.mapReads(statement, [&](const Expr *read) {
      return read->variable == total->variable
                 ? getBefore(dim + (&statement > &update), read)
                 : read;
    });
    if (&statement == &update)
      statement.target = getBefore(dim + 1, total);
  }
  total = nest.makeRead(*total->variable, {}, {}, total->loc);
  insertAt(
      nest, body.end(),
      {outer, entered, total, getBefore(loop.last + 1, total), total->loc});
  insertAt(nest, getBody(nest, &loop).begin(),
           {outer, entered, getBefore(loop.first, total), total, total->loc});
}

void c::expandRunningTotals(Nest &nest) {
  for (size_t index = 0; index < nest.statements.size(); ++index)
    if (const Statement &update = nest.statements[index];
        isSharedState(nest, update) && update.reads(&update.getVariable()) &&
        matchUpdate(nest, update))
      keepHistory(nest, update);
  eraseDeadStatements(nest);
}

bool c::expandDelays(Nest &nest) {
  bool isChanged = false;
  for (size_t index = 0; index < nest.statements.size(); ++index) {
    const Statement &update = nest.statements[index];
    if (!isSharedState(nest, update) || update.reads(&update.getVariable()))
      continue;
    keepHistory(nest, update);
    isChanged = true;
  }
  eraseDeadStatements(nest);
  expandLocals(nest);
  return isChanged;
}

//===----------------------------------------------------------------------===//
// Scratch arrays
//===----------------------------------------------------------------------===//

static SmallVector<const Expr *> getAccesses(const Statement &statement,
                                             const Variable *variable) {
  SmallVector<const Expr *> accesses = statement.getReads();
  accesses.push_back(statement.target);
  llvm::erase_if(accesses,
                 [&](const Expr *each) { return each->variable != variable; });
  return accesses;
}

/// Whether `fill` writes a fixed box, with an axis for each of its last loops.
static bool fillsBox(const Statement &fill) {
  ArrayRef<const Expr *> indices = fill.target->operands;
  if (indices.empty() || indices.size() >= fill.loops.size() ||
      !fill.target->isAffineRead() || fill.reads(&fill.getVariable()))
    return false;
  Constraints box;
  SmallVector<AffineExpr> dims(fill.loops.size());
  bindDimsList(fill.loc.getContext(), MutableArrayRef(dims));
  for (auto [dim, loop] : llvm::zip(dims, fill.loops))
    box.append({{dim - loop->range.min}, {loop->range.max - dim}});
  return impliesAll(box, fill.domain) &&
         llvm::all_of(
             ArrayRef(dims).take_back(indices.size()), [&](AffineExpr dim) {
               return llvm::any_of(indices, [&](const Expr *index) {
                 return isa<AffineConstantExpr>(simplify(index->index - dim));
               });
             });
}

/// Whether `fill` has written the element earlier in the same outer iteration.
static bool isFilled(const Statement &fill, const Statement &user,
                     const Expr *access) {
  unsigned shared = countCommonLoops(fill.loops, user.loops);
  Constraints domain = user.domain;
  llvm::append_range(domain, access->domain);
  for (auto [written, used, extent] : llvm::zip(
           fill.target->operands, access->operands, fill.getVariable().shape)) {
    mdh::IndexRange range = findExactRange(fill.domain, written->index);
    bool isShared = llvm::any_of(llvm::seq(shared), [&](unsigned dim) {
      return written->index.isFunctionOfDim(dim);
    });
    if (isShared      ? !areEqual(written, used)
        : used->index ? !impliesAll(domain, {{used->index - range.min},
                                             {range.max - used->index}})
                      : range.max - range.min + 1 < extent)
      return false;
  }
  return true;
}

/// The last copy is written back, for whoever looks at the array afterwards.
static bool expandScratchArray(Nest &nest, const Statement &first) {
  if (!fillsBox(first))
    return false;
  Statement fill = first;
  const Variable &array = fill.getVariable();
  size_t depth = fill.loops.size() - array.shape.size();
  ArrayRef<const Loop *> outer = ArrayRef(fill.loops).take_front(depth);
  size_t start = countSharing(nest, countElements(array), outer);
  for (const Statement &user : nest.statements) {
    size_t shared = countCommonLoops(user.loops, fill.loops);
    for (const Expr *access : getAccesses(user, &array))
      if (shared < depth || &user < &first || !isFilled(fill, user, access))
        start = std::max(start, std::min(shared, depth));
  }
  if (start == depth)
    return false;
  MutableArrayRef<Statement> body = getBody(nest, outer[start]);
  Variable &copies = expand(nest, body, array, outer, start);

  MLIRContext *context = nest.loc.getContext();
  Statement save{
      Loops(outer.take_front(start)), {}, nullptr, nullptr, fill.loc};
  SmallVector<AffineExpr> dims;
  SmallVector<const Expr *> indices;
  for (auto [level, loop] : llvm::enumerate(fill.loops)) {
    if (level >= start && level < depth) {
      dims.push_back(getAffineConstantExpr(loop->range.max, context));
      indices.push_back(
          nest.makeIndex(dims.back() - loop->range.min, kIndex, fill.loc));
      continue;
    }
    dims.push_back(
        getAffineDimExpr(level < start ? level : save.loops.size(), context));
    save.domain.append(
        {{dims.back() - loop->range.min}, {loop->range.max - dims.back()}});
    if (level >= depth)
      save.loops.push_back(
          &nest.loops.emplace_back(Loop{.name = loop->name,
                                        .loc = loop->loc,
                                        .falls = loop->falls,
                                        .range = loop->range}));
  }
  for (const Expr *index : fill.target->operands)
    indices.push_back(
        nest.makeIndex(index->index.replaceDims(dims), kIndex, fill.loc));
  save.target =
      nest.makeRead(fill.getVariable(),
                    ArrayRef(indices).drop_front(depth - start), {}, fill.loc);
  save.value = nest.makeRead(copies, indices, {}, fill.loc);
  insertAt(nest, body.end(), save);
  return true;
}

bool c::expandScratchArrays(Nest &nest) {
  bool isChanged = false;
  for (size_t index = 0; index < nest.statements.size(); ++index)
    if (nest.statements[index].getVariable().numCopyAxes == 0)
      isChanged |= expandScratchArray(nest, nest.statements[index]);
  eraseDeadStatements(nest);
  return isChanged;
}
