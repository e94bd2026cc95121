//===- Places.cpp - Variables, pointers and elements ----------------------===//

#include "Translator.h"

#include "mlir/IR/Builders.h"

using namespace mdhc;
using namespace mdhc::c;

const clang::VarDecl *c::getNamed(const clang::Expr *expr) {
  const auto *name = dyn_cast<clang::DeclRefExpr>(expr->IgnoreParenImpCasts());
  return name ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
}

const Expr *Translator::refuse(mlir::Location loc, const Twine &what,
                               const Twine &remedy) {
  if (!std::exchange(hasFailed, true))
    (mlir::emitError(loc) << "cannot raise " << what.str()).attachNote()
        << remedy.str();
  return nest.makeZero(Number(), loc);
}

Number Translator::getNumber(clang::QualType type,
                             clang::SourceLocation place) {
  if (!type.isVolatileQualified() &&
      (type->isIntegerType() || type->isRealFloatingType())) {
    unsigned bits = ast.getTypeSize(type);
    if (type->isBooleanType())
      return kBool;
    if (type->isRealFloatingType() && (bits == 32 || bits == 64))
      return {Number::Float, bits};
    if (type->isIntegerType() && !type->isBitIntType() && bits <= 64)
      return {type->isSignedIntegerOrEnumerationType() ? Number::Signed
                                                       : Number::Unsigned,
              bits};
  }
  refuse(place, "a value of type '" + type.getAsString() + "'",
         type->isPointerType()
             ? "rows that are pointers could be anywhere; use one array, such "
               "as 'double A[n][m]'"
             : "use integers, float and double, and arrays of them");
  return {};
}

/// Gives 0 where the type leaves it open.
int64_t Translator::getExtent(const clang::ArrayType &array, mlir::Location loc,
                              StringRef name) {
  if (const auto *fixed = dyn_cast<clang::ConstantArrayType>(&array))
    return fixed->getLimitedSize();
  const auto *sized = dyn_cast<clang::VariableArrayType>(&array);
  if (!sized)
    return 0;
  const Expr *size = evaluate(sized->getSizeExpr());
  if (size->index && isa<mlir::AffineConstantExpr>(size->index))
    return cast<mlir::AffineConstantExpr>(size->index).getValue();
  refuseBound(sized->getSizeExpr(), {name.str(), loc});
  return 1;
}

Variable &Translator::declare(const clang::VarDecl &declared,
                              clang::QualType type, Variable::Storage storage) {
  Variable variable{names.take(declared.getName()),
                    locate(declared.getLocation()), storage};
  if (storage == Variable::Global)
    names.reserve(variable.name = declared.getName());
  if (type->isPointerType()) {
    variable.shape.push_back(0);
    variable.isOpen = true;
    type = type->getPointeeType();
  }
  double elements = 1;
  while (const clang::ArrayType *array = ast.getAsArrayType(type)) {
    int64_t extent = getExtent(*array, variable.loc, variable.name);
    variable.isOpen |= isa<clang::IncompleteArrayType>(array);
    elements *= std::max<int64_t>(extent, 1);
    if (!variable.isOpen && (extent <= 0 || elements > 0x1p46))
      refuse(variable.loc, "the array '" + declared.getName() + "'",
             "it must have from 1 to 2^46 elements");
    variable.shape.push_back(extent);
    type = array->getElementType();
  }
  variable.type = getNumber(type, declared.getLocation());
  if (storage == Variable::Local)
    variable.scope = loops;
  Variable &stored = nest.variables.emplace_back(std::move(variable));
  birthPredicates[&stored] = predicate;
  bindings[declared.getCanonicalDecl()] = {&stored};
  return stored;
}

void Translator::readTable(const clang::Expr *initializer, Variable &table,
                           size_t axis) {
  constexpr size_t kMaxElements = 1 << 20;
  const auto *list =
      llvm::dyn_cast_if_present<clang::InitListExpr>(initializer);
  bool isZero = !initializer || isa<clang::ImplicitValueInitExpr>(initializer);
  if (axis < table.shape.size() && (list || isZero)) {
    for (int64_t index = 0; index < table.shape[axis] && !hasFailed; ++index)
      readTable(list && index < list->getNumInits() ? list->getInit(index)
                                                    : nullptr,
                table, axis + 1);
    return;
  }
  const Expr *value = isZero ? nest.makeZero(table.type, table.loc)
                      : axis == table.shape.size() ? fold(initializer)
                                                   : nullptr;
  if (!value || table.elements.size() == kMaxElements)
    return (void)refuse(table.loc, "the table '" + table.name + "'",
                        "list at most 2^20 constant numbers, or pass it in");
  table.elements.push_back(
      value->value
          ? value->value
          : mlir::IntegerAttr::get(
                table.type.getType(context),
                llvm::APInt(
                    table.type.bits,
                    cast<mlir::AffineConstantExpr>(value->index).getValue(),
                    table.type.kind == Number::Signed)));
}

Translator::Binding &Translator::lookUp(const clang::DeclRefExpr &name) {
  const auto *declared = cast<clang::VarDecl>(name.getDecl());
  const clang::VarDecl *key = declared->getCanonicalDecl();
  if (bindings.contains(key) || !declared->hasGlobalStorage())
    return bindings[key];
  const clang::VarDecl *defined = declared;
  const clang::Expr *initializer = declared->getAnyInitializer(defined);
  if (initializer && defined->getType().isConstant(ast)) {
    readTable(initializer,
              declare(*defined, defined->getType(), Variable::Table), 0);
  } else if (declared->isStaticLocal() ||
             declared->getType()->isPointerType()) {
    refuse(name.getLocation(),
           "the static variable '" + declared->getName() + "'",
           "make it a parameter, a local, or a global array");
  } else {
    Variable &global =
        declare(*declared, declared->getType(), Variable::Global);
    describe(*declared, &global, global.name);
  }
  return bindings[key];
}

Translator::Place Translator::advance(Place place, const Expr *distance,
                                      mlir::Location loc) {
  if (place.variable && place.indices.empty())
    refuse(loc, "a pointer to '" + place.variable->name + "'",
           "use the variable itself");
  if (hasFailed)
    return {};
  if (!place.rows.empty())
    distance =
        combine("*", convert(distance, kIndex),
                nest.makeIndex(getAffineConstantExpr(
                                   llvm::product_of(place.rows), context),
                               kIndex, loc),
                loc);
  const Expr *&index = place.indices.back();
  // An element of a narrow type says more of its range than one of 64 bits.
  index = index->index && index->index == 0 && !distance->index
              ? distance
              : combine("+", convert(index, kIndex), convert(distance, kIndex),
                        loc);
  return place;
}

Translator::Place Translator::locatePointee(const clang::Expr *pointer) {
  pointer = pointer->IgnoreParens();
  mlir::Location loc = locate(pointer->getExprLoc());
  if (const auto *conversion = dyn_cast<clang::CastExpr>(pointer)) {
    const clang::Expr *operand = conversion->getSubExpr();
    if (conversion->getCastKind() == clang::CK_ArrayToPointerDecay) {
      Place place = locate(operand);
      if (place.rows.empty())
        place.indices.push_back(nest.makeZero(kIndex, loc));
      else
        place.rows.erase(place.rows.begin());
      return place;
    }
    if (clang::QualType row = pointer->getType()->getPointeeType();
        conversion->getCastKind() == clang::CK_BitCast && row->isArrayType() &&
        ast.hasSameUnqualifiedType(ast.getBaseElementType(row),
                                   operand->getType()->getPointeeType())) {
      Place place = locatePointee(operand);
      while (const clang::ArrayType *array = ast.getAsArrayType(row)) {
        place.rows.push_back(getExtent(*array, loc, "this row"));
        row = array->getElementType();
      }
      return place;
    }
    if (conversion->getCastKind() == clang::CK_LValueToRValue ||
        conversion->getCastKind() == clang::CK_NoOp ||
        (operand->getType()->isPointerType() &&
         ast.typesAreCompatible(operand->getType(), pointer->getType()))) {
      return locatePointee(operand);
    }
  } else if (hoisted.contains(pointer)) {
    return locatePointee(cast<clang::UnaryOperator>(pointer)->getSubExpr());
  } else if (getNamed(pointer)) {
    Binding &binding = lookUp(*cast<clang::DeclRefExpr>(pointer));
    if (!binding.pointee.variable)
      refuse(loc,
             "the pointer '" + getNamed(pointer)->getName() +
                 "', which is not set here, or does not move by a constant "
                 "in each iteration",
             "index an array with the loops' counters instead");
    return binding.pointee;
  } else if (const auto *unary = dyn_cast<clang::UnaryOperator>(pointer);
             unary && unary->getOpcode() == clang::UO_AddrOf) {
    return locate(unary->getSubExpr());
  } else if (const auto *sum = dyn_cast<clang::BinaryOperator>(pointer);
             sum && sum->isAdditiveOp()) {
    const clang::Expr *base = sum->getLHS(), *offset = sum->getRHS();
    if (offset->getType()->isPointerType())
      std::swap(base, offset);
    const Expr *distance = evaluate(offset);
    if (sum->getOpcode() == clang::BO_Sub)
      distance = combine("-", nest.makeZero(kIndex, loc),
                         convert(distance, kIndex), loc);
    return advance(locatePointee(base), distance, loc);
  }
  refuse(loc, "this pointer, which is not an array's address plus an index",
         "index a parameter or a local array, without casts or side effects");
  return {};
}

Translator::Place Translator::locate(const clang::Expr *lvalue) {
  lvalue = lvalue->IgnoreParens();
  mlir::Location loc = locate(lvalue->getExprLoc());
  if (getNamed(lvalue))
    return {lookUp(*cast<clang::DeclRefExpr>(lvalue)).variable};
  if (const auto *element = dyn_cast<clang::ArraySubscriptExpr>(lvalue))
    return advance(locatePointee(element->getBase()),
                   evaluate(element->getIdx()), loc);
  if (const auto *unary = dyn_cast<clang::UnaryOperator>(lvalue);
      unary && unary->getOpcode() == clang::UO_Deref)
    return locatePointee(unary->getSubExpr());
  refuse(loc, isa<clang::MemberExpr>(lvalue) ? "a member of a struct" : "this",
         "use numbers, and arrays of them");
  return {};
}

/// The largest value of an index that depends on data, if its form tells.
static std::optional<int64_t> findLargest(const Expr *index) {
  if (index->index && isa<mlir::AffineConstantExpr>(index->index))
    return cast<mlir::AffineConstantExpr>(index->index).getValue();
  if (index->kind == Expr::Cast && !index->operands[0]->type.isFloat())
    if (std::optional<int64_t> inner = findLargest(index->operands[0]))
      return std::min(*inner, index->type.getRange().max);
  if (index->is("%") || index->is("&"))
    if (std::optional<int64_t> bound = findLargest(index->operands[1]))
      return *bound - index->is("%");
  return index->type.bits <= 8 ? std::optional(index->type.getRange().max)
                               : std::nullopt;
}

const Expr *Translator::access(const Place &place, mlir::Location loc) {
  if (hasFailed || !place.variable || !place.rows.empty() ||
      place.indices.size() != place.variable->shape.size())
    return refuse(loc, "this, which is not an element of an array",
                  "give one index for each of its dimensions");
  Variable &variable = *place.variable;
  const Expr *read = nest.makeRead(variable, place.indices, domain, loc);
  for (auto [axis, index, extent] :
       llvm::enumerate(place.indices, variable.shape)) {
    bool isOpen = variable.isOpen && axis == 0;
    if (!index->index) {
      std::optional<int64_t> largest = findLargest(index);
      if (isOpen && !largest)
        variable.needsLength = loc;
      else if (isOpen)
        extent = std::max(extent, *largest + 1);
      continue;
    }
    if (!mdh::findRange(domain, index->index))
      return refuse(loc, "an access in a loop's own header",
                    "make the bounds affine in the outer counters");
    mdh::IndexRange range = findExactRange(domain, index->index);
    if (isOpen)
      extent = std::max(extent, range.max + 1);
    if (range.min < 0 || range.max >= extent)
      return refuse(loc,
                    "'" + spell(read, loops) + "', whose index " +
                        Twine(range.min < 0 ? range.min : range.max) +
                        " is outside the array",
                    "guard it with a condition on the counters, or correct the "
                    "bounds");
  }
  return read;
}
