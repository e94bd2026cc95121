//===- DatabaseKey.cpp - What an entry of the database is for -------------===//
//
// Every byte that this file writes is part of format version 1: a change loses
// the entries that users have stored. So it spells things out itself, instead
// of calling printers that are free to change.
//
// A key that leaves something out costs speed at worst, since each mapping is
// checked against the op that it is used for.
//
//===----------------------------------------------------------------------===//

#include "DatabaseKey.h"

#include "mdhc/Search/Database.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SHA256.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <charconv>
#include <map>

using namespace mlir;
using namespace mdhc;
using llvm::itostr;

template <typename Range, typename Spell>
static std::string spellList(Range &&range, Spell spell) {
  return llvm::join(llvm::map_to_vector(range, spell), ", ");
}

static std::string escape(StringRef text) {
  std::string escaped;
  llvm::raw_string_ostream os(escaped);
  llvm::printEscapedString(text, os);
  return escaped;
}

static std::string spellDim(int64_t position) { return "d" + itostr(position); }

//===----------------------------------------------------------------------===//
// Indices, types and constants
//===----------------------------------------------------------------------===//

namespace {
/// The factor of each term of a sum. The constant is the factor of "".
using Terms = std::map<std::string, uint64_t>;
} // namespace

static std::string spellIndex(AffineExpr expr);

static void addTerms(AffineExpr expr, uint64_t factor, Terms &terms) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    terms[""] += factor * constant.getValue();
  } else if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
    terms[spellDim(dim.getPosition())] += factor;
  } else if (auto symbol = dyn_cast<AffineSymbolExpr>(expr)) {
    terms["s" + itostr(symbol.getPosition())] += factor;
  } else {
    auto binary = cast<AffineBinaryOpExpr>(expr);
    AffineExprKind kind = expr.getKind();
    auto scale = dyn_cast<AffineConstantExpr>(binary.getRHS());
    if (kind == AffineExprKind::Add) {
      addTerms(binary.getLHS(), factor, terms);
      addTerms(binary.getRHS(), factor, terms);
    } else if (kind == AffineExprKind::Mul && scale) {
      addTerms(binary.getLHS(), factor * scale.getValue(), terms);
    } else {
      std::string name = kind == AffineExprKind::Mul       ? "mul"
                         : kind == AffineExprKind::Mod     ? "mod"
                         : kind == AffineExprKind::CeilDiv ? "ceildiv"
                                                           : "floordiv";
      terms[name + "(" + spellIndex(binary.getLHS()) + ", " +
            spellIndex(binary.getRHS()) + ")"] += factor;
    }
  }
}

/// As a sorted sum, however MLIR has arranged it.
static std::string spellIndex(AffineExpr expr) {
  Terms terms;
  addTerms(expr, 1, terms);
  std::string text;
  auto append = [&](StringRef term, uint64_t factor) {
    if (factor == 0)
      return;
    bool isNegative = static_cast<int64_t>(factor) < 0;
    uint64_t magnitude = isNegative ? -factor : factor;
    if (text.empty())
      text = isNegative ? "-" : "";
    else
      text += isNegative ? " - " : " + ";
    if (term.empty() || magnitude != 1)
      text += llvm::utostr(magnitude) + (term.empty() ? "" : " * ");
    text += term;
  };
  uint64_t constant = std::exchange(terms[""], 0);
  for (const auto &[term, factor] : terms)
    append(term, factor);
  append("", constant);
  return text.empty() ? "0" : text;
}

static std::string spellIndices(AffineMap map) {
  return "[" + spellList(map.getResults(), spellIndex) + "]";
}

static std::string spellConstraints(IntegerSet set) {
  return spellList(llvm::seq(set.getNumConstraints()), [&](unsigned index) {
    return spellIndex(set.getConstraint(index)) +
           (set.isEq(index) ? " == 0" : " >= 0");
  });
}

static std::string spellType(Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type); shaped && shaped.hasRank()) {
    std::string text;
    for (int64_t extent : shaped.getShape())
      text += (ShapedType::isDynamic(extent) ? "?" : itostr(extent)) + "x";
    return text + spellType(shaped.getElementType());
  }
  if (type.isIntOrFloat())
    return (type.isBF16()          ? "bf"
            : isa<FloatType>(type) ? "f"
                                   : "i") +
           itostr(type.getIntOrFloatBitWidth());
  return type.isIndex() ? "index" : "other";
}

/// The fewest digits that tell it from every other value of its type.
template <typename Float>
static std::string spellFloat(Float value) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), value).ptr};
}

/// Empty for the kinds that do not count, such as fast-math flags.
static std::string spellAttribute(Attribute attribute) {
  return TypeSwitch<Attribute, std::string>(attribute)
      .Case([](IntegerAttr integer) {
        const APInt &value = integer.getValue();
        return llvm::toString(value, 10, /*Signed=*/value.getBitWidth() > 1);
      })
      .Case([](FloatAttr number) {
        double value = number.getValueAsDouble();
        return number.getType().getIntOrFloatBitWidth() > 32
                   ? spellFloat(value)
                   : spellFloat(static_cast<float>(value));
      })
      .Case([](DenseI64ArrayAttr array) {
        return "[" + spellList(array.asArrayRef(), itostr) + "]";
      })
      .Case([](AffineMapAttr map) { return spellIndices(map.getValue()); })
      .Default([](Attribute) { return ""; });
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

namespace {
class OpSpeller {
public:
  explicit OpSpeller(mdh::HomOp hom) : hom(hom) {}
  std::string spell();

private:
  void addLine(const Twine &line) {
    text += std::string(2 * depth, ' ') + line.str() + "\n";
  }
  std::string define(Value value);
  std::string use(Value value);
  std::string spellCombiner(StringAttr name);
  void addViews(StringRef role, ArrayRef<mdh::View> views);
  void addRegion(const Twine &title, Region &region);
  void addOp(Operation &op);

  mdh::HomOp hom;
  DenseMap<Value, unsigned> numbers;
  unsigned depth = 0;
  std::string text;
};
} // namespace

std::string OpSpeller::define(Value value) {
  numbers.try_emplace(value, numbers.size());
  return use(value) + ": " + spellType(value.getType());
}

/// A scalar constant is spelled in place, wherever it is defined. Any other
/// value from around the op gets a line before its first use.
std::string OpSpeller::use(Value value) {
  Attribute constant;
  if (matchPattern(value, m_Constant(&constant)) &&
      isa<IntegerAttr, FloatAttr>(constant))
    return spellType(value.getType()) + "(" + spellAttribute(constant) + ")";
  if (!numbers.contains(value))
    addLine("given " + define(value));
  return "%" + itostr(numbers.at(value));
}

std::string OpSpeller::spellCombiner(StringAttr name) {
  Region *region = hom.getCombiner(name).region;
  return region ? "combiner" + itostr(region - hom.getCombinerRegions().data())
                : name.str();
}

void OpSpeller::addViews(StringRef role, ArrayRef<mdh::View> views) {
  for (const mdh::View &view : views) {
    std::string line = use(view.source) + spellIndices(view.attr.getMap());
    if (IntegerSetAttr bounds = view.attr.getBounds())
      line += " if " + spellConstraints(bounds.getValue());
    if (Attribute padding = view.attr.getPadding())
      line += " else " + spellAttribute(padding);
    addLine(role + " " + line);
  }
}

void OpSpeller::addRegion(const Twine &title, Region &region) {
  for (Block &block : region) {
    addLine(title + " (" +
            spellList(block.getArguments(),
                      [&](Value argument) { return define(argument); }) +
            ")");
    ++depth;
    for (Operation &op : block)
      if (!op.hasTrait<OpTrait::ConstantLike>())
        addOp(op);
    --depth;
  }
}

void OpSpeller::addOp(Operation &op) {
  SmallVector<std::string> arguments = llvm::map_to_vector(
      op.getOperands(), [&](Value operand) { return use(operand); });
  if (auto index = dyn_cast<mdh::IndexOp>(op))
    arguments.push_back(spellDim(hom.findDim(index.getDim()).value_or(0)));
  if (auto properties =
          dyn_cast_if_present<DictionaryAttr>(op.getPropertiesAsAttribute()))
    for (NamedAttribute property : properties)
      if (std::string value = spellAttribute(property.getValue());
          !value.empty())
        arguments.push_back(property.getName().str() + " " + value);

  std::string results =
      spellList(op.getResults(), [&](Value result) { return define(result); });
  addLine(results + (results.empty() ? "" : " = ") +
          escape(op.getName().getStringRef()) + "(" +
          llvm::join(arguments, ", ") + ")");
  for (Region &region : op.getRegions())
    addRegion("region", region);
}

std::string OpSpeller::spell() {
  mdh::HomSpec spec = hom.getSpec();
  for (auto [position, dim] : llvm::enumerate(spec.dims)) {
    std::string line = dim.isDynamic() ? "?" : itostr(dim.getExtent());
    if (dim.isDynamic() && dim.getHint() > 0)
      line += " hint " + itostr(dim.getHint());
    if (dim.getKind() == mdh::DimKind::Concat)
      line += " concat";
    else
      line += (dim.getKind() == mdh::DimKind::Scan ? " scan " : " reduce ") +
              spellCombiner(dim.getCombiner());
    addLine(spellDim(static_cast<int64_t>(position)) + " = " + line);
  }
  if (spec.where)
    addLine("where " + spellConstraints(spec.where));
  addViews("input", spec.inputs);
  addRegion("body", hom.getScalarFunction());

  for (auto [combiner, region] :
       llvm::zip_equal(spec.combiners, hom.getCombinerRegions())) {
    std::string title = spellCombiner(combiner.getName());
    title += combiner.getAssociative() ? " associative" : "";
    title += combiner.getCommutative() ? " commutative" : "";
    if (ArrayAttr identity = combiner.getIdentity())
      title += " identity [" + spellList(identity, spellAttribute) + "]";
    addRegion(title, region);
  }

  addViews("init", spec.inits);
  addViews("finish input", spec.finishInputs);
  addRegion("finish", hom.getFinish());
  if (spec.scatter)
    addLine("scatter " + spellCombiner(spec.scatter));
  for (auto [map, type] :
       llvm::zip_equal(spec.outputMaps, hom.getOutputTypes()))
    addLine("output " + spellIndices(map) +
            (spec.dests.empty() ? " as " : " into ") + spellType(type));
  return std::move(text);
}

std::string mdhc::getOpKey(mdh::HomOp op) { return OpSpeller(op).spell(); }

OwningOpRef<mdh::HomOp> mdhc::withKeyNames(mdh::HomOp op) {
  Builder builder(op.getContext());
  mdh::HomSpec spec = op.getSpec();
  SmallVector<Attribute> dims, views;
  for (mdh::DimAttr dim : spec.dims)
    dims.push_back(mdh::DimAttr::get(
        op.getContext(),
        builder.getStringAttr(spellDim(static_cast<int64_t>(dims.size()))),
        dim.getExtent(), dim.getHint(), dim.getKind(), dim.getCombiner()));
  for (const mdh::View &view : spec.inputs)
    views.push_back(mdh::ViewAttr::get(view.attr.getMap()));

  mdh::HomOp copy = op.cloneWithoutRegions();
  copy.setDimsAttr(builder.getArrayAttr(dims));
  copy.setInputViewsAttr(builder.getArrayAttr(views));
  return copy;
}

//===----------------------------------------------------------------------===//
// Machines
//===----------------------------------------------------------------------===//

/// The host lists every feature that LLVM knows, and each LLVM knows more, so
/// only these count.
static constexpr StringLiteral kFeatures[] = {
    "avx",     "avx2",       "avx512bf16", "avx512bw",   "avx512dq",
    "avx512f", "avx512fp16", "avx512vl",   "avx512vnni", "avxvnni",
    "bf16",    "dotprod",    "f16c",       "fma",        "fullfp16",
    "i8mm",    "sse4.2",     "sve",        "sve2"};

static StringRef spellKind(Memory::Kind kind) {
  switch (kind) {
  case Memory::Kind::Registers:
    return "registers";
  case Memory::Kind::Cache:
    return "cache";
  case Memory::Kind::Scratchpad:
    return "scratchpad";
  case Memory::Kind::Main:
    return "main";
  }
  llvm_unreachable("unknown kind of memory");
}

/// Leaves out all that calibration measures.
std::string mdhc::getMachineKey(const Machine &machine) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::Triple triple(machine.triple.empty() ? llvm::sys::getProcessTriple()
                                             : machine.triple);
  os << llvm::Triple::getArchTypeName(triple.getArch()) << " "
     << (machine.cpu.empty() ? "generic" : escape(machine.cpu));
  auto flags = llvm::to_vector(llvm::split(machine.features, ','));
  for (StringRef feature : kFeatures)
    for (StringRef flag : llvm::reverse(flags))
      if (flag.substr(1) == feature) {
        os << " " << flag;
        break;
      }

  os << "\n"
     << machine.vector.registers << " vectors of " << machine.vector.bits
     << " bits\n";
  // What is fastest in the emulator says nothing about the GPU that it copies.
  if (const std::optional<DeviceTraits> &device = machine.device)
    os << (machine.backend == Machine::Backend::CUDA ? "cuda " : "opencl ")
       << escape(device->chip) << ": " << device->multiprocessors
       << (device->isEmulated ? " emulated" : "") << " multiprocessors\n";
  for (const UnitLevel &level : machine.levels)
    os << "level " << escape(level.name) << ": " << level.count
       << (level.kind == UnitLevel::Kind::Lane ? " lanes\n" : " threads\n");
  for (const Memory &memory : machine.memories) {
    os << "memory " << escape(memory.name) << ": " << spellKind(memory.kind);
    // The size of main memory varies from one boot to the next.
    if (memory.kind != Memory::Kind::Main)
      os << " of " << memory.capacityBytes << " bytes";
    os << (memory.per.empty() ? "" : " per ") << escape(memory.per) << "\n";
  }
  return text;
}

DatabaseKey::DatabaseKey(mdh::HomOp hom, const Machine &target)
    : op(getOpKey(hom)), machine(getMachineKey(target)) {
  constexpr size_t kMaxShapeLength = 64, kDigestBytes = 12;
  SmallVector<std::string> extents;
  for (mdh::DimAttr dim : hom.getDims().getAsRange<mdh::DimAttr>())
    extents.push_back(!dim.isDynamic()    ? itostr(dim.getExtent())
                      : dim.getHint() > 0 ? itostr(dim.getHint())
                                          : "n");
  std::string shape = extents.empty() ? "1" : llvm::join(extents, "x");
  auto digest = llvm::SHA256::hash(llvm::arrayRefFromStringRef(op + machine));
  fileName = shape.substr(0, kMaxShapeLength) + "-" +
             llvm::toHex(ArrayRef(digest).take_front(kDigestBytes),
                         /*LowerCase=*/true) +
             ".yaml";
}
