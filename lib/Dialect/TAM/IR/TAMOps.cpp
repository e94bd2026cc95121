//===- TAMOps.cpp - The tensor abstract machine dialect -------------------===//

#include "mdhc/Dialect/TAM/IR/TAM.h"

#include "mdhc/Dialect/TAM/IR/TileAccess.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mdhc::tam;

#include "mdhc/Dialect/TAM/IR/TAMDialect.cpp.inc"

#define GET_OP_CLASSES
#include "mdhc/Dialect/TAM/IR/TAMOps.cpp.inc"

void TAMDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "mdhc/Dialect/TAM/IR/TAMOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// ParallelOp
//===----------------------------------------------------------------------===//

void ParallelOp::build(OpBuilder &builder, OperationState &state, Value count,
                       int64_t units, StringRef level) {
  state.addOperands(count);
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.units = builder.getI64IntegerAttr(units);
  properties.level = builder.getStringAttr(level);

  OpBuilder::InsertionGuard guard(builder);
  Type index = builder.getIndexType();
  builder.createBlock(state.addRegion(), {}, {index, index},
                      {state.location, state.location});
  YieldOp::create(builder, state.location);
}

ParseResult ParallelOp::parse(OpAsmParser &parser, OperationState &state) {
  Builder &builder = parser.getBuilder();
  Properties &properties = state.getOrAddProperties<Properties>();
  OpAsmParser::Argument tile, unit;
  tile.type = unit.type = builder.getIndexType();
  OpAsmParser::UnresolvedOperand count;
  int64_t units = 0;
  std::string level;
  Region *body = state.addRegion();
  if (parser.parseArgument(tile) || parser.parseLess() ||
      parser.parseOperand(count) || parser.parseKeyword("on") ||
      parser.parseArgument(unit) || parser.parseLess() ||
      parser.parseInteger(units) || parser.parseString(&level) ||
      parser.resolveOperand(count, tile.type, state.operands) ||
      (succeeded(parser.parseOptionalKeyword("width")) &&
       parser.parseAttribute(properties.width, builder.getI64Type())) ||
      parser.parseRegion(*body, {tile, unit}) ||
      parser.parseOptionalAttrDict(state.attributes))
    return failure();
  properties.units = builder.getI64IntegerAttr(units);
  properties.level = builder.getStringAttr(level);
  ensureTerminator(*body, builder, state.location);
  return success();
}

void ParallelOp::print(OpAsmPrinter &printer) {
  printer << ' ' << getTile() << " < " << getCount() << " on " << getUnit()
          << " < " << getUnits() << ' ' << getLevelAttr() << ' ';
  if (std::optional<uint64_t> width = getWidth())
    printer << "width " << *width << ' ';
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/false);
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
}

LogicalResult ParallelOp::verifyRegions() {
  Type index = IndexType::get(getContext());
  if (!llvm::equal(getBody()->getArgumentTypes(), ArrayRef{index, index}))
    return emitOpError("needs a body that takes a tile and a unit, both of "
                       "type 'index'");
  if (unsigned numValues = getBody()->getTerminator()->getNumOperands())
    return emitOpError() << "has no results, but its body yields " << numValues
                         << "; store them to a buffer instead";
  return success();
}

LogicalResult ParallelOp::canonicalize(ParallelOp op,
                                       PatternRewriter &rewriter) {
  std::optional<int64_t> count = getConstantIntValue(op.getCount());
  if (!count || *count > 1)
    return failure();
  if (*count == 1) {
    // On a device it says which threads run the body, and a barrier would come
    // to belong to the next loop outside.
    if (op.getWidth() || op.walk([](BarrierOp) {
                             return WalkResult::interrupt();
                           }).wasInterrupted())
      return failure();
    Value zero = arith::ConstantIndexOp::create(rewriter, op.getLoc(), 0);
    rewriter.eraseOp(op.getBody()->getTerminator());
    rewriter.inlineBlockBefore(op.getBody(), op, {zero, zero});
  }
  rewriter.eraseOp(op);
  return success();
}

//===----------------------------------------------------------------------===//
// CopyOp
//===----------------------------------------------------------------------===//

LogicalResult CopyOp::verify() {
  Type element = getElementTypeOrSelf(getSource());
  if (element != getElementTypeOrSelf(getTarget()) &&
      !(*this)->getParentOfType<OffloadOp>())
    return emitOpError() << "cannot convert " << element << " to "
                         << getElementTypeOrSelf(getTarget());

  auto verifyInputs = [&](StringRef name, auto mapOrSet) -> LogicalResult {
    if (mapOrSet.getNumDims() == getSizes().size() &&
        mapOrSet.getNumSymbols() == getSymbols().size())
      return success();
    return emitOpError() << "has " << getSizes().size() << " sizes and "
                         << getSymbols().size() << " symbols, but its " << name
                         << " takes " << mapOrSet.getNumDims() << " and "
                         << mapOrSet.getNumSymbols();
  };
  for (auto [name, map] : {std::pair("source map", getSourceMap()),
                           std::pair("target map", getTargetMap())}) {
    if (failed(verifyInputs(name, map)))
      return failure();
    if (map.getNumResults() != 1)
      return emitOpError() << "needs one offset from its " << name << ", not "
                           << map.getNumResults();
  }

  IntegerSetAttr guard = getGuardAttr();
  TypedAttr padding = getPaddingAttr();
  if (!guard != !padding)
    return emitOpError("needs both a guard and padding, or neither");
  if (!guard)
    return success();
  if (padding.getType() != element)
    return emitOpError() << "pads elements of type " << element << " with "
                         << padding;
  return verifyInputs("guard", guard.getValue());
}

LogicalResult CopyOp::canonicalize(CopyOp op, PatternRewriter &rewriter) {
  if (llvm::none_of(op.getSizes(),
                    [](Value size) { return isZeroInteger(size); }))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

//===----------------------------------------------------------------------===//
// CombineOp
//===----------------------------------------------------------------------===//

LogicalResult CombineOp::verifyRegions() {
  if (getValues().empty())
    return emitOpError("needs at least one vector");
  if (failed(verifyCompatibleShapes(getValues().getTypes())))
    return emitOpError() << "needs vectors of one length, not "
                         << getValues().getTypes();

  SmallVector<Type> tuple = llvm::map_to_vector(
      getValues(), [](Value value) { return getElementTypeOrSelf(value); });
  TypeRange results = getScan() ? TypeRange(getValues()) : TypeRange(tuple);
  if (!llvm::equal(getResultTypes(), results))
    return emitOpError() << "must have results of type " << results << ", not "
                         << getResultTypes();

  SmallVector<Type> twoTuples = tuple;
  llvm::append_range(twoTuples, tuple);
  if (!llvm::equal(getBody()->getArgumentTypes(), twoTuples))
    return emitOpError() << "needs a region that takes " << twoTuples;
  auto yield = dyn_cast<YieldOp>(getBody()->back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), tuple))
    return emitOpError() << "needs a region that yields " << tuple;
  return success();
}

//===----------------------------------------------------------------------===//
// MergeOp
//===----------------------------------------------------------------------===//

LogicalResult MergeOp::verifyRegions() {
  auto verifyRegion = [&](StringRef name, Region &region, TypeRange first,
                          TypeRange second, TypeRange results) {
    auto arguments = llvm::to_vector(first);
    llvm::append_range(arguments, second);
    auto yield = region.front().empty()
                     ? YieldOp()
                     : dyn_cast<YieldOp>(region.front().back());
    if (yield && llvm::equal(region.getArgumentTypes(), arguments) &&
        llvm::equal(yield.getOperandTypes(), results))
      return success();
    return LogicalResult(emitOpError()
                         << "needs a region for " << name << " that takes ("
                         << arguments << ") and yields (" << results << ")");
  };
  Type index = getCount().getType();
  TypeRange tuple = getResultTypes();
  if (failed(verifyRegion("elements", getElement(), index, {}, tuple)) ||
      failed(verifyRegion("combining", getCombiner(), tuple, tuple, tuple)))
    return failure();
  if (getPrefixes().empty())
    return success();
  if (!use_empty())
    return emitOpError("is a scan, so its total cannot be used");
  return verifyRegion("prefixes", getPrefixes(), index, tuple, {});
}

//===----------------------------------------------------------------------===//
// LoadMatricesOp
//===----------------------------------------------------------------------===//

LogicalResult LoadMatricesOp::verify() {
  Type element = getElementTypeOrSelf(getSource());
  if (element != getType().getElementType() || !element.isIntOrFloat())
    return emitOpError() << "cannot load " << getType() << " from elements of "
                         << element;
  int64_t bits = element.getIntOrFloatBitWidth();
  if (bits < 8 || bits > 32 ||
      !llvm::is_contained({32, 64, 128}, bits * getType().getNumElements()))
    return emitOpError() << "needs a result of 4, 8 or 16 bytes, not "
                         << getType();
  if (getTransposed() && bits != 16)
    return emitOpError() << "can only transpose elements of 2 bytes, not "
                         << element;
  return success();
}

//===----------------------------------------------------------------------===//
// CheckOp
//===----------------------------------------------------------------------===//

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

//===----------------------------------------------------------------------===//
// BarrierOp
//===----------------------------------------------------------------------===//

LogicalResult BarrierOp::verify() {
  auto loop = (*this)->getParentOfType<ParallelOp>();
  if (!loop)
    return emitOpError("must be inside a 'tam.parallel'");
  if (loop.getLevel() != getLevel())
    return emitOpError() << "waits for level " << getLevelAttr()
                         << ", but the nearest 'tam.parallel' is on "
                         << loop.getLevelAttr();
  return success();
}

//===----------------------------------------------------------------------===//
// Tensor machines
//===----------------------------------------------------------------------===//

static LogicalResult verifyIsOffloaded(Operation *op) {
  if (op->getParentOfType<OffloadOp>())
    return success();
  return op->emitOpError("must be inside a 'tam.offload'");
}

LogicalResult TileOp::verifyRegions() {
  auto type = getBody()->getNumArguments() == 1
                  ? dyn_cast<MemRefType>(getTile().getType())
                  : MemRefType();
  if (!type || type.getRank() != 1 || !type.hasStaticShape() ||
      !isa_and_present<StringAttr>(type.getMemorySpace()))
    return emitOpError("needs a region that takes one flat memref of a fixed "
                       "size, in a named memory");
  return verifyIsOffloaded(*this);
}

LogicalResult ContractOp::verify() {
  return success(succeeded(verifyIsOffloaded(*this)) &&
                 succeeded(verifyContraction(*this)));
}

LogicalResult MapOp::verify() {
  return success(
      succeeded(verifyIsOffloaded(*this)) &&
      succeeded(verifyTileAccess(*this)) &&
      succeeded(verifyLaneFunction(*this, *getBody(), getSources())));
}
