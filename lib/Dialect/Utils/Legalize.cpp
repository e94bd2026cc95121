//===- Legalize.cpp - Rewrites that back ends share -----------------------===//

#include "mdhc/Dialect/Utils/Legalize.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;

Type mdhc::withElement(Type type, Type element) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

bool mdhc::isHalf(Type type) {
  return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(type));
}

void mdhc::replace(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

/// Gives `result` another type, and its users what `convertBack` makes of it.
static void retype(ImplicitLocOpBuilder &builder, Value result, Type type,
                   function_ref<Value(Type)> convertBack) {
  Type original = result.getType();
  result.setType(type);
  builder.setInsertionPointAfterValue(result);
  Value converted = convertBack(original);
  result.replaceAllUsesExcept(converted, converted.getDefiningOp());
}

/// Rewrites only the ops that `wanted` selects and those made from them, which
/// takes far less time than a sweep over a large unrolled kernel.
static void applyTo(Operation *root, function_ref<bool(Operation *)> wanted,
                    RewritePatternSet patterns) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (wanted(op))
      ops.push_back(op);
  });
  // An op that is left is reported by the back end.
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

//===----------------------------------------------------------------------===//
// Floating point
//===----------------------------------------------------------------------===//

static void expandMath(Operation *op) {
  if (!isa<math::SincosOp, math::ClampFOp, math::IsInfOp, math::IsNormalOp>(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value x = op->getOperand(0);
  if (isa<math::SincosOp>(op))
    return replace(
        op, {math::SinOp::create(builder, x), math::CosOp::create(builder, x)});
  if (auto clamp = dyn_cast<math::ClampFOp>(op)) {
    Value capped = arith::MinimumFOp::create(builder, x, clamp.getMax());
    return replace(
        op, {arith::MaximumFOp::create(builder, capped, clamp.getMin())});
  }

  const llvm::fltSemantics &format =
      cast<FloatType>(getElementTypeOrSelf(x)).getFloatSemantics();
  Value magnitude = math::AbsFOp::create(builder, x);
  auto compare = [&](arith::CmpFPredicate predicate,
                     const APFloat &bound) -> Value {
    return arith::CmpFOp::create(
        builder, predicate, magnitude,
        createScalarOrSplatConstant(builder, op->getLoc(), x.getType(), bound));
  };
  if (isa<math::IsInfOp>(op))
    return replace(op,
                   compare(arith::CmpFPredicate::OEQ, APFloat::getInf(format)));
  Value finite = compare(arith::CmpFPredicate::OLT, APFloat::getInf(format));
  Value large = compare(arith::CmpFPredicate::OGE,
                        APFloat::getSmallestNormalized(format));
  replace(op, {arith::AndIOp::create(builder, finite, large)});
}

/// Narrows f64 to f32, rounding inexact values to the odd neighbor. Rounding
/// that further gives what rounding the f64 at once would.
static Value buildRoundToOdd(ImplicitLocOpBuilder &builder, Value wide) {
  Type single = withElement(wide.getType(), builder.getF32Type());
  Type word = withElement(wide.getType(), builder.getI32Type());
  Value nearest = arith::TruncFOp::create(builder, single, wide);
  Value rounded = math::AbsFOp::create(
      builder, arith::ExtFOp::create(builder, wide.getType(), nearest));
  Value exact = math::AbsFOp::create(builder, wide);
  auto oneIf = [&](arith::CmpFPredicate predicate) -> Value {
    return arith::ExtUIOp::create(
        builder, word,
        arith::CmpFOp::create(builder, predicate, rounded, exact));
  };
  Value bits = arith::BitcastOp::create(builder, word, nearest);
  bits = arith::SubIOp::create(builder, bits, oneIf(arith::CmpFPredicate::OGT));
  bits = arith::OrIOp::create(builder, bits, oneIf(arith::CmpFPredicate::ONE));
  return arith::BitcastOp::create(builder, single, bits);
}

/// Leaves f16 and bf16 only moved about, and converted to and from f32.
static void widenHalves(Operation *op) {
  if (!(op->hasTrait<OpTrait::Elementwise>() || isa<vector::ReductionOp>(op)) ||
      isa<arith::SelectOp, arith::BitcastOp>(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto toSingle = [&](Value value) {
    return withElement(value.getType(), builder.getF32Type());
  };

  if (isa<arith::TruncFOp>(op)) {
    if (isHalf(op->getResult(0).getType()) &&
        getElementTypeOrSelf(op->getOperand(0)).isF64())
      op->setOperand(0, buildRoundToOdd(builder, op->getOperand(0)));
    return;
  }
  if (isa<arith::ExtFOp>(op) && getElementTypeOrSelf(op->getResult(0)).isF32())
    return;

  for (OpOperand &operand : op->getOpOperands())
    if (isHalf(operand.get().getType()))
      operand.set(arith::ExtFOp::create(builder, toSingle(operand.get()),
                                        operand.get()));
  for (Value result : op->getResults())
    if (isHalf(result.getType()))
      retype(builder, result, toSingle(result), [&](Type half) -> Value {
        return arith::TruncFOp::create(builder, half, result);
      });
}

void mdhc::legalizeFloats(Operation *root) {
  root->walk(expandMath);
  root->walk(widenHalves);
}

void mdhc::expandMinMax(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value left = op->getOperand(0), right = op->getOperand(1);
  Type type = left.getType();
  Type bits = withElement(
      type, builder.getIntegerType(
                getElementTypeOrSelf(type).getIntOrFloatBitWidth()));
  bool isMinimum = isa<arith::MinimumFOp>(op);
  auto pick = [&](Value first, Value second) -> Value {
    Value wins = arith::CmpFOp::create(builder,
                                       isMinimum ? arith::CmpFPredicate::OLT
                                                 : arith::CmpFPredicate::OGT,
                                       first, second);
    return arith::BitcastOp::create(
        builder, bits, arith::SelectOp::create(builder, wins, first, second));
  };

  // Setting bits turns 0.0 into -0.0 and leaves a NaN one; clearing them gives
  // 0.0, but NaNs must then be put back.
  Value oneWay = pick(left, right), otherWay = pick(right, left), result;
  if (isMinimum) {
    result = arith::OrIOp::create(builder, oneWay, otherWay);
  } else {
    Value hasNaN =
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, left, right);
    Value common = arith::AndIOp::create(builder, oneWay, otherWay);
    result = arith::OrIOp::create(
        builder, common, arith::ExtSIOp::create(builder, bits, hasNaN));
  }
  op->replaceAllUsesWith(arith::BitcastOp::create(builder, type, result));
  op->erase();
}

void mdhc::expandBFloat16Conversions(Operation *root) {
  RewritePatternSet patterns(root->getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  applyTo(
      root,
      [](Operation *op) { return isa<arith::ExtFOp, arith::TruncFOp>(op); },
      std::move(patterns));
}

//===----------------------------------------------------------------------===//
// Memory and masks
//===----------------------------------------------------------------------===//

/// `data` is the operand that is stored or passed through, if there is one.
static void accessBytes(OpOperand &buffer, OpOperand *data) {
  auto type = dyn_cast<MemRefType>(buffer.get().getType());
  if (!type || !type.getElementType().isInteger(1))
    return;
  Operation *op = buffer.getOwner();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto toBytes = [&](Value value) {
    return withElement(value.getType(), builder.getI8Type());
  };
  // Both types lower alike, so the cast disappears.
  buffer.set(UnrealizedConversionCastOp::create(builder, toBytes(buffer.get()),
                                                buffer.get())
                 .getResult(0));
  if (data)
    data->set(
        arith::ExtUIOp::create(builder, toBytes(data->get()), data->get()));
  for (Value result : op->getResults())
    retype(builder, result, toBytes(result), [&](Type) -> Value {
      return arith::CmpIOp::create(
          builder, arith::CmpIPredicate::ne, result,
          createScalarOrSplatConstant(builder, op->getLoc(), result.getType(),
                                      0));
    });
}

void mdhc::accessBooleansAsBytes(Operation *root) {
  root->walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case([](memref::LoadOp load) {
          accessBytes(load.getMemrefMutable(), nullptr);
        })
        .Case([](memref::StoreOp store) {
          accessBytes(store.getMemrefMutable(), &store.getValueMutable());
        })
        .Case([](vector::LoadOp load) {
          accessBytes(load.getBaseMutable(), nullptr);
        })
        .Case<vector::MaskedLoadOp, vector::GatherOp, vector::ExpandLoadOp>(
            [](auto load) {
              accessBytes(load.getBaseMutable(), &load.getPassThruMutable());
            })
        .Case<vector::StoreOp, vector::MaskedStoreOp, vector::ScatterOp,
              vector::CompressStoreOp>([](auto store) {
          accessBytes(store.getBaseMutable(), &store.getValueToStoreMutable());
        });
  });
}

static void expandStridedCopy(memref::CopyOp copy) {
  auto source = dyn_cast<MemRefType>(copy.getSource().getType());
  auto target = dyn_cast<MemRefType>(copy.getTarget().getType());
  if (!source || !target ||
      (source.getLayout().isIdentity() && target.getLayout().isIdentity()))
    return;
  ImplicitLocOpBuilder builder(copy.getLoc(), copy);
  SmallVector<Value> zeros(source.getRank(),
                           arith::ConstantIndexOp::create(builder, 0));
  SmallVector<Value> ones(source.getRank(),
                          arith::ConstantIndexOp::create(builder, 1));
  SmallVector<Value> extents = getValueOrCreateConstantIndexOp(
      builder, copy.getLoc(),
      memref::getMixedSizes(builder, copy.getLoc(), copy.getSource()));
  scf::buildLoopNest(builder, copy.getLoc(), zeros, extents, ones,
                     [&](OpBuilder &nested, Location loc, ValueRange indices) {
                       Value element = memref::LoadOp::create(
                           nested, loc, copy.getSource(), indices);
                       memref::StoreOp::create(nested, loc, element,
                                               copy.getTarget(), indices);
                     });
  copy.erase();
}

void mdhc::expandStridedCopies(Operation *root) {
  root->walk(expandStridedCopy);
}

/// Masks are computed in 32-bit lanes, which must hold their bounds.
static void clampBounds(vector::CreateMaskOp mask) {
  ImplicitLocOpBuilder builder(mask.getLoc(), mask);
  for (auto [bound, lanes] :
       llvm::zip(mask->getOpOperands(), mask.getVectorType().getShape())) {
    Value capped = builder.createOrFold<arith::MinSIOp>(
        bound.get(), arith::ConstantIndexOp::create(builder, lanes));
    bound.set(builder.createOrFold<arith::MaxSIOp>(
        capped, arith::ConstantIndexOp::create(builder, 0)));
  }
}

void mdhc::lowerVectorOps(Operation *root) {
  root->walk(clampBounds);
  RewritePatternSet patterns(root->getContext());
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorMaskMaterializationPatterns(
      patterns, /*force32BitVectorIndices=*/true);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  vector::populateVectorTransferLoweringPatterns(patterns,
                                                 /*maxTransferRank=*/1);
  applyTo(
      root,
      [](Operation *op) {
        return isa_and_present<vector::VectorDialect>(op->getDialect());
      },
      std::move(patterns));
}

LogicalResult mdhc::verifyLowered(Operation *root, ArrayRef<StringRef> dialects,
                                  StringRef backEnd) {
  // The first that is left, preferring a cause to a cast.
  Operation *left = nullptr;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op != root &&
        !llvm::is_contained(dialects, op->getName().getDialectNamespace()) &&
        (!left || isa<UnrealizedConversionCastOp>(left)))
      left = op;
  });
  if (!left)
    return success();
  return emitError(left->getLoc())
         << "cannot compile '" << left->getName() << "' for " << backEnd
         << "; express it with linalg, tensor, arith, math or scf ops on "
            "supported types";
}
