//===- Values.cpp - Expressions as scalar ops -----------------------------===//

#include "Values.h"

#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

Value ValueBuilder::buildIndex(const Expr *expr) {
  if (expr->index && !known.contains(expr))
    return buildAffine(expr->index, expr->loc);
  Type index = builder.getIndexType();
  if (expr->type.kind == Number::Signed)
    return arith::IndexCastOp::create(builder, expr->loc, index, build(expr));
  return arith::IndexCastUIOp::create(builder, expr->loc, index, build(expr));
}

Value ValueBuilder::buildRead(const Expr *read) {
  Value source = memory.at(read->variable);
  if (read->operands.empty())
    return source;
  auto indices = llvm::map_to_vector(
      read->operands, [&](const Expr *index) { return buildIndex(index); });
  if (isInOp)
    return mdh::GatherOp::create(builder, read->loc,
                                 getElementTypeOrSelf(source), source, indices);
  return tensor::ExtractOp::create(builder, read->loc, source, indices);
}

Value ValueBuilder::buildCast(const Expr *cast) {
  const Expr *operand = cast->operands[0];
  Number integer = operand->type.isFloat() ? cast->type : operand->type;
  return convertScalarToDtype(builder, cast->loc, build(operand),
                              cast->type.getType(builder.getContext()),
                              /*isUnsignedCast=*/integer.kind !=
                                  Number::Signed);
}

Value ValueBuilder::buildSelect(const Expr *select) {
  Value test = build(select->operands[0]);
  // Only an op can pad a read that a condition keeps inside its array.
  auto isGuarded = [&](const Expr *arm) {
    return mayFail(arm) || (!isInOp && anyPart(arm, [](const Expr *part) {
             return part->kind == Expr::Read && !part->operands.empty();
           }));
  };
  if (llvm::none_of(ArrayRef(select->operands).drop_front(), isGuarded)) {
    Value onTrue = build(select->operands[1]);
    return arith::SelectOp::create(builder, select->loc, test, onTrue,
                                   build(select->operands[2]));
  }
  auto choice = scf::IfOp::create(
      builder, select->loc, select->type.getType(builder.getContext()), test,
      /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (auto [region, arm] : llvm::zip(
           choice->getRegions(), ArrayRef(select->operands).drop_front())) {
    llvm::SaveAndRestore restoreKnown(known);
    builder.setInsertionPointToStart(&region.front());
    scf::YieldOp::create(builder, arm->loc, build(arm));
  }
  return choice.getResult(0);
}

static Value buildComparison(OpBuilder &builder, const Expr *expr, Value left,
                             Value right) {
  using Integer = arith::CmpIPredicate;
  using Float = arith::CmpFPredicate;
  static constexpr std::tuple<StringLiteral, Integer, Integer, Float>
      kPredicates[] = {{"==", Integer::eq, Integer::eq, Float::OEQ},
                       {"!=", Integer::ne, Integer::ne, Float::UNE},
                       {"<", Integer::slt, Integer::ult, Float::OLT},
                       {"<=", Integer::sle, Integer::ule, Float::OLE},
                       {">", Integer::sgt, Integer::ugt, Float::OGT},
                       {">=", Integer::sge, Integer::uge, Float::OGE}};
  auto [name, ofSigned, ofUnsigned, ofFloats] =
      *llvm::find_if(kPredicates, [&](const auto &entry) {
        return expr->is(std::get<0>(entry));
      });
  Number type = expr->operands[0]->type;
  if (type.isFloat())
    return arith::CmpFOp::create(builder, expr->loc, ofFloats, left, right);
  return arith::CmpIOp::create(
      builder, expr->loc, type.kind == Number::Signed ? ofSigned : ofUnsigned,
      left, right);
}

static StringRef findOp(const Expr *expr) {
  // For signed integers, unsigned ones and floats.
  static constexpr StringLiteral kOps[][4] = {
      {"+", "arith.addi", "arith.addi", "arith.addf"},
      {"-", "arith.subi", "arith.subi", "arith.subf"},
      {"neg", "arith.subi", "arith.subi", "arith.negf"},
      {"*", "arith.muli", "arith.muli", "arith.mulf"},
      {"/", "arith.divsi", "arith.divui", "arith.divf"},
      {"%", "arith.remsi", "arith.remui", ""},
      {"<<", "arith.shli", "arith.shli", ""},
      {">>", "arith.shrsi", "arith.shrui", ""},
      {"&", "arith.andi", "arith.andi", ""},
      {"|", "arith.ori", "arith.ori", ""},
      {"^", "arith.xori", "arith.xori", ""},
      {"~", "arith.xori", "arith.xori", ""},
      {"!", "arith.xori", "arith.xori", ""}};
  for (const auto &row : kOps)
    if (expr->is(row[0]))
      return row[std::max(expr->type.kind, Number::Signed)];
  return findMathOp(expr->operation);
}

Value ValueBuilder::buildOperation(const Expr *expr) {
  auto operands = llvm::map_to_vector(
      expr->operands, [&](const Expr *operand) { return build(operand); });
  if (isComparison(expr->operation))
    return buildComparison(builder, expr, operands[0], operands[1]);
  Type type = operands[0].getType();
  bool inverts = expr->is("~") || expr->is("!");
  if (inverts || (expr->is("neg") && !expr->type.isFloat()))
    operands.insert(operands.begin(),
                    arith::ConstantIntOp::create(builder, expr->loc, type,
                                                 inverts ? -1 : 0));
  return builder
      .create(expr->loc, builder.getStringAttr(findOp(expr)), operands, type)
      ->getResult(0);
}

Value ValueBuilder::build(const Expr *expr) {
  if (Value value = known.lookup(expr))
    return value;
  Value value;
  switch (expr->kind) {
  case Expr::Constant:
    value = arith::ConstantOp::create(builder, expr->loc, expr->value);
    break;
  case Expr::Index:
    value = builder.createOrFold<arith::IndexCastOp>(
        expr->loc, expr->type.getType(builder.getContext()), buildIndex(expr));
    break;
  case Expr::Read:
    value = buildRead(expr);
    break;
  case Expr::Cast:
    value = buildCast(expr);
    break;
  case Expr::Select:
    value = buildSelect(expr);
    break;
  case Expr::Operation:
    value = buildOperation(expr);
    break;
  }
  return known[expr] = value;
}
