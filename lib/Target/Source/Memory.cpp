//===- Memory.cpp - Buffers and their elements, as C ----------------------===//

#include "Printer.h"

#include "Inlining.h"
#include "mdhc/Conversion/Host/BufferPlan.h"
#include "mdhc/Dialect/Utils/Names.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

void Buffer::pack() {
  strides.assign(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;)
    strides[axis - 1] = sizes[axis] * strides[axis];
}

Code Buffer::countElements() const {
  Code count = 1;
  for (const Code &size : sizes)
    count = count * size;
  return count;
}

static int64_t getBytes(Value buffer) {
  return getElementBytes(getElementTypeOrSelf(buffer));
}

Code Printer::countBytes(Value buffer) {
  return buffers[buffer].countElements() * getBytes(buffer);
}

Code Printer::locate(Value buffer, ValueRange indices, const Code &lane) {
  Buffer parts = buffers.lookup(buffer);
  Code position = parts.offset;
  for (auto [index, stride] : llvm::zip(indices, parts.strides))
    position = position + spell(index) * stride;
  return position + lane;
}

Code Printer::getByteOffset(Value buffer, ValueRange indices) {
  return locate(buffer, indices) * getBytes(buffer);
}

Code Printer::spellElement(Value buffer, ValueRange indices, const Code &lane) {
  return buffers.lookup(buffer).base + "[" +
         locate(buffer, indices, lane).text + "]";
}

std::string Printer::spellPointer(Type buffer, StringRef name) {
  if (isDeviceHost() && file.language == Language::OpenCL)
    return "cl_mem " + name.str();
  return formatv("{0} *{1}", spellType(buffer, /*isInMemory=*/true), name);
}

//===----------------------------------------------------------------------===//
// Buffers that regions choose
//===----------------------------------------------------------------------===//

void Printer::declareBuffer(Value variable) {
  auto type = dyn_cast<MemRefType>(variable.getType());
  if (!type || !type.isStrided() || isKernel)
    return (void)refuse(variable.getLoc(),
                        formatv("a choice of a '{0}'", variable.getType()));
  StringRef wanted = "array";
  for (Value source : flow.resolveReverse(variable))
    if (StringRef own = getArrayName(source.getLoc(), "");
        !own.empty() && (wanted == "array" || own < wanted))
      wanted = own;
  Buffer buffer{name({}, wanted)};
  line("{0};", spellPointer(type, buffer.base));
  auto getPart = [&](int64_t known, StringRef suffix) -> Code {
    if (ShapedType::isStatic(known))
      return known;
    std::string part = name({}, buffer.base + suffix.str());
    line("int64_t {0};", part);
    return part;
  };
  auto [strides, offset] = type.getStridesAndOffset();
  buffer.offset = getPart(offset, "_offset");
  for (int64_t extent : type.getShape())
    buffer.sizes.push_back(getPart(extent, "_size"));
  buffer.pack();
  if (!type.getLayout().isIdentity())
    buffer.strides = llvm::map_to_vector<2>(
        strides, [&](int64_t stride) { return getPart(stride, "_stride"); });
  buffers[variable] = buffer;
}

SmallVector<std::pair<std::string, Code>> Printer::pairParts(Value variable,
                                                             Value value) {
  if (file.hasFailed)
    return {};
  Buffer to = buffers.lookup(variable), from = buffers.lookup(value);
  // Nothing writes through the name of an argument or a constant.
  if (file.language == Language::OpenMP && from.base != to.base &&
      !getViewedBuffer(value).getDefiningOp<memref::AllocOp>())
    from.base = "(" + spellPointer(value.getType(), "") + ")" + from.base;
  SmallVector<std::pair<std::string, Code>> pairs = {{to.base, from.base}};
  auto add = [&](ArrayRef<Code> targets, ArrayRef<Code> values) {
    for (auto [target, code] : llvm::zip_equal(targets, values))
      if (llvm::isAlpha(target.text.front()))
        pairs.emplace_back(target.text, code);
  };
  add(to.offset, from.offset);
  add(to.sizes, from.sizes);
  if (!cast<MemRefType>(variable.getType()).getLayout().isIdentity())
    add(to.strides, from.strides);
  return pairs;
}

//===----------------------------------------------------------------------===//
// Allocations and views
//===----------------------------------------------------------------------===//

/// After the last op of the function's own block that reaches into the buffer.
void Printer::planRelease(Value buffer, unsigned firstSlot, unsigned count) {
  Block &body = function->getRegion(0).front();
  Operation *last = nullptr;
  for (Value alias : flow.resolve(buffer))
    for (Operation *user : alias.getUsers())
      if (Operation *op = body.findAncestorOpInBlock(*user);
          !last || last->isBeforeInBlock(op))
        last = op;
  // A load may have moved to where its value is used, but not past a write.
  while (last && last->getNextNode() &&
         (isExpression(last) || isMemoryEffectFree(last)))
    last = last->getNextNode();
  llvm::append_range(releases[last], llvm::seq(firstSlot, firstSlot + count));
}

void Printer::upload(Value buffer, StringRef source) {
  std::string base = buffers[buffer].base = name({}, source.str() + "_device");
  unsigned slot = file.numSlots++;
  line("{0} = ({1})mdhc_reserve(call, {2}, {3});",
       spellPointer(buffer.getType(), base),
       StringRef(spellPointer(buffer.getType(), "")).rtrim(), slot,
       countBytes(buffer).text);
  line("mdhc_upload(call, {0}, 0, {1}, {2});", base, source,
       countBytes(buffer).text);
  planRelease(buffer, slot, 1);
}

void Printer::printAllocation(memref::AllocOp alloc) {
  Buffer buffer;
  auto dynamic = alloc.getDynamicSizes().begin();
  for (int64_t extent : alloc.getType().getShape())
    buffer.sizes.push_back(ShapedType::isStatic(extent) ? Code(extent)
                                                        : spell(*dynamic++));
  buffer.pack();
  bool isGiven = given.contains(alloc);
  buffer.base = isGiven ? given.at(alloc)
                        : name({}, getArrayName(alloc.getLoc(), "array"));
  buffers[alloc] = buffer;
  if (isGiven)
    return;
  if (alloc->getParentOfType<tam::ParallelOp>())
    refuse(alloc.getLoc(), "an allocation inside 'tam.parallel'");

  // With a slot more than there are loop variables that may hold one, one is
  // free.
  BufferViewFlowAnalysis::ValueSetT aliases = flow.resolve(alloc);
  SmallVector<Value> carriers;
  for (Region *region = alloc->getParentRegion(); region;
       region = region->getParentRegion())
    llvm::append_range(
        carriers,
        llvm::make_filter_range(region->getArguments(), [&](Value argument) {
          return aliases.contains(argument);
        }));
  unsigned first = file.numSlots;
  file.numSlots += carriers.size() + 1;
  std::string slot = std::to_string(first);
  if (!carriers.empty()) {
    slot = name({}, "slot");
    auto tests = llvm::map_to_vector(carriers, [&](Value carrier) {
      return formatv("call->buffers[{0}] == {1}", slot, buffers[carrier].base)
          .str();
    });
    line("int {0} = {1};", slot, first);
    line("while ({0}) ++{1};", llvm::join(tests, " || "), slot);
  }
  line("{0} = ({1})mdhc_reserve(call, {2}, {3});",
       spellPointer(alloc.getType(), buffer.base),
       StringRef(spellPointer(alloc.getType(), "")).rtrim(), slot,
       countBytes(alloc).text);
  if (!isDeviceHost())
    leaveOnFailure();
  planRelease(alloc, first, carriers.size() + 1);
}

void Printer::printGlobal(memref::GetGlobalOp op) {
  constexpr size_t kColumns = 96;
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      op, op.getNameAttr());
  auto elements =
      dyn_cast_if_present<DenseElementsAttr>(global.getConstantInitValue());
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(
          global.getConstantInitValue()))
    elements = DenseElementsAttr::getFromRawBuffer(resource.getType(),
                                                   resource.getData());
  if (!elements)
    return (void)refuse(global.getLoc(), "a global that is not constant");
  std::string &array = file.symbols[op.getName()];
  if (array.empty()) {
    array = file.names.take(
        names.take(getArrayName(global.getLoc(), "values").str() + "_table"));
    file.constants +=
        formatv("\nstatic const {0} {1}[{2}] = {{", spellType(op.getType()),
                array, std::max<int64_t>(elements.size(), 1));
    size_t column = kColumns;
    for (Attribute element : elements.getValues<Attribute>()) {
      std::string item = " " + spellConstant(element).text + ",";
      column += item.size();
      if (column > kColumns) {
        file.constants += "\n   ";
        column = item.size();
      }
      file.constants += item;
    }
    file.constants += elements.empty() ? "0};\n" : "\n};\n";
  }
  Buffer &buffer = buffers[op] = {
      array,
      int64_t{0},
      {op.getType().getShape().begin(), op.getType().getShape().end()}};
  buffer.pack();
  if (isDeviceHost())
    upload(op, array);
}

bool Printer::printView(Operation *op) {
  auto get = [&](OpFoldResult part) -> Code {
    std::optional<int64_t> known = getConstantIntValue(part);
    return known ? Code(*known) : spell(cast<Value>(part));
  };
  if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
    printAllocation(alloc);
  } else if (auto global = dyn_cast<memref::GetGlobalOp>(op)) {
    printGlobal(global);
  } else if (auto alloca = dyn_cast<memref::AllocaOp>(op);
             alloca && alloca.getType().hasStaticShape()) {
    ArrayRef<int64_t> shape = alloca.getType().getShape();
    Buffer &buffer = buffers[alloca] = {
        name({}, "held"), int64_t{0}, {shape.begin(), shape.end()}};
    buffer.pack();
    line("{0} {1}[{2}];", spellType(alloca.getType(), /*isInMemory=*/true),
         buffer.base, std::max<int64_t>(alloca.getType().getNumElements(), 1));
  } else if (isa<memref::CastOp>(op)) {
    alias(op->getResults(), op->getOperands());
  } else if (auto view = dyn_cast<memref::ReinterpretCastOp>(op)) {
    buffers[view] = {buffers.lookup(view.getSource()).base,
                     get(view.getMixedOffsets()[0]),
                     llvm::map_to_vector<2>(view.getMixedSizes(), get),
                     llvm::map_to_vector<2>(view.getMixedStrides(), get)};
  } else if (auto parts = dyn_cast<memref::ExtractStridedMetadataOp>(op)) {
    Buffer source = buffers.lookup(parts.getSource());
    buffers[parts.getBaseBuffer()] = {source.base};
    for (auto [result, code] : llvm::zip_equal(
             op->getResults().drop_front(),
             llvm::concat<const Code>(ArrayRef(source.offset), source.sizes,
                                      source.strides)))
      if (!result.use_empty())
        define(result, [&](const Code &) { return code; });
  } else if (auto dim = dyn_cast<memref::DimOp>(op);
             dim && dim.getConstantIndex()) {
    define(dim, [&](const Code &) {
      return buffers[dim.getSource()].sizes[*dim.getConstantIndex()];
    });
  } else if (auto select = dyn_cast<arith::SelectOp>(op);
             select && isa<MemRefType>(select.getType())) {
    declare(select, select.getFalseValue());
    line("if ({0}) {{", spell(select.getCondition()).text);
    printNested([&] { assign(select.getResult(), select.getTrueValue()); });
    line("}");
  } else {
    return false;
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Code Printer::spellLoad(Operation *op, const Code &lane) {
  auto guard = [&](auto load, ValueRange indices,
                   const Code &position) -> Code {
    Code element = spellElement(load.getBase(), indices, position);
    Code mask = spell(load.getMask(), lane);
    if (mask.text == "true")
      return element;
    return {formatv("{0} ? {1} : {2}", mask.within(Code::Sum), element.text,
                    spell(load.getPassThru(), lane).within(Code::Sum)),
            Code::Other};
  };
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return spellElement(load.getMemRef(), load.getIndices());
  if (auto load = dyn_cast<vector::LoadOp>(op))
    return widen(spellElement(load.getBase(), load.getIndices(), lane));
  if (auto load = dyn_cast<vector::MaskedLoadOp>(op))
    return guard(load, load.getIndices(), lane);
  auto gather = cast<vector::GatherOp>(op);
  return guard(gather, gather.getOffsets(), spell(gather.getIndices(), lane));
}

bool Printer::printAccess(Operation *op) {
  auto store = [&](Value value, Value mask,
                   function_ref<Code(const Code &)> element) {
    line("{0};", spellAssignment(element, value, mask));
    return !isa<VectorType>(value.getType()) ||
           cast<VectorType>(value.getType()).getRank() == 1;
  };
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([&](memref::StoreOp each) {
        return store(each.getValue(), {}, [&](const Code &) {
          return spellElement(each.getMemRef(), each.getIndices());
        });
      })
      .Case<vector::StoreOp, vector::MaskedStoreOp>([&](auto each) {
        auto masked = dyn_cast<vector::MaskedStoreOp>(op);
        return store(
            each.getValueToStore(), masked ? masked.getMask() : Value(),
            [&](const Code &lane) {
              return spellElement(each.getBase(), each.getIndices(), lane);
            });
      })
      .Case([&](vector::ScatterOp each) {
        return store(each.getValueToStore(), each.getMask(),
                     [&](const Code &lane) {
                       return spellElement(each.getBase(), each.getOffsets(),
                                           spell(each.getIndices(), lane));
                     });
      })
      .Case([&](memref::PrefetchOp each) {
        if (!isKernel)
          line("__builtin_prefetch(&{0}, {1}, {2});",
               spellElement(each.getMemref(), each.getIndices()).text,
               int{each.getIsWrite()}, each.getLocalityHint());
        return true;
      })
      .Case([&](memref::CopyOp each) {
        line("memmove({0}, {1}, {2});", buffers[each.getTarget()].base,
             buffers[each.getSource()].base, countBytes(each.getSource()).text);
        return true;
      })
      .Default(false);
}

bool Printer::printTransfer(Operation *op) {
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    std::string variable = name(load);
    line("{0} {1};", spellType(load.getType()), variable);
    line("mdhc_download(call, &{0}, {1}, {2}, sizeof {0});", variable,
         buffers[load.getMemRef()].base,
         getByteOffset(load.getMemRef(), load.getIndices()).text);
    leaveOnFailure();
  } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
    std::string variable = name({});
    line("const {0} {1} = {2};", spellType(store.getValue().getType()),
         variable, spell(store.getValue()).text);
    line("mdhc_upload(call, {0}, {1}, &{2}, sizeof {2});",
         buffers[store.getMemRef()].base,
         getByteOffset(store.getMemRef(), store.getIndices()).text, variable);
  } else if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    line("mdhc_copy(call, {0}, 0, {1}, 0, {2});",
         buffers[copy.getTarget()].base, buffers[copy.getSource()].base,
         countBytes(copy.getSource()).text);
  } else {
    return false;
  }
  return true;
}
