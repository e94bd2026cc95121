//===- Program.cpp - A user's program, read and verified ------------------===//

#include "mdhc/Driver/Program.h"

#include "mdhc/Dialect/Utils/Names.h"
#include "mdhc/Driver/Compiler.h"
#include "mdhc/Driver/Files.h"
#include "mdhc/Driver/ForeignDialects.h"
#include "mdhc/Driver/Limits.h"
#include "mdhc/Import/Maestro.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/MemoryBuffer.h"

#include <algorithm>
#include <mutex>

using namespace mlir;
using namespace mdhc;
using llvm::MemoryBuffer;

//===----------------------------------------------------------------------===//
// Diagnostics
//===----------------------------------------------------------------------===//

/// Prints the part of `line` around `column`, and a caret. A line may hold all
/// the weights of a model.
static void printExcerpt(raw_ostream &os, StringRef line, size_t column) {
  constexpr size_t kContextBytes = 100;
  size_t caret = std::min(std::max<size_t>(column, 1) - 1, line.size());
  size_t start = caret - std::min(caret, kContextBytes);
  size_t end = caret + kContextBytes;

  std::string excerpt = line.slice(start, end).str();
  std::ranges::replace_if(
      excerpt, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  StringRef lead = start > 0 ? "..." : "";
  os << lead << excerpt << (end < line.size() ? "..." : "") << "\n";
  os.indent(lead.size() + caret - start) << "^\n";
}

void Program::print(Location loc, StringRef kind, StringRef message) {
  // Standard error has no buffer, and a network may have many warnings.
  llvm::buffer_ostream os(diagnostics);
  const MemoryBuffer *source =
      sources->getNumBuffers() ? sources->getMemoryBuffer(1) : nullptr;
  auto place = loc->findInstanceOf<FileLineColLoc>();
  bool hasLine = place && place.getLine() > 0;
  if (place)
    os << place.getFilename().getValue() << ":";
  if (hasLine)
    os << place.getLine() << ":" << place.getColumn() << ":";

  constexpr size_t kMaxMessageBytes = 4000;
  os << (place ? " " : "") << kind << ": "
     << message.take_front(kMaxMessageBytes)
     << (message.size() > kMaxMessageBytes ? "...\n" : "\n");

  if (!hasLine || !source || isBytecode(*source) ||
      place.getFilename() != source->getBufferIdentifier())
    return;
  SMLoc lineStart = sources->FindLocForLineAndColumn(1, place.getLine(), 1);
  if (!lineStart.isValid())
    return;
  StringRef rest(lineStart.getPointer(),
                 source->getBufferEnd() - lineStart.getPointer());
  printExcerpt(os, rest.split('\n').first.rtrim('\r'), place.getColumn());
}

static StringRef getKindName(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Note:
    return "note";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Error:
    return "error";
  case DiagnosticSeverity::Remark:
    return "remark";
  }
  llvm_unreachable("unknown severity");
}

void Program::print(Diagnostic &diagnostic) {
  std::string text = diagnostic.str();
  StringRef message = text;
  Location loc = diagnostic.getLocation();
  Location nowhere = UnknownLoc::get(&context);

  // Upstream's advice, to allow unregistered dialects, would not help here.
  if (message.contains("allow-unregistered-dialect") ||
      message.contains("not found for custom op")) {
    print(loc, "error", message.split(". If this is intended").first.rtrim());
    // The message about an op in the generic form does not name its dialect.
    wasStableHLO = mentionsStableHLO(sources->getMemoryBuffer(1)->getBuffer());
    print(nowhere, "note",
          wasStableHLO
              ? StringRef(kStableHLORemedy)
              : "mdhc reads linalg on tensors, TOSA and its own dialects; "
                "lower others first, torch with torch-mlir's "
                "linalg-on-tensors output");
    return;
  }

  if (diagnostic.getSeverity() == DiagnosticSeverity::Warning) {
    Warning &warning = warnings.emplace_back(Warning{.message = text});
    if (auto place = loc->findInstanceOf<FileLineColLoc>())
      warning.place = (place.getFilename().getValue() + ":" +
                       Twine(place.getLine()) + ":" + Twine(place.getColumn()))
                          .str();
  }
  print(loc, getKindName(diagnostic.getSeverity()), message);
  for (Diagnostic &note : diagnostic.getNotes())
    print(note.getLocation() == loc ? nowhere : note.getLocation(), "note",
          note.str());
  if (message.contains("'tm_tensor.") && message.contains("is unknown"))
    print(nowhere, "note",
          "of torch-mlir's own ops, mdhc reads scan and scatter; attention is "
          "decomposed by default, and sorting must be done outside");
  if (message.starts_with("unknown attribute code") ||
      message.starts_with("unknown type code"))
    print(nowhere, "note",
          "mdhc reads the bytecode of MLIR up to " +
              std::to_string(LLVM_VERSION_MAJOR) +
              "; give a newer program as text");
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

/// Returns `buffer` as plain UTF-8, or null if it is broken UTF-16 or UTF-32.
static std::unique_ptr<MemoryBuffer>
toUTF8(std::unique_ptr<MemoryBuffer> buffer) {
  using namespace std::string_view_literals;
  StringRef bytes = buffer->getBuffer();
  auto widen = [&](StringRef mark) { return (mark + bytes).str(); };
  auto fromUTF16 = [](StringRef wide, std::string &text) {
    return llvm::convertUTF16ToUTF8String(ArrayRef(wide.data(), wide.size()),
                                          text);
  };

  std::string text;
  bool isValid = true;
  if (bytes.starts_with("\xEF\xBB\xBF"))
    text = bytes.drop_front(3);
  else if (bytes.starts_with("\xFF\xFE\0\0"sv) ||
           bytes.starts_with("\0\0\xFE\xFF"sv))
    isValid = llvm::convertUTF32ToUTF8String(
        ArrayRef(bytes.data(), bytes.size()), text);
  else if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    isValid = fromUTF16(bytes, text);
  // Programs start with an ASCII character, which shows an unmarked order.
  else if (bytes.size() >= 2 && llvm::isASCII(bytes.take_front(2)) &&
           bytes.take_front(2).count('\0') == 1)
    isValid = fromUTF16(widen(bytes[0] ? "\xFF\xFE" : "\xFE\xFF"), text);
  else
    return buffer;
  if (!isValid)
    return nullptr;
  return MemoryBuffer::getMemBufferCopy(text, buffer->getBufferIdentifier());
}

/// Returns false if `work` crashed. The signal handlers belong to the process,
/// which may be Python's, so they stay only while some thread needs them.
static bool runSafely(function_ref<void()> work) {
  static std::mutex mutex;
  static unsigned numUsers = 0;
  if (std::scoped_lock lock(mutex); numUsers++ == 0)
    llvm::CrashRecoveryContext::Enable();
  bool hasFinished = llvm::CrashRecoveryContext().RunSafely(work);
  if (std::scoped_lock lock(mutex); --numUsers == 0)
    llvm::CrashRecoveryContext::Disable();
  return hasFinished;
}

Program::Program(raw_ostream &diagnostics)
    : diagnostics(diagnostics), sources(std::make_shared<llvm::SourceMgr>()),
      context(MLIRContext::Threading::DISABLED) {
  DialectRegistry registry;
  registerCompilerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(
      [this](Diagnostic &diagnostic) { print(diagnostic); });
}

LogicalResult Program::loadFile(StringRef path, const CompileOptions &options) {
  auto buffer = readFile(path, kMaxSourceBytes);
  if (!buffer)
    return emitError(UnknownLoc::get(&context)) << toString(buffer.takeError());
  return loadBuffer(std::move(*buffer), options);
}

static c::Options getCOptions(const CompileOptions &options) {
  c::Options converted{options.function, options.defines};
  // A malformed hint is reported by the pass that takes them.
  for (StringRef hint : options.shapeHints) {
    auto [position, shape] = hint.split('=');
    unsigned argument = 0;
    int64_t length = 0;
    if (llvm::to_integer(position, argument, 10) &&
        llvm::to_integer(shape.split('x').first, length, 10))
      converted.lengths[argument] = length;
  }
  return converted;
}

LogicalResult Program::loadBuffer(std::unique_ptr<MemoryBuffer> buffer,
                                  const CompileOptions &options) {
  auto name = StringAttr::get(&context, buffer->getBufferIdentifier());
  bool isText = !isBytecode(*buffer);
  if (isText)
    buffer = toUTF8(std::move(buffer));
  if (!buffer)
    return emitError(UnknownLoc::get(&context))
           << "'" << name.getValue()
           << "' is not valid Unicode text; save it as UTF-8";
  StringRef bytes = buffer->getBuffer();
  bool isNetwork = isText && maestro::isNetwork(bytes, name);
  if (isText && !isNetwork && bytes.take_front(256).contains('\0'))
    return emitError(UnknownLoc::get(&context))
           << "'" << name.getValue()
           << "' is a binary file, but not MLIR bytecode; give a "
              "program in MLIR or C";
  sources->AddNewSourceBuffer(std::move(buffer), SMLoc());
  if (isText && c::isCFile(name)) {
    module = c::importFunction(bytes, name, getCOptions(options), &context,
                               origin.emplace());
    return success(static_cast<bool>(module));
  }
  if (!options.defines.empty())
    return emitError(UnknownLoc::get(&context))
           << "--define is for files whose names end in '.c', unlike '"
           << name.getValue() << "'; leave it out";
  if (isNetwork) {
    module = maestro::importNetwork(bytes, name, &context);
    return success(static_cast<bool>(module));
  }
  if (isText && failed(checkTextLimits(bytes, name)))
    return failure();

  // Upstream's readers and verifiers crash on some malformed programs.
  bool isValid = false;
  if (runSafely([&] {
        module = parseSourceFile<ModuleOp>(
            sources, ParserConfig(&context, /*verifyAfterParse=*/false));
        isValid = module && succeeded(checkIRLimits(*module)) &&
                  succeeded(verify(*module));
      }))
    return success(isValid);

  // Neither the module nor the diagnostic handlers that the reader left behind
  // can be trusted now.
  module.release();
  print(
      FileLineColLoc::get(name, 0, 0), "error",
      isText
          ? "MLIR cannot read this program: an op, attribute or type in it is "
            "malformed; remove parts of it to find which"
          : "the bytecode is damaged; write it again, or give the program as "
            "text");
  return failure();
}

void Program::nameValues() {
  const MemoryBuffer *source = sources->getMemoryBuffer(1);
  if (origin || isBytecode(*source))
    return;
  // An argument's location is that of its name, and an op's follows its
  // result's.
  auto name = [&](Value value) {
    auto place = dyn_cast<FileLineColLoc>(value.getLoc());
    SMLoc start = place && place.getFilename() == source->getBufferIdentifier()
                      ? sources->FindLocForLineAndColumn(1, place.getLine(), 1)
                      : SMLoc();
    if (!start.isValid())
      return;
    StringRef line(start.getPointer(),
                   source->getBufferEnd() - start.getPointer());
    line = isa<BlockArgument>(value) ? line.substr(place.getColumn() - 1)
                                     : line.ltrim();
    if (line.consume_front("%") && !line.empty() &&
        !llvm::isDigit(line.front()))
      nameArray(value, line.take_while([](char c) {
        return llvm::isAlnum(c) || c == '_';
      }));
  };
  module->walk([&](Operation *op) {
    if (auto function = dyn_cast<FunctionOpInterface>(op);
        function && !function.isExternal())
      llvm::for_each(function.getArguments(), name);
    if (op->getNumResults() > 0 && isa<ShapedType>(op->getResultTypes()[0]))
      name(op->getResult(0));
  });
}
