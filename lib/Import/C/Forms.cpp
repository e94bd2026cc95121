//===- Forms.cpp - Statements that one op can do --------------------------===//

#include "Forms.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

static bool movesWith(const Box &box, const Expr *target, unsigned dim) {
  return llvm::any_of(target->operands, [&](const Expr *index) {
    return !index->index || box.translate(index->index).isFunctionOfDim(dim);
  });
}

/// Whether each point that is not reduced has an element of its own to write.
static bool isOutput(const Form &form, const Form::Cell &cell) {
  if (!cell.target->isAffineRead())
    return false;
  SmallVector<AffineExpr> indices, kept;
  for (auto [index, extent] :
       llvm::zip(cell.target->operands, cell.target->variable->shape)) {
    indices.push_back(form.box.translate(index->index));
    if (!form.box.staysInside(indices.back(), extent))
      return false;
  }
  for (unsigned dim : llvm::seq<unsigned>(form.box.dims.size()))
    if (cell.isScanned || !form.combining[dim])
      kept.push_back(getAffineDimExpr(dim, cell.target->loc.getContext()));
  return kept.empty() || mdh::determines(indices, kept, form.box.getExtents());
}

/// The form of a statement that reads nothing of what it writes, other than to
/// update it in any order.
static Form findAccumulation(Nest &nest, const Member &member,
                             const Constraints &context) {
  const Statement &statement = *member.statement;
  auto fit = [&](Box::Fit kind) {
    Form form{&statement,
              Box(member, context, kind),
              {{statement.target, statement.value}}};
    for (unsigned dim : llvm::seq<unsigned>(form.box.dims.size()))
      form.combining.push_back(!movesWith(form.box, statement.target, dim));
    if (form.combining.any()) {
      form.update = matchUpdate(nest, statement);
      form.cells[0].history = 1;
    }
    return form;
  };
  for (Box::Fit kind : {Box::Skewed, Box::Moving, Box::Fixed})
    if (Form form = fit(kind);
        form.box.dims.empty() || isOutput(form, form.cells[0]))
      return form;
  Form form = fit(Box::Skewed);
  form.combining.reset();
  form.update = matchUpdate(nest, statement);
  form.scatters = true;
  return form;
}

/// How many points earlier along `depth` the target was the element of `read`.
static std::optional<int64_t> findLag(const Expr *target, const Expr *read,
                                      unsigned depth) {
  constexpr int64_t kMaxLag = 8;
  if (!read->isAffineRead())
    return std::nullopt;
  for (int64_t lag = 1; lag <= kMaxLag; ++lag)
    if (llvm::all_of_zip(target->operands, read->operands,
                         [&](const Expr *written, const Expr *used) {
                           std::optional<int64_t> slope =
                               findSlope(written->index, depth);
                           return slope &&
                                  simplify(written->index - used->index) ==
                                      *slope * lag;
                         }))
      return lag;
  return std::nullopt;
}

namespace {
/// Follows the statements of one point, in their order.
struct RecurrenceFinder {
  bool addCells(ArrayRef<Member> members);
  bool follow(const Statement &statement);

  Nest &nest;
  ArrayRef<Dependence> dependences;
  Form form;
};
} // namespace

bool RecurrenceFinder::addCells(ArrayRef<Member> members) {
  for (const Box::Dim &dim : form.box.dims)
    form.combining.push_back(
        llvm::any_of(dependences, [&](const Dependence &each) {
          AffineExpr distance = each.getDistance(dim.depth, dim.depth);
          return each.kind != Dependence::Anti && each.carrier &&
                 (each.allows(distance - 1) || each.allows(-distance - 1));
        }));
  for (const Member &member : members) {
    const Expr *target = member.statement->target;
    const auto *known = llvm::find_if(form.cells, [&](const Form::Cell &cell) {
      return cell.target->variable == target->variable;
    });
    if (known != form.cells.end()) {
      if (!areEqual(known->target, target))
        return false;
      continue;
    }
    Form::Cell cell{target, nullptr};
    for (unsigned dim : form.combining.set_bits())
      cell.isScanned |= movesWith(form.box, target, dim);
    // A scan would also write the points that `where` leaves out.
    if (!isOutput(form, cell) ||
        (cell.isScanned &&
         (form.combining.count() > 1 || !form.box.where.empty())))
      return false;
    cell.history = form.combining.any() && !cell.isScanned;
    form.cells.push_back(cell);
  }
  return true;
}

bool RecurrenceFinder::follow(const Statement &statement) {
  auto findCell = [&](const Expr *access) {
    return llvm::find_if(form.cells, [&](const Form::Cell &cell) {
      return cell.target->variable == access->variable;
    });
  };
  DenseMap<const Expr *, const Expr *> forwarded;
  for (const Expr *read : statement.getReads()) {
    Form::Cell *cell = findCell(read);
    if (cell == form.cells.end())
      continue;
    auto position = static_cast<unsigned>(cell - form.cells.begin());
    if (areEqual(read, cell->target)) {
      if (cell->value)
        forwarded[read] = cell->value;
      else if (form.combining.any() && !cell->isScanned)
        form.recalls[read] = {position, 0};
      continue;
    }
    if (llvm::none_of(dependences, [&](const Dependence &each) {
          return each.kind == Dependence::Flow && each.sink == &statement &&
                 each.later == read;
        }))
      continue;
    std::optional<int64_t> lag;
    if (cell->isScanned)
      lag = findLag(cell->target, read,
                    form.box.dims[form.combining.find_first()].depth);
    if (!lag)
      return false;
    form.recalls[read] = {position, static_cast<unsigned>(*lag - 1)};
    cell->history = std::max<unsigned>(cell->history, *lag);
  }
  findCell(statement.target)->value =
      nest.mapReads(statement.value, [&](const Expr *read) {
        return forwarded.lookup_or(read, read);
      });
  return true;
}

static std::optional<Form> findRecurrence(Nest &nest, ArrayRef<Member> members,
                                          ArrayRef<Dependence> dependences,
                                          Box box) {
  constexpr int64_t kMaxMatchedSize = 4096;
  RecurrenceFinder finder{
      nest, dependences, {members[0].statement, std::move(box)}};
  if (!finder.addCells(members))
    return std::nullopt;
  for (const Member &member : members)
    if (!finder.follow(*member.statement))
      return std::nullopt;
  Form &form = finder.form;
  const Form::Cell &cell = form.cells[0];
  if (form.cells.size() == 1 && cell.history == 1 &&
      cell.value->size <= kMaxMatchedSize)
    form.update = matchUpdate(nest, cell.value, [&](const Expr *expr) {
      return form.recalls.contains(expr);
    });
  return std::move(form);
}

std::optional<Form> c::findForm(Nest &nest, ArrayRef<Member> members,
                                const Constraints &context,
                                ArrayRef<Dependence> dependences) {
  const Member &first = members.front();
  for (const Member &other : members.drop_front())
    if (other.fixed != first.fixed ||
        other.statement->loops != first.statement->loops ||
        !impliesAll(other.statement->domain, first.statement->domain) ||
        !impliesAll(first.statement->domain, other.statement->domain))
      return std::nullopt;

  if (members.size() == 1) {
    const Statement &statement = *first.statement;
    if (Box box(first, context, Box::Skewed); box.dims.empty())
      return Form{&statement, box, {{statement.target, statement.value}}};
    std::optional<Update> update = matchUpdate(nest, statement);
    if (update && !update->restarts &&
        llvm::all_of(dependences, [](const Dependence &each) {
          return each.commutes || each.kind == Dependence::Anti;
        }))
      return findAccumulation(nest, first, context);
  }
  // To skew one dimension by another would change which points are neighbours.
  bool isIndependent = llvm::all_of(dependences, [](const Dependence &each) {
    return each.kind == Dependence::Anti || !each.carrier;
  });
  for (Box::Fit fit : {Box::Skewed, Box::Moving, Box::Fixed})
    if (fit != Box::Skewed || isIndependent)
      if (auto form = findRecurrence(nest, members, dependences,
                                     Box(first, context, fit)))
        return form;
  return std::nullopt;
}
