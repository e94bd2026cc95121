//===- Scalars.cpp - Following the values of local scalars ----------------===//

#include "Rewrites.h"

#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

/// Whether `outer` runs in each iteration of its loops in which `inner` does.
static bool covers(const Statement &outer, const Statement &inner) {
  return countCommonLoops(outer.loops, inner.loops) == outer.loops.size() &&
         impliesAll(inner.domain, outer.domain);
}

/// The statements whose value of `variable` the one at `reader` may see. A
/// declaration writes, so there is one that covers it.
static SmallVector<unsigned> findWriters(ArrayRef<Statement> statements,
                                         unsigned reader,
                                         const Variable *variable) {
  SmallVector<unsigned> earlier, later;
  size_t depth = 0;
  for (unsigned index = reader; index-- > 0;) {
    if (&statements[index].getVariable() != variable)
      continue;
    earlier.push_back(index);
    if (covers(statements[index], statements[reader])) {
      depth = statements[index].loops.size();
      break;
    }
  }
  auto countShared = [&](unsigned index) {
    return countCommonLoops(statements[index].loops, statements[reader].loops);
  };
  for (unsigned index = reader;
       index < statements.size() && countShared(index) > depth; ++index) {
    if (&statements[index].getVariable() != variable)
      continue;
    llvm::erase_if(later, [&](unsigned hidden) {
      return countShared(hidden) == countShared(index) &&
             covers(statements[index], statements[hidden]);
    });
    later.push_back(index);
  }
  llvm::append_range(earlier, later);
  return earlier;
}

/// Writes that one read may see stay one variable.
static void renameScalars(Nest &nest) {
  std::vector<Statement> &statements = nest.statements;
  llvm::IntEqClasses webs(statements.size());
  DenseMap<std::pair<unsigned, const Variable *>, unsigned> writers;
  for (auto [index, statement] : llvm::enumerate(statements)) {
    for (const Expr *read : statement.getReads()) {
      if (!read->variable->isLocalScalar() ||
          writers.contains({index, read->variable}))
        continue;
      SmallVector<unsigned> found =
          findWriters(statements, index, read->variable);
      writers[{index, read->variable}] = found.front();
      for (unsigned writer : found)
        webs.join(writer, found.front());
    }
  }

  DenseMap<unsigned, Variable *> renamed;
  auto rename = [&](const Expr *access, unsigned writer, const Loops &loops) {
    Variable *&variable = renamed[webs.findLeader(writer)];
    if (!variable) {
      variable = &nest.variables.emplace_back(*access->variable);
      variable->scope = loops;
    }
    variable->scope.truncate(countCommonLoops(variable->scope, loops));
    return nest.makeRead(*variable, {}, access->domain, access->loc);
  };
  for (auto [index, statement] : llvm::enumerate(statements)) {
    nest.mapReads(statement, [&](const Expr *read) {
      return read->variable->isLocalScalar()
                 ? rename(read, writers.at({index, read->variable}),
                          statement.loops)
                 : read;
    });
    if (statement.getVariable().isLocalScalar())
      statement.target = rename(statement.target, index, statement.loops);
  }
}

void c::eraseDeadStatements(Nest &nest) {
  DenseSet<const Variable *> live;
  auto isDead = [&](const Statement &statement) {
    return statement.getVariable().storage == Variable::Local &&
           !live.contains(&statement.getVariable());
  };
  for (size_t known = -1; std::exchange(known, live.size()) != live.size();)
    for (const Statement &statement : llvm::reverse(nest.statements))
      if (!isDead(statement))
        for (const Expr *read : statement.getReads())
          live.insert(read->variable);
  llvm::erase_if(nest.statements, isDead);
}

/// Whether what `writer` reads is the same wherever `reader` runs after it.
static bool keepsValue(ArrayRef<Statement> statements, unsigned writer,
                       unsigned reader) {
  DenseSet<const Variable *> sources;
  for (const Expr *read : statements[writer].getReads())
    sources.insert(read->variable);
  for (unsigned index = writer; index < statements.size(); ++index) {
    if (index >= reader &&
        countCommonLoops(statements[index].loops, statements[reader].loops) <=
            statements[writer].loops.size())
      break;
    if (sources.contains(&statements[index].getVariable()))
      return false;
  }
  return true;
}

static bool isWorthRepeating(const Statement &writer, const Statement &reader,
                             size_t numReaders) {
  constexpr int64_t kMaxRepeatedSize = 64, kMaxSize = 2048;
  const Expr *value = writer.value;
  while (value->kind == Expr::Cast)
    value = value->operands[0];
  if (value->operands.empty() || value->isAffineRead())
    return true;
  bool hasCall = anyPart(value, [](const Expr *part) {
    return !part->is("fabs") && !findMathOp(part->operation).empty();
  });
  return reader.loops.size() == writer.loops.size() &&
         value->size * llvm::count_if(reader.getReads(),
                                      [&](const Expr *read) {
                                        return read->variable ==
                                               &writer.getVariable();
                                      }) +
                 reader.value->size <=
             kMaxSize &&
         (numReaders == 1 || (!hasCall && value->size <= kMaxRepeatedSize));
}

/// Puts the value of a scalar that only `writer` sets into its readers.
static void substitute(Nest &nest, unsigned writer) {
  const Statement &source = nest.statements[writer];
  const Variable *variable = &source.getVariable();
  SmallVector<unsigned> readers;
  for (auto [index, statement] : llvm::enumerate(nest.statements)) {
    if (index != writer && &statement.getVariable() == variable)
      return;
    if (statement.reads(variable))
      readers.push_back(index);
  }
  for (unsigned reader : readers)
    if (isWorthRepeating(source, nest.statements[reader], readers.size()) &&
        keepsValue(nest.statements, writer, reader))
      nest.mapReads(nest.statements[reader], [&](const Expr *read) {
        return read->variable == variable ? source.value : read;
      });
}

void c::separateScalars(Nest &nest) {
  renameScalars(nest);
  eraseDeadStatements(nest);
  for (auto [index, statement] : llvm::enumerate(nest.statements))
    if (statement.getVariable().isLocalScalar())
      substitute(nest, index);
  eraseDeadStatements(nest);
}
