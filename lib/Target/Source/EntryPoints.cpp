//===- EntryPoints.cpp - The function that a file offers ------------------===//

#include "EntryPoints.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::source;

std::string source::wrap(const std::string &head, ArrayRef<std::string> items,
                         StringRef tail) {
  constexpr size_t kColumns = 98;
  std::string text = head + "(";
  size_t column = text.size();
  for (const std::string &item : items) {
    bool isFirst = &item == items.begin(),
         fits = isFirst || column + item.size() + 2 <= kColumns;
    text += (isFirst ? "" : fits ? ", " : ",\n    ") + item;
    column = (fits ? column + 2 : 4) + item.size();
  }
  return text + ")" + tail.str() + "\n";
}

static std::string printCall(StringRef body,
                             SmallVector<std::string> arguments) {
  arguments.insert(arguments.begin(), "&mdhc_state");
  return "  mdhc_call mdhc_state;\n  memset(&mdhc_state, 0, sizeof "
         "mdhc_state);\n"
         "  mdhc_begin(&mdhc_state);\n" +
         wrap("  " + body.str(), arguments, ";") + "  mdhc_end(&mdhc_state);\n";
}

std::string source::printPlainEntry(StringRef head, StringRef body,
                                    ArrayRef<Parameter> parameters) {
  auto declarations =
      llvm::map_to_vector(parameters, std::mem_fn(&Parameter::declare));
  declarations.emplace_back("char *error");
  std::string text = "\n// Returns 0, or 1 with a message in `error`, which "
                     "has 256 bytes or is NULL.\n"
                     "// Arrays are row-major, in the host's memory, and "
                     "results overlap nothing.\n";
  if (llvm::any_of(parameters, [](const Parameter &each) {
        return each.type.ends_with("**");
      }))
    text += "// A result with run-time extents comes from malloc, and the "
            "caller frees it.\n";
  return text + wrap(head.str(), declarations, " {") +
         printCall(body, llvm::map_to_vector(
                             parameters,
                             [](const Parameter &each) { return each.name; })) +
         "  if (error)\n    strcpy(error, mdhc_state.error);\n  return "
         "mdhc_state.error[0] != 0;\n}\n";
}

static SmallVector<std::string> listOverlapTests(File &file,
                                                 const c::Origin &origin) {
  SmallVector<std::string> tests;
  auto locate = [](const c::Origin::Variable &variable) {
    return formatv("{0}{1}, {2}", variable.isArray ? "" : "&", variable.name,
                   variable.bytes);
  };
  for (const c::Origin::Variable &first : origin.variables)
    for (const c::Origin::Variable &second :
         ArrayRef(&first + 1, std::to_address(origin.variables.end())))
      if (first.bytes && second.bytes && (first.result || second.result) &&
          !(first.isGlobal && second.isGlobal) && !first.isRestricted &&
          !second.isRestricted)
        tests.push_back(formatv("{0}({1}, {2})", file.helpers.use("overlap"),
                                locate(first), locate(second)));
  return tests;
}

std::string source::printOriginalEntry(File &file, const c::Origin &origin,
                                       StringRef linkage, StringRef body,
                                       ArrayRef<Parameter> parameters) {
  std::string text, checks;
  SmallVector<std::string> declarations, own,
      arguments(parameters.size(), "&mdhc_value");
  size_t numArguments = llvm::count_if(
      origin.variables, [](const auto &each) { return each.argument; });
  for (const c::Origin::Variable &variable : origin.variables) {
    if (variable.isGlobal) {
      text += formatv("extern {0}{1};\n", linkage.empty() ? "" : "\"C\" ",
                      variable.declaration);
    } else {
      declarations.push_back(variable.declaration);
      own.push_back(variable.name);
    }
    if (variable.value)
      checks += formatv("  if ({0} != {1})\n    mdhc_stop(\"it was ported for "
                        "{0} = {1}\");\n",
                        variable.name, *variable.value);
    auto pass = [&](size_t position) {
      const std::string &type = parameters[position].type;
      arguments[position] =
          type.back() != '*'
              ? variable.name
              : formatv("({0}){1}{2}", type, variable.isArray ? "" : "&",
                        variable.name)
                    .str();
    };
    if (variable.argument)
      pass(*variable.argument);
    if (variable.result)
      pass(numArguments + *variable.result);
  }
  if (declarations.empty())
    declarations.emplace_back("void");
  bool hasValue = origin.returnType != "void";
  text = (text.empty() ? "" : "\n") + text +
         formatv("\nstatic void mdhc_stop(const char *reason) {{\n"
                 "  fprintf(stderr, \"error: %s: %s\\n\", {0}, reason);\n  "
                 "abort();\n}\n",
                 spellCString(origin.name))
             .str();

  if (SmallVector<std::string> tests = listOverlapTests(file, origin);
      !tests.empty()) {
    std::string sequential = file.names.take(origin.name + "_in_order");
    text += "\n// The original's order, for arrays that overlap.\n" +
            wrap("static " + origin.returnType + " " + sequential, declarations,
                 " {") +
            origin.sequentialBody + "}\n";
    checks += "  if (" + llvm::join(tests, " ||\n      ") + ") {\n" +
              wrap((hasValue ? "    return " : "    ") + sequential, own, ";") +
              (hasValue ? "" : "    return;\n") + "  }\n";
  }
  text += "\n" +
          wrap(linkage.str() + origin.returnType + " " + origin.name,
               declarations, " {") +
          checks;
  if (hasValue)
    text += "  " + StringRef(parameters.back().type).drop_back().str() +
            "mdhc_value = 0;\n";
  return text + printCall(body, arguments) +
         "  if (mdhc_state.error[0])\n    mdhc_stop(mdhc_state.error);\n" +
         (hasValue ? "  return (" + origin.returnType + ")mdhc_value;\n" : "") +
         "}\n";
}
