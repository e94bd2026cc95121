//===- MappingAttrs.cpp - Syntax and verifiers of directives --------------===//

#include "mdhc/Dialect/MDH/IR/IndexSyntax.h"
#include "mdhc/Dialect/Mapping/IR/Mapping.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::mapping;

using EmitError = function_ref<InFlightDiagnostic()>;

//===----------------------------------------------------------------------===//
// Pieces of syntax
//===----------------------------------------------------------------------===//

static ParseResult parseName(AsmParser &parser, StringAttr &name) {
  std::string text;
  if (parser.parseOptionalKeywordOrString(&text))
    return parser.emitError(parser.getCurrentLocation(), "expected a name");
  name = parser.getBuilder().getStringAttr(text);
  return success();
}

static void printName(AsmPrinter &printer, StringAttr name) {
  printer.printKeywordOrString(name.getValue());
}

/// A list in square brackets, which a single element may go without.
static ParseResult parseList(AsmParser &parser,
                             function_ref<ParseResult()> parseElement) {
  if (parser.parseOptionalLSquare())
    return parseElement();
  return failure(parser.parseCommaSeparatedList(parseElement) ||
                 parser.parseRSquare());
}

template <typename T>
static void printList(AsmPrinter &printer, ArrayRef<T> elements,
                      function_ref<void(T)> printElement) {
  if (elements.size() == 1)
    return printElement(elements.front());
  printer << '[';
  llvm::interleaveComma(elements, printer, printElement);
  printer << ']';
}

static ParseResult parseNames(AsmParser &parser,
                              SmallVector<StringAttr> &names) {
  return parseList(parser,
                   [&] { return parseName(parser, names.emplace_back()); });
}

static void printNames(AsmPrinter &printer, ArrayRef<StringAttr> names) {
  printList<StringAttr>(printer, names,
                        [&](StringAttr name) { printName(printer, name); });
}

static ParseResult parseSize(AsmParser &parser, int64_t &size) {
  size = kOpenSize;
  return succeeded(parser.parseOptionalQuestion()) ? success()
                                                   : parser.parseInteger(size);
}

static void printSize(AsmPrinter &printer, int64_t size) {
  printer << (size == kOpenSize ? "?" : std::to_string(size));
}

static ParseResult parseSizes(AsmParser &parser, SmallVector<int64_t> &sizes) {
  return parseList(parser,
                   [&] { return parseSize(parser, sizes.emplace_back()); });
}

static void printSizes(AsmPrinter &printer, ArrayRef<int64_t> sizes) {
  printList<int64_t>(printer, sizes,
                     [&](int64_t size) { printSize(printer, size); });
}

static ParseResult parseUnroll(AsmParser &parser, bool &unroll) {
  unroll = succeeded(parser.parseOptionalKeyword("unroll"));
  return success();
}

static void printUnroll(AsmPrinter &printer, bool unroll) {
  if (unroll)
    printer << " unroll";
}

#include "mdhc/Dialect/Mapping/IR/MappingDialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "mdhc/Dialect/Mapping/IR/MappingAttrs.cpp.inc"

void MappingDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "mdhc/Dialect/Mapping/IR/MappingAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Plans, and the fusions that nest them
//===----------------------------------------------------------------------===//

static PlanAttr parsePlan(AsmParser &parser, AsmParser::Delimiter delimiter,
                          unsigned nesting);

static Attribute parseFuse(AsmParser &parser, unsigned nesting) {
  SMLoc loc = parser.getCurrentLocation();
  if (nesting == kMaxFuseNesting) {
    parser.emitError(loc) << "fusions nest more than " << kMaxFuseNesting
                          << " deep; leave some producers unfused";
    return {};
  }
  StringAttr operand;
  if (parser.parseLParen() || parseName(parser, operand) ||
      parser.parseRParen())
    return {};
  PlanAttr plan =
      parsePlan(parser, AsmParser::Delimiter::OptionalBraces, nesting + 1);
  if (!plan)
    return {};
  return parser.getChecked<FuseAttr>(loc, parser.getContext(), operand, plan);
}

static Attribute parseDirective(AsmParser &parser, unsigned nesting) {
  SMLoc loc = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalKeyword(FuseAttr::getMnemonic())))
    return parseFuse(parser, nesting);
  // The dialect's own parser would also take a plan, and nest without limit.
  StringRef mnemonic;
  (void)parser.parseOptionalKeyword(&mnemonic);
  if (auto *parse =
          llvm::StringSwitch<Attribute (*)(AsmParser &, Type)>(mnemonic)
              .Case(TemporalAttr::getMnemonic(), TemporalAttr::parse)
              .Case(SpatialAttr::getMnemonic(), SpatialAttr::parse)
              .Case(ClusterAttr::getMnemonic(), ClusterAttr::parse)
              .Case(MergeAttr::getMnemonic(), MergeAttr::parse)
              .Case(StageAttr::getMnemonic(), StageAttr::parse)
              .Case(TensorizeAttr::getMnemonic(), TensorizeAttr::parse)
              .Default(nullptr))
    return parse(parser, Type());
  parser.emitError(loc) << (mnemonic.empty()
                                ? "expected a directive"
                                : "unknown directive '" + mnemonic.str() + "'")
                        << "; use temporal, spatial, cluster, merge, stage, "
                           "fuse or tensorize";
  return {};
}

static PlanAttr parsePlan(AsmParser &parser, AsmParser::Delimiter delimiter,
                          unsigned nesting) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<Attribute> directives;
  auto parseElement = [&]() -> ParseResult {
    directives.push_back(parseDirective(parser, nesting));
    if (!directives.back())
      return failure();
    SMLoc nextLoc = parser.getCurrentLocation();
    StringRef next;
    if (succeeded(parser.parseOptionalKeyword(&next)))
      return parser.emitError(nextLoc)
             << "expected ',' between directives, before '" << next << "'";
    return success();
  };
  if (parser.parseCommaSeparatedList(delimiter, parseElement))
    return {};
  return parser.getChecked<PlanAttr>(loc, parser.getContext(),
                                     ArrayRef(directives));
}

static void printDirectives(AsmPrinter &printer, PlanAttr plan) {
  llvm::interleaveComma(plan.getDirectives(), printer, [&](Attribute each) {
    (void)generatedAttributePrinter(each, printer);
  });
}

/// The text of `directive` without the `#mapping<...>` around it.
static std::string getText(Attribute directive) {
  std::string text;
  llvm::raw_string_ostream(text) << directive;
  return StringRef(text).split('<').second.drop_back().str();
}

std::string PlanAttr::getDirectiveText(unsigned index) const {
  return getText(getDirectives()[index]);
}

Attribute PlanAttr::parse(AsmParser &parser, Type) {
  return parsePlan(parser, AsmParser::Delimiter::LessGreater, /*nesting=*/0);
}

void PlanAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printDirectives(printer, *this);
  printer << '>';
}

LogicalResult PlanAttr::verify(EmitError emitError,
                               ArrayRef<Attribute> directives) {
  if (directives.size() > kMaxDirectives)
    return emitError() << "the plan has " << directives.size()
                       << " directives; use at most " << kMaxDirectives;
  for (auto [index, directive] : llvm::enumerate(directives)) {
    if (!isa_and_present<TemporalAttr, SpatialAttr, ClusterAttr, MergeAttr,
                         StageAttr, FuseAttr, TensorizeAttr>(directive))
      return emitError() << "a plan holds directives, but found " << directive;
    if (index > 0 && isa<TensorizeAttr>(directives[index - 1]))
      return emitError() << "'" << getText(directive) << "' follows '"
                         << getText(directives[index - 1])
                         << "', which computes the whole tile; put tensorize "
                            "last";
  }
  return success();
}

Attribute FuseAttr::parse(AsmParser &parser, Type) {
  return parseFuse(parser, /*nesting=*/0);
}

void FuseAttr::print(AsmPrinter &printer) const {
  printer << '(';
  printName(printer, getOperand());
  printer << ") {";
  printDirectives(printer, getProducerPlan());
  printer << '}';
}

LogicalResult FuseAttr::verify(EmitError emitError, StringAttr operand,
                               PlanAttr) {
  if (operand == kAccumulatorName)
    return emitError() << "cannot fuse 'acc': the combiner's state has no "
                          "producer; name an input";
  return success();
}

//===----------------------------------------------------------------------===//
// Tiling directives
//===----------------------------------------------------------------------===//

static LogicalResult verifyCount(EmitError emitError, const Twine &what,
                                 int64_t count, int64_t max) {
  if (count < 1 || count > max)
    return emitError() << what.str() << " is " << count << "; choose from 1 to "
                       << max;
  return success();
}

static LogicalResult verifyTileSize(EmitError emitError, StringAttr dim,
                                    int64_t size) {
  if (size == kOpenSize)
    return success();
  return verifyCount(emitError, "the tile size of '" + dim.getValue() + "'",
                     size, kMaxTileSize);
}

static LogicalResult verifyDistinct(EmitError emitError,
                                    ArrayRef<StringAttr> dims) {
  llvm::SmallDenseSet<StringAttr> seen;
  for (StringAttr dim : dims)
    if (!seen.insert(dim).second)
      return emitError() << "dimension '" << dim.getValue()
                         << "' is repeated; list it once";
  return success();
}

LogicalResult TemporalAttr::verify(EmitError emitError, StringAttr dim,
                                   int64_t size, bool) {
  return verifyTileSize(emitError, dim, size);
}

LogicalResult SpatialAttr::verify(EmitError emitError,
                                  ArrayRef<StringAttr> dims,
                                  ArrayRef<int64_t> sizes) {
  if (dims.empty() || dims.size() != sizes.size())
    return emitError() << "spatial has " << dims.size() << " dimension(s) and "
                       << sizes.size()
                       << " size(s); give one size for each dimension";
  for (auto [dim, size] : llvm::zip_equal(dims, sizes))
    if (failed(verifyTileSize(emitError, dim, size)))
      return failure();
  return verifyDistinct(emitError, dims);
}

LogicalResult ClusterAttr::verify(EmitError emitError, StringAttr level,
                                  int64_t numUnits) {
  if (numUnits == kOpenSize)
    return success();
  return verifyCount(emitError,
                     "the number of '" + level.getValue() + "' units", numUnits,
                     kMaxClusterUnits);
}

LogicalResult MergeAttr::verify(EmitError emitError,
                                ArrayRef<StringAttr> dims) {
  if (dims.size() < 2)
    return emitError() << "merge has " << dims.size()
                       << " dimension(s); list two or more, as in "
                          "merge([y, x])";
  return verifyDistinct(emitError, dims);
}

//===----------------------------------------------------------------------===//
// Staging
//===----------------------------------------------------------------------===//

/// Numbers the dimensions of `layout` in the order of their first use.
static ParseResult parseLayout(AsmParser &parser, SmallVector<StringAttr> &dims,
                               AffineMap &layout) {
  auto parseDim = [&](AffineExpr &dim) -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    StringAttr name;
    if (parseName(parser, name))
      return failure();
    if (!llvm::is_contained(dims, name))
      dims.push_back(name);
    if (dims.size() > mdh::kMaxRank)
      return parser.emitError(loc)
             << "the layout names more than " << mdh::kMaxRank << " dimensions";
    dim = getAffineDimExpr(llvm::find(dims, name) - dims.begin(),
                           parser.getContext());
    return success();
  };
  SmallVector<AffineExpr> indices;
  if (parser.parseCommaSeparatedList([&] {
        return mdh::parseIndexExpr(parser, parseDim, indices.emplace_back());
      }))
    return failure();
  layout = AffineMap::get(dims.size(), 0, indices, parser.getContext());
  return success();
}

static void printLayout(AsmPrinter &printer, ArrayRef<StringAttr> dims,
                        AffineMap layout) {
  auto printDim = [&](AffineExpr dim) {
    printName(printer, dims[cast<AffineDimExpr>(dim).getPosition()]);
  };
  llvm::interleaveComma(layout.getResults(), printer, [&](AffineExpr index) {
    mdh::printIndexExpr(printer.getStream(), printDim, index);
  });
}

Attribute StageAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  StringAttr operand, memory;
  if (parser.parseLParen() || parseName(parser, operand) ||
      parser.parseComma() || parseName(parser, memory))
    return {};

  SmallVector<StringAttr> layoutDims;
  AffineMap layout;
  int64_t depth = 1;
  bool hasMore = succeeded(parser.parseOptionalComma());
  if (hasMore && succeeded(parser.parseOptionalLSquare())) {
    if (parseLayout(parser, layoutDims, layout) || parser.parseRSquare())
      return {};
    hasMore = succeeded(parser.parseOptionalComma());
  }
  if (hasMore && (parser.parseKeyword("depth", ", as in stage(a, l2, [i, k], "
                                               "depth 2)") ||
                  parser.parseInteger(depth)))
    return {};
  if (parser.parseRParen())
    return {};
  return parser.getChecked<StageAttr>(loc, parser.getContext(), operand, memory,
                                      ArrayRef(layoutDims), layout, depth);
}

void StageAttr::print(AsmPrinter &printer) const {
  printer << '(';
  printName(printer, getOperand());
  printer << ", ";
  printName(printer, getMemory());
  if (getLayout()) {
    printer << ", [";
    printLayout(printer, getLayoutDims(), getLayout());
    printer << ']';
  }
  if (getDepth() != 1)
    printer << ", depth " << getDepth();
  printer << ')';
}

LogicalResult StageAttr::verify(EmitError emitError, StringAttr operand,
                                StringAttr, ArrayRef<StringAttr> layoutDims,
                                AffineMap layout, int64_t depth) {
  if (failed(verifyCount(emitError, "the depth of '" + operand.getValue() + "'",
                         depth, kMaxStageDepth)))
    return failure();
  if (layoutDims.size() != (layout ? layout.getNumInputs() : 0) ||
      (layout && (layout.getNumSymbols() > 0 || layout.getNumResults() == 0)))
    return emitError() << "a layout needs indices, a name for each of its "
                          "dimensions, and no symbols";
  if (!layout)
    return success();
  if (operand == kAccumulatorName)
    return emitError() << "'acc' takes no layout: the directives after it "
                          "decide its shape; remove the layout";
  if (layout.getNumResults() > kMaxLayoutRank)
    return emitError() << "the layout has " << layout.getNumResults()
                       << " indices; use at most " << kMaxLayoutRank;
  return verifyDistinct(emitError, layoutDims);
}
