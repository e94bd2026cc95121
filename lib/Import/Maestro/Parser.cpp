//===- Parser.cpp - Reading MAESTRO's mapping files -----------------------===//

#include "Network.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::maestro;

static constexpr int64_t kMaxNumber = INT32_MAX;
static constexpr size_t kMaxLayers = 1 << 16, kMaxDirectives = 64;

ArrayRef<Dim> Layer::getDims() const {
  using enum Dim;
  static constexpr Dim kProduct[] = {M, N, K};
  static constexpr Dim kPlain[] = {N, K, C, Y, X, R, S};
  static constexpr Dim kGrouped[] = {N, G, K, C, Y, X, R, S};
  if (type == Type::Product)
    return kProduct;
  return type == Type::Grouped ? ArrayRef(kGrouped) : ArrayRef(kPlain);
}

namespace {
struct DimName {
  Dim dim;
  bool isPrimed;
};

class Parser {
public:
  Parser(StringRef text, const Source &source) : lexer(text), source(source) {}
  FailureOr<Network> run();

private:
  InFlightDiagnostic fail(const Token &at) {
    return emitError(source.locate(at));
  }
  InFlightDiagnostic expected(const Twine &what, const Token &found) {
    return fail(found) << "expected " << what.str() << ", but found "
                       << found.describe();
  }
  /// Calls `parseItem` with the first word of each item between braces.
  LogicalResult parseBlock(StringRef what,
                           function_ref<LogicalResult(Token)> parseItem);
  LogicalResult parseName(StringRef what, Token &name);
  LogicalResult parseNumber(int64_t &value, const Layer *layer = nullptr);
  FailureOr<DimName> parseDim(const Token &token, const Layer *layer);

  LogicalResult parseConstant();
  LogicalResult parseLayer(Layer &layer);
  LogicalResult parseType(Layer &layer);
  LogicalResult parseStrides(Layer &layer);
  LogicalResult parseDimensions(Layer &layer);
  LogicalResult settleExtents(Layer &layer);
  LogicalResult parseDirective(const Token &token, Layer &layer);

  Lexer lexer;
  const Source &source;
  /// As written, and in lower case.
  llvm::StringMap<int64_t> constants, foldedConstants;
  /// Of the layer's dimensions.
  ByDim<std::optional<Token>> given;
};
} // namespace

LogicalResult Parser::parseBlock(StringRef what,
                                 function_ref<LogicalResult(Token)> parseItem) {
  Token open = lexer.next();
  if (!open.is("{"))
    return expected("'{' to start " + what, open);
  for (Token token = lexer.next(); !token.is("}"); token = lexer.next()) {
    if (token.text.empty())
      return fail(open) << "this '{' is never closed; add a '}' after " << what;
    if (failed(parseItem(token)))
      return failure();
  }
  return success();
}

LogicalResult Parser::parseName(StringRef what, Token &name) {
  name = lexer.nextName();
  if (name.text.empty() || name.is("{") || name.is("}"))
    return expected("the name of the " + what, name);
  return success();
}

FailureOr<DimName> Parser::parseDim(const Token &token, const Layer *layer) {
  StringRef text = token.text;
  bool isPrimed = text.consume_back("'") || text.consume_back("\u2019");
  size_t position =
      text.size() == 1 ? kDimLetters.find(llvm::toUpper(text[0])) : text.npos;
  auto dim = static_cast<Dim>(position);
  if (position == text.npos || (isPrimed && !isPlace(dim)))
    return expected("a dimension: N, G, K, C, R, S, Y, X, Y', X' or M", token);
  // Any convolution has one group.
  if (layer && !llvm::is_contained(layer->getDims(), dim) &&
      (dim != Dim::G || layer->type == Layer::Type::Product))
    return fail(token) << "a layer of this type has no dimension "
                       << token.describe() << "; use "
                       << (layer->type == Layer::Type::Product
                               ? "M, N or K"
                               : "N, K, C, R, S, Y or X");
  return DimName{dim, isPrimed};
}

/// With a layer, it may be the extent of one of its dimensions.
LogicalResult Parser::parseNumber(int64_t &value, const Layer *layer) {
  Token token = lexer.next();
  if (layer && token.is("Sz")) {
    FailureOr<DimName> name = parseDim(lexer.next(), layer);
    if (succeeded(name))
      value =
          (isPlace(name->dim) && !name->isPrimed ? layer->inputExtents
                                                 : layer->extents)[name->dim];
    return name;
  }
  if (auto found = constants.find(token.text); found != constants.end())
    value = found->second;
  else if (!llvm::to_integer(token.text, value, 10))
    value = foldedConstants.lookup(token.text.lower());
  if (value >= 1 && value <= kMaxNumber)
    return success();
  return expected("a whole number from 1 to " + Twine(kMaxNumber) +
                      (layer ? ", Sz(...)" : "") +
                      " or a constant that is defined above",
                  token);
}

LogicalResult Parser::parseConstant() {
  Token name = lexer.next();
  if (name.text.empty() ||
      !(llvm::isAlpha(name.text[0]) || name.text[0] == '_'))
    return expected("the name of the constant", name);
  int64_t value = 0;
  if (failed(parseNumber(value)))
    return failure();
  constants[name.text] = foldedConstants[name.text.lower()] = value;
  return success();
}

LogicalResult Parser::parseType(Layer &layer) {
  Token token = lexer.next();
  auto type = llvm::StringSwitch<std::optional<Layer::Type>>(token.text)
                  .CaseLower("conv", Layer::Type::Convolution)
                  .CaseLower("trconv", Layer::Type::Convolution)
                  .CaseLower("dsconv", Layer::Type::Depthwise)
                  .CaseLower("ngconv", Layer::Type::Grouped)
                  .CaseLower("gemm", Layer::Type::Product)
                  .Default(std::nullopt);
  if (!type)
    return expected("CONV, DSCONV, NGCONV, TRCONV or GEMM", token)
           << "; write any other layer as one of those, or in mdh";
  if (token.is("trconv"))
    emitWarning(source.locate(token))
        << "a TRCONV is taken as a CONV of the same dimensions, as MAESTRO "
           "takes it";
  layer.type = *type;
  return success();
}

LogicalResult Parser::parseStrides(Layer &layer) {
  return parseBlock("the strides", [&](Token token) -> LogicalResult {
    if (!token.is("X") && !token.is("Y"))
      return expected("X or Y", token);
    return parseNumber(layer.strides[token.is("X") ? Dim::X : Dim::Y]);
  });
}

LogicalResult Parser::parseDimensions(Layer &layer) {
  return parseBlock("the dimensions", [&](Token token) -> LogicalResult {
    FailureOr<DimName> name = parseDim(token, nullptr);
    if (failed(name))
      return failure();
    int64_t &extent =
        (isPlace(name->dim) && !name->isPrimed ? layer.inputExtents
                                               : layer.extents)[name->dim];
    if (extent != 0)
      return fail(token) << "dimension " << token.describe()
                         << " is repeated; remove one";
    given[name->dim] = token;
    return parseNumber(extent);
  });
}

LogicalResult Parser::settleExtents(Layer &layer) {
  bool isProduct = layer.type == Layer::Type::Product;
  for (auto [position, token] : llvm::enumerate(given)) {
    auto dim = static_cast<Dim>(position);
    bool isUsed = llvm::is_contained(layer.getDims(), dim);
    if (token && !isUsed && layer.extents[dim] + layer.inputExtents[dim] > 1)
      return fail(*token) << "a layer of this type has no dimension "
                          << token->describe()
                          << "; remove it, or change the type";
    if (token && isUsed)
      continue;
    if (isUsed && (isProduct || dim != Dim::N) &&
        (dim != Dim::K || layer.type != Layer::Type::Depthwise))
      return fail(layer.name)
             << "layer " << layer.name.describe() << " lacks dimension "
             << getLetter(dim) << "; add it to its Dimensions";
    layer.extents[dim] = 1;
  }
  for (Dim place : {Dim::Y, Dim::X}) {
    int64_t window = layer.extents[getWindow(place)];
    int64_t stride = layer.strides[place], &inputs = layer.inputExtents[place];
    if (inputs == 0)
      inputs = (layer.extents[place] - 1) * stride + window;
    if (inputs < window)
      return fail(*given[place])
             << getLetter(place) << " is " << inputs << ", less than the "
             << window << " of " << getLetter(getWindow(place))
             << "; there is no padding, so count that in " << getLetter(place);
    int64_t outputs = (inputs - window) / stride + 1;
    if (layer.extents[place] != 0 && layer.extents[place] != outputs)
      return fail(*given[place])
             << getLetter(place) << " gives " << outputs << " outputs, and "
             << getLetter(place) << "' says " << layer.extents[place]
             << "; remove one";
    layer.extents[place] = outputs;
  }
  return success();
}

LogicalResult Parser::parseDirective(const Token &token, Layer &layer) {
  if (token.is("Cluster")) {
    Level &level = layer.levels.emplace_back(Level{token});
    if (failed(parseNumber(level.numUnits, &layer)))
      return failure();
    if (lexer.peek().is("P") || lexer.peek().is("L"))
      lexer.next();
    return success();
  }
  Map map{token, token.is("SpatialMap")};
  if (!map.isSpatial && !token.is("TemporalMap"))
    return expected("TemporalMap, SpatialMap, Cluster or '}'", token);
  if (failed(parseNumber(map.size, &layer)) ||
      failed(parseNumber(map.offset, &layer)))
    return failure();
  FailureOr<DimName> name = parseDim(lexer.next(), &layer);
  if (failed(name))
    return failure();
  map.dim = name->dim;
  map.isPrimed = name->isPrimed;
  if (llvm::is_contained(layer.getDims(), map.dim))
    layer.levels.back().maps.push_back(map);
  return success();
}

LogicalResult Parser::parseLayer(Layer &layer) {
  given = {};
  layer.strides[Dim::Y] = layer.strides[Dim::X] = 1;
  enum Part : uint8_t { kType, kStride, kDimensions, kDataflow, kNumParts };
  constexpr StringLiteral kParts[] = {"Type", "Stride", "Dimensions",
                                      "Dataflow"};
  std::array<bool, kNumParts> seen = {};
  auto complete = [&]() -> LogicalResult {
    for (Part part : {kType, kDimensions})
      if (!seen[part])
        return fail(layer.name)
               << "layer " << layer.name.describe() << " lacks its "
               << kParts[part] << "; add that before any Dataflow";
    return settleExtents(layer);
  };
  auto parsePart = [&](Token token) -> LogicalResult {
    size_t part =
        llvm::find_if(kParts, [&](StringRef word) { return token.is(word); }) -
        kParts;
    if (part == kNumParts)
      return expected("Type, Stride, Dimensions, Dataflow or '}'", token);
    if (std::exchange(seen[part], true))
      return fail(token) << "the layer already has its " << kParts[part]
                         << "; remove one";
    if (part != kDataflow && seen[kDataflow])
      return fail(token) << "this comes too late; move it before the Dataflow";
    if (part != kDataflow)
      return part == kType     ? parseType(layer)
             : part == kStride ? parseStrides(layer)
                               : parseDimensions(layer);
    if (failed(complete()))
      return failure();
    layer.levels.push_back({token});
    size_t count = 0;
    return parseBlock("the dataflow", [&](Token first) -> LogicalResult {
      if (++count > kMaxDirectives)
        return fail(first) << "a dataflow has at most " << kMaxDirectives
                           << " directives";
      return parseDirective(first, layer);
    });
  };
  if (failed(parseName("layer", layer.name)) ||
      failed(parseBlock("the layer", parsePart)))
    return failure();
  return seen[kDataflow] ? success() : complete();
}

FailureOr<Network> Parser::run() {
  Network network;
  auto parseMember = [&](Token token) -> LogicalResult {
    if (token.is("Constant"))
      return parseConstant();
    if (!token.is("Layer"))
      return expected("Layer or '}'", token);
    if (network.layers.size() == kMaxLayers)
      return fail(token) << "a file has at most " << kMaxLayers
                         << " layers; split it";
    return parseLayer(network.layers.emplace_back());
  };
  Token token = lexer.next();
  for (; !token.text.empty(); token = lexer.next()) {
    if (!token.is("Constant") && !token.is("Network"))
      return expected("Constant or Network", token)
             << "; hardware goes in a file of its own, for --target";
    if (token.is("Constant")
            ? failed(parseConstant())
            : failed(parseName("network", network.name)) ||
                  failed(parseBlock("the network", parseMember)))
      return failure();
  }
  if (network.layers.empty())
    return fail(token) << "the file has no layers; write 'Network name { Layer "
                          "name { ... } }'";
  return network;
}

FailureOr<Network> maestro::parseNetwork(StringRef text, const Source &source) {
  return Parser(text, source).run();
}
