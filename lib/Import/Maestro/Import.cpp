//===- Import.cpp - MAESTRO's networks as mdh -----------------------------===//

#include "mdhc/Import/Maestro.h"

#include "Network.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::maestro;

bool maestro::isNetwork(StringRef text, StringRef fileName) {
  constexpr size_t kSniffedBytes = 1 << 16;
  Token first = Lexer(text.take_front(kSniffedBytes)).next();
  return isMaestroFile(fileName) || first.is("Network") || first.is("Constant");
}

/// The dimensions of the input, the filter and the output.
static std::array<StringRef, 3> getAxes(Layer::Type type) {
  switch (type) {
  case Layer::Type::Convolution:
    return {"NCYX", "KCRS", "NKYX"};
  case Layer::Type::Depthwise:
    return {"NCYX", "KCRS", "NKCYX"};
  case Layer::Type::Grouped:
    return {"NGCYX", "GKCRS", "NGKYX"};
  case Layer::Type::Product:
    return {"MK", "KN", "MN"};
  }
  llvm_unreachable("unknown type");
}

static std::pair<RankedTensorType, AffineMap> describeArray(const Layer &layer,
                                                            StringRef axes,
                                                            bool isInput,
                                                            Builder &builder) {
  ArrayRef<Dim> dims = layer.getDims();
  auto refer = [&](Dim dim) {
    return builder.getAffineDimExpr(llvm::find(dims, dim) - dims.begin());
  };
  SmallVector<int64_t> shape;
  SmallVector<AffineExpr> indices;
  for (char letter : axes) {
    auto dim = static_cast<Dim>(kDimLetters.find(letter));
    bool isWindow = isInput && isPlace(dim);
    shape.push_back((isWindow ? layer.inputExtents : layer.extents)[dim]);
    indices.push_back(isWindow ? refer(dim) * layer.strides[dim] +
                                     refer(getWindow(dim))
                               : refer(dim));
  }
  return {RankedTensorType::get(shape, builder.getF32Type()),
          AffineMap::get(dims.size(), 0, indices, builder.getContext())};
}

static LogicalResult checkSize(const Layer &layer, Location loc) {
  constexpr double kMaxPoints = 0x1p53;
  double points = 1;
  for (Dim dim : layer.getDims())
    points *= std::max(layer.extents[dim], layer.inputExtents[dim]);
  if (points <= kMaxPoints)
    return success();
  return emitError(loc) << "the dimensions of layer " << layer.name.describe()
                        << " multiply to more than 2^53; make it smaller";
}

/// Its input and filter become the next arguments of the function.
static mdh::HomOp buildLayer(const Layer &layer, Location loc,
                             OpBuilder &builder) {
  MLIRContext *context = builder.getContext();
  std::array<StringRef, 3> axes = getAxes(layer.type);
  mdh::HomSpec spec;
  for (Dim dim : layer.getDims()) {
    bool isKept = axes[2].contains(getLetter(dim));
    spec.dims.push_back(mdh::DimAttr::get(
        context, builder.getStringAttr(Twine(llvm::toLower(getLetter(dim)))),
        layer.extents[dim], /*hint=*/0,
        isKept ? mdh::DimKind::Concat : mdh::DimKind::Reduce,
        isKept ? StringAttr() : builder.getStringAttr("add")));
  }
  for (auto [index, name] : llvm::enumerate(std::array{"input", "filter"})) {
    auto [type, map] = describeArray(layer, axes[index], index == 0, builder);
    spec.inputs.push_back(
        {builder.getBlock()->addArgument(type, loc),
         mdh::ViewAttr::get(context, map, /*bounds=*/nullptr,
                            /*padding=*/nullptr, builder.getStringAttr(name))});
  }
  auto [type, map] = describeArray(layer, axes[2], /*isInput=*/false, builder);
  spec.outputMaps = {map};
  auto op = mdh::HomOp::create(builder, loc, type, spec);

  OpBuilder::InsertionGuard guard(builder);
  Type element = type.getElementType();
  Block *body = builder.createBlock(&op.getScalarFunction(), {},
                                    {element, element}, {loc, loc});
  Value product = arith::MulFOp::create(builder, loc, body->getArgument(0),
                                        body->getArgument(1));
  mdh::YieldOp::create(builder, loc, product);
  return op;
}

OwningOpRef<ModuleOp> maestro::importNetwork(StringRef text, StringRef fileName,
                                             MLIRContext *context) {
  context->loadDialect<arith::ArithDialect, func::FuncDialect, mdh::MDHDialect,
                       mapping::MappingDialect>();
  Source source{StringAttr::get(context, fileName)};
  FailureOr<Network> network = parseNetwork(text, source);
  if (failed(network))
    return nullptr;

  Location loc = source.locate(network->name);
  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  std::string name = network->name.text.str();
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  auto function =
      func::FuncOp::create(builder, loc, name, builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(function.addEntryBlock());
  SmallVector<Value> results;
  for (const Layer &layer : network->layers) {
    Location place = NameLoc::get(builder.getStringAttr(layer.name.text),
                                  source.locate(layer.name));
    FailureOr<mapping::Mapping> dataflow = convertDataflow(layer, source);
    if (failed(dataflow) || failed(checkSize(layer, place)))
      return nullptr;
    mdh::HomOp op = buildLayer(layer, place, builder);
    if (!layer.levels.empty())
      mapping::setPlan(op, mapping::toPlan(*dataflow, op));
    results.push_back(op.getResult(0));
  }
  func::ReturnOp::create(builder, loc, results);
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(),
                                           ValueRange(results).getTypes()));
  return module;
}
