//===- CInterface.cpp - The header and source of a library's C API --------===//
//
// The source is compiled for the baseline instruction set, so that it can
// refuse a CPU on which the program itself would trap.
//
//===----------------------------------------------------------------------===//

#include "CompiledProgram.h"

#include "CTemplates.h"
#include "mdhc/Runtime/DeviceProgram.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mdhc;
using namespace mdhc::templates;

/// Replaces each `$name$` in `text`.
static std::string fillIn(StringRef text,
                          const StringMap<std::string> &fields) {
  SmallVector<StringRef> pieces;
  text.split(pieces, '$');
  std::string filled;
  for (auto [index, piece] : enumerate(pieces))
    filled += index % 2 ? StringRef(fields.at(piece)) : piece;
  return filled;
}

/// Keeps a user's name from ending the comment that it stands in.
static std::string makeInert(StringRef name) {
  std::string inert = name.str();
  for (char &c : inert)
    if (!isAlnum(c) && !StringRef(" +-.").contains(c))
      c = '_';
  return inert;
}

static StringRef getCType(ElementType type) {
  switch (type) {
  case ElementType::I1:
    return "bool";
  case ElementType::I8:
    return "int8_t";
  case ElementType::I16:
    return "int16_t";
  case ElementType::I32:
    return "int32_t";
  case ElementType::I64:
    return "int64_t";
  case ElementType::F16:
  case ElementType::BF16:
    return "uint16_t";
  case ElementType::F32:
    return "float";
  case ElementType::F64:
    break;
  }
  return "double";
}

/// One line of the header's opening comment.
static std::string describe(StringRef name, const ArrayType &type,
                            bool isInput) {
  std::string line = formatv(" *   {0,-9} {1}", name, getCType(type.element));
  for (auto [dim, extent] : enumerate(type.shape)) {
    if (extent != kDynamicExtent)
      line += formatv("[{0}]", extent);
    else
      line += isInput ? formatv("[{0}_dim{1}]", name, dim).str() : "[?]";
  }
  if (type.element == ElementType::F16)
    line += ", the bits of IEEE half-precision numbers";
  if (type.element == ElementType::BF16)
    line += ", the bits of bfloat16 numbers";
  return line + "\n";
}

/// The statements that set up `call` and plan it.
static std::string planCall(StringRef prefix, StringRef inputs,
                            StringRef extents, size_t numResultExtents) {
  return formatv(
      "  const void *inputs[] = {{{1}NULL};\n"
      "  int64_t input_extents[] = {{{2}0}, result_extents[{3} + 1];\n"
      "  struct call call = {{inputs, input_extents, NULL, NULL, "
      "result_extents};\n"
      "  {0}_status status = invoke(&call, error);\n",
      prefix, inputs, extents, numResultExtents);
}

/// The address and the size in bytes of each array.
static std::string listSpans(ArrayRef<ArrayType> types, StringRef name,
                             StringRef extents) {
  std::string list;
  size_t numDynamic = 0;
  for (auto [index, type] : enumerate(types)) {
    list += formatv("{{{0}{1}, (uint64_t){2}", name, index,
                    getSizeInBytes(type.element));
    for (int64_t extent : type.shape)
      list += extent == kDynamicExtent
                  ? formatv(" * {0}[{1}]", extents, numDynamic++).str()
                  : " * " + std::to_string(extent);
    list += "}, ";
  }
  return list;
}

static void addDeviceFields(const CompiledProgram &program,
                            StringMap<std::string> &fields) {
  bool isCUDA = program.device == DeviceKind::CUDA;
  fields["attach"] = isCUDA ? "mdhcAttachCUDA" : "mdhcAttachOpenCL";
  fields["streams"] = isCUDA ? "a CUstream or NULL" : "which must be NULL";
  fields["binary"] = runtime::kBinarySymbol;
  fields["maxBytes"] = std::to_string(kMaxBytes);
  std::string &sizes = fields["arraySizes"];
  for (const runtime::ArraySize &size : getArraySizes(program.signature))
    sizes += formatv("{{{0}, {1}, {2}}, ", size.bytes, size.numDynamicExtents,
                     size.isScalar);
}

CInterface mdhc::generateCInterface(const CompiledProgram &program,
                                    StringRef prefix) {
  StringMap<std::string> fields;
  fields["api"] = prefix;
  fields["API"] = prefix.upper();
  fields["function"] = makeInert(program.signature.name);
  fields["machine"] = makeInert(program.machineName);
  fields["entry"] = kEntrySymbol;
  fields["alignment"] = std::to_string(kBufferAlignment);
  fields["shapesNeedRun"] = toStringRef(program.shapesNeedRun);
  fields["shapesNote"] = program.shapesNeedRun
                             ? "\n * They depend on values that the program "
                               "computes, so this runs it."
                             : "";
  fields["numInputs"] = std::to_string(program.signature.inputs.size());
  fields["numResults"] = std::to_string(program.signature.results.size());
  fields["spans"] =
      listSpans(program.signature.inputs, "arg", "input_extents") +
      listSpans(program.signature.results, "result", "result_extents");
  // Filled in below.
  for (StringRef list : {"arrays", "storeShapes", "featureTests"})
    fields[list] = "";

  // Each of these is a line of a parameter list.
  SmallVector<std::string> runInputs, queryInputs, shapeOutputs, runOutputs;
  std::string inputs, absentInputs, extents, results;
  for (auto [index, type] : enumerate(program.signature.inputs)) {
    std::string name = formatv("arg{0}", index);
    fields["arrays"] += describe(name, type, /*isInput=*/true);
    inputs += name + ", ";
    absentInputs += "NULL, ";
    SmallVector<std::string> parameters = {
        formatv("const {0} *{1}", getCType(type.element), name).str()};
    for (auto [dim, extent] : enumerate(type.shape))
      if (extent == kDynamicExtent) {
        parameters.push_back(formatv("int64_t {0}_dim{1}", name, dim));
        extents += formatv("{0}_dim{1}, ", name, dim);
      }
    runInputs.push_back(join(parameters, ", "));
    if (auto needed = ArrayRef(parameters).drop_front(!program.planReadsInputs);
        !needed.empty())
      queryInputs.push_back(join(needed, ", "));
  }

  size_t numResultExtents = 0;
  for (auto [index, type] : enumerate(program.signature.results)) {
    std::string name = formatv("result{0}", index);
    fields["arrays"] += describe(name, type, /*isInput=*/false);
    results += name + ", ";
    runOutputs.push_back(formatv("{0} *{1}", getCType(type.element), name));
    if (!is_contained(type.shape, kDynamicExtent))
      continue;
    shapeOutputs.push_back(
        formatv("int64_t {0}_shape[{1}]", name, type.shape.size()));
    for (auto [dim, extent] : enumerate(type.shape))
      fields["storeShapes"] +=
          formatv("  {0}_shape[{1}] = {2};\n", name, dim,
                  extent == kDynamicExtent
                      ? formatv("result_extents[{0}]", numResultExtents++).str()
                      : std::to_string(extent));
  }
  runOutputs.push_back("void *workspace, size_t workspace_bytes");

  auto declare = [&](StringRef name, ArrayRef<std::string> in,
                     ArrayRef<std::string> out) {
    std::string declaration = formatv("{0}_status {0}_{1}(\n", prefix, name);
    for (const std::string &line : concat<const std::string>(in, out))
      declaration += "    " + line + ",\n";
    return declaration + "    " + prefix.str() + "_error *error)";
  };
  fields["shapesSignature"] =
      declare("result_shapes", queryInputs, shapeOutputs);
  fields["workspaceSignature"] =
      declare("workspace_size", queryInputs, {"size_t *workspace_bytes"});
  fields["runSignature"] = declare("run", runInputs, runOutputs);
  runOutputs.push_back("void *stream");
  fields["deviceSignature"] = declare("run_on_device", runInputs, runOutputs);
  fields["planRun"] = planCall(prefix, inputs, extents, numResultExtents) +
                      "  void *results[] = {" + results +
                      "NULL};\n  call.results = results;\n";
  fields["planQuery"] =
      planCall(prefix, program.planReadsInputs ? inputs : absentInputs, extents,
               numResultExtents);

  fields["hasFeature"] =
      program.triple.isX86_64() ? kHasX86Feature : kHasAArch64Feature;
  for (const CpuFeature &feature : program.requiredFeatures)
    fields["featureTests"] +=
        formatv("  if (!missing_feature && !has({1}u, {2}, {3}, {4}, {5}))\n"
                "    missing_feature = \"this CPU lacks {0}; compile for a "
                "machine without it\";\n",
                feature.name, feature.leaf, feature.subleaf, feature.word,
                feature.bit, feature.savedState);

  bool hasDevice = program.device != DeviceKind::None;
  if (hasDevice)
    addDeviceFields(program, fields);
  fields["declarations"] =
      fillIn(hasDevice ? kDeviceDeclarations : kHostDeclarations, fields);
  fields["definitions"] =
      fillIn(hasDevice ? kDeviceDefinitions : kHostDefinitions, fields);
  return {fillIn(kHeader, fields), fillIn(kSource, fields)};
}
