//===- Parser.cpp - Reading a file with Clang -----------------------------===//

#include "Parser.h"

#include "Translator.h"
#include "clang/Frontend/ASTUnit.h"
#include "clang/Tooling/Tooling.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

using namespace mdhc;
using namespace mdhc::c;

mlir::Location c::toLocation(clang::SourceLocation place,
                             const clang::SourceManager &sources,
                             mlir::MLIRContext *context) {
  clang::PresumedLoc found = sources.getPresumedLoc(sources.getFileLoc(place));
  if (found.isInvalid())
    return mlir::UnknownLoc::get(context);
  return mlir::FileLineColLoc::get(context, found.getFilename(),
                                   found.getLine(), found.getColumn());
}

namespace {
struct ErrorForwarder : clang::DiagnosticConsumer {
  /// Without a context, it only counts.
  explicit ErrorForwarder(mlir::MLIRContext *context) : context(context) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic &diagnostic) override {
    DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
    if (!context || level < clang::DiagnosticsEngine::Error)
      return;
    llvm::SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    mlir::InFlightDiagnostic error =
        mlir::emitError(diagnostic.hasSourceManager()
                            ? toLocation(diagnostic.getLocation(),
                                         diagnostic.getSourceManager(), context)
                            : mlir::UnknownLoc::get(context),
                        message);
    if (message.starts_with("use of undeclared identifier"))
      error.attachNote() << "if it is a size, give it as in --define N=1024";
    else if (message.ends_with("file not found"))
      error.attachNote() << "name its folder in the variable CPATH";
  }

  mlir::MLIRContext *context;
};
} // namespace

static std::unique_ptr<clang::ASTUnit> buildTree(StringRef text,
                                                 StringRef fileName,
                                                 std::vector<std::string> flags,
                                                 ErrorForwarder &errors) {
  llvm::append_values(flags, "-xc", "-resource-dir=" MDHC_CLANG_RESOURCES,
                      "-fno-caret-diagnostics", "-ferror-limit=0",
                      "-Werror=macro-redefined");
  // A name that starts like a flag would be taken for one.
  std::string path =
      (Twine(fileName.starts_with("-") || fileName.starts_with("@") ? "./"
                                                                    : "") +
       fileName)
          .str();
  return clang::tooling::buildASTFromCodeWithArgs(
      text, flags, path, MDHC_CLANG,
      std::make_shared<clang::PCHContainerOperations>(),
      clang::tooling::getClangStripDependencyFileAdjuster(), {}, &errors);
}

static SmallVector<const clang::FunctionDecl *>
listFunctions(clang::ASTUnit &unit) {
  SmallVector<const clang::FunctionDecl *> functions;
  for (const clang::Decl *declared :
       unit.getASTContext().getTranslationUnitDecl()->decls())
    if (const auto *function = dyn_cast<clang::FunctionDecl>(declared);
        function && function->doesThisDeclarationHaveABody() &&
        unit.getSourceManager().isInMainFile(function->getLocation()))
      functions.push_back(function);
  return functions;
}

static const clang::FunctionDecl *
chooseFunction(clang::ASTUnit &unit, StringRef name, mlir::Location file) {
  SmallVector<const clang::FunctionDecl *> all = listFunctions(unit), chosen;
  llvm::DenseSet<const clang::FunctionDecl *> called, looping;
  for (const clang::FunctionDecl *function : all) {
    if (function->isMain())
      continue;
    forEachStatement(function->getBody(), [&](const clang::Stmt *part) {
      const auto *call = dyn_cast<clang::CallExpr>(part);
      const clang::FunctionDecl *callee =
          call ? call->getDirectCallee() : nullptr;
      if (callee && callee->hasBody(callee) && callee != function)
        called.insert(callee);
      if (isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(part) ||
          looping.contains(callee))
        looping.insert(function);
    });
  }
  for (const clang::FunctionDecl *function : all) {
    bool isCandidate = !function->isMain() && !called.contains(function) &&
                       (looping.empty() || looping.contains(function));
    if (name.empty() ? all.size() == 1 || isCandidate
                     : function->getName() == name)
      chosen.push_back(function);
  }
  if (chosen.size() == 1)
    return chosen.front();
  mlir::InFlightDiagnostic error = mlir::emitError(file);
  if (all.empty()) {
    error << "the file defines no function; write one with the loops to port";
    return nullptr;
  }
  error << (name.empty() ? "cannot tell which function to compile"
                         : "no function named '" + name.str() + "' has a body")
        << "; choose with --function among ";
  llvm::interleaveComma(all, error, [&](const clang::FunctionDecl *function) {
    error << "'" << function->getName() << "'";
  });
  return nullptr;
}

/// Blanks the file's own definitions of a macro, and keeps the lines in place.
static void dropDefinitions(std::string &text, StringRef macro) {
  llvm::Regex definition(
      ("^[ \t]*#[ \t]*define[ \t]+" + macro + "[ \t]").str());
  for (size_t start = 0; start < text.size();) {
    size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    StringRef line = StringRef(text).slice(start, end);
    // A comment may go on in the next line.
    line = line.take_front(line.find("/*"));
    if (definition.match(line) && !line.ends_with("\\"))
      std::fill_n(text.begin() + start, line.size(), ' ');
    start = end + 1;
  }
}

llvm::FailureOr<Parsed> c::parse(StringRef text, StringRef fileName,
                                 const Options &options,
                                 mlir::MLIRContext *context, Origin &origin) {
  mlir::Location file = mlir::FileLineColLoc::get(context, fileName, 0, 0);
  // A macro would replace the name of a parameter.
  llvm::StringSet<> parameters;
  if (ErrorForwarder ignored(nullptr); !options.defines.empty())
    if (auto unit = buildTree(text, fileName, {}, ignored))
      for (const clang::FunctionDecl *function : listFunctions(*unit))
        for (const clang::ParmVarDecl *parameter : function->parameters())
          parameters.insert(parameter->getName());

  llvm::StringMap<int64_t> values;
  std::vector<std::string> flags;
  origin.harness = text;
  for (StringRef define : options.defines) {
    auto [name, value] = define.split('=');
    if (!llvm::Regex("^[A-Za-z_][A-Za-z0-9_]*$").match(name) ||
        value.find_first_of("\r\n") != StringRef::npos ||
        (parameters.contains(name) && value.getAsInteger(0, values[name])))
      return mlir::emitError(mlir::UnknownLoc::get(context))
             << "--define takes a macro, or an integer parameter and its "
                "value, "
                "as in N=1024; not '"
             << define << "'";
    if (!parameters.contains(name)) {
      flags.push_back(("-D" + define).str());
      dropDefinitions(origin.harness, name);
    }
    if (!text.contains(name) && !text.contains("#include \""))
      mlir::emitWarning(file) << "the file does not use '" << name << "'";
  }

  ErrorForwarder errors(context);
  auto unit = buildTree(origin.harness, fileName, flags, errors);
  if (errors.getNumErrors() > 0)
    return llvm::failure();
  if (!unit)
    return mlir::emitError(file, "Clang cannot read this file");
  const clang::FunctionDecl *function =
      chooseFunction(*unit, options.function, file);
  if (!function)
    return llvm::failure();

  StringRef folder = llvm::sys::path::parent_path(fileName);
  origin.compiler = {MDHC_CLANG, "-iquote",
                     folder.empty() ? "." : folder.str()};
  llvm::append_range(origin.compiler, flags);
  Parsed parsed{std::make_unique<Nest>(
      toLocation(function->getLocation(), unit->getSourceManager(), context))};
  if (failed(Translator(unit->getASTContext(), *parsed.nest, origin)
                 .translate(*function, values, parsed.interface)))
    return llvm::failure();
  return parsed;
}
