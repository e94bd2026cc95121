//===- MappingFile.cpp - Files of mappings --------------------------------===//
//
// MLIR's parser reads the directives, so that there is one grammar. This file
// cuts the text into mappings, spells out the `/` and `%` that MLIR's lexer
// would stumble over, and leads the parser's diagnostics back to the file.
//
//===----------------------------------------------------------------------===//

#include "mdhc/Dialect/Mapping/IR/MappingFile.h"

#include "mdhc/Dialect/Mapping/IR/Roles.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Block.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mdhc::mapping;

static constexpr int64_t kVersion = 1;
static constexpr uint64_t kMaxFileBytes = 4 << 20;

namespace {
/// One line of MLIR, and for each character its origin in the file.
struct Rewritten {
  void append(StringRef piece, const char *origin) {
    text += piece;
    origins.resize(text.size(), origin);
  }

  std::string text;
  std::vector<const char *> origins;
};

class FileReader {
public:
  FileReader(std::unique_ptr<llvm::MemoryBuffer> file, MLIRContext *context)
      : path(StringAttr::get(context, file->getBufferIdentifier())),
        rest(file->getBuffer()) {
    sources.AddNewSourceBuffer(std::move(file), SMLoc());
    rest.consume_front("\xEF\xBB\xBF");
  }

  FailureOr<SmallVector<FilePlan>> read();

private:
  Location locate(const char *position) {
    auto [line, column] =
        sources.getLineAndColumn(SMLoc::getFromPointer(position));
    return FileLineColLoc::get(path, line, column);
  }
  InFlightDiagnostic emitErrorHere() { return emitError(locate(rest.begin())); }

  /// Skips white space and comments, and says whether a line was blank.
  bool skipSpace();
  LogicalResult readVersion();
  LogicalResult scanDirectives(Rewritten &out);
  PlanAttr parsePlan(const Rewritten &source);

  llvm::SourceMgr sources;
  StringAttr path;
  StringRef rest;
};
} // namespace

bool FileReader::skipSpace() {
  bool sawBlankLine = false;
  while (true) {
    StringRef space = rest.take_while(llvm::isSpace);
    sawBlankLine |= space.count('\n') > 1;
    rest = rest.drop_front(space.size());
    if (!rest.starts_with("//"))
      return sawBlankLine;
    rest = rest.drop_until([](char c) { return c == '\n'; });
  }
}

LogicalResult FileReader::readVersion() {
  skipSpace();
  if (!rest.consume_front("version"))
    return success();
  rest = rest.ltrim(" \t");
  StringRef text = rest.take_until(
      [](char c) { return llvm::isSpace(c) || c == ';' || c == '/'; });
  int64_t version = 0;
  if (llvm::to_integer(text, version, 10) && version > kVersion)
    return emitErrorHere()
           << "version " << version
           << " is newer than this compiler, which reads version " << kVersion
           << "; upgrade mdhc";
  if (version != kVersion)
    return emitErrorHere() << "bad version '" << text.take_front(20)
                           << "'; write 'version " << kVersion << "'";
  rest = rest.drop_front(text.size());
  return success();
}

/// Copies one mapping's directives to `out`, up to and with the closing `>`.
LogicalResult FileReader::scanDirectives(Rewritten &out) {
  constexpr StringLiteral kOpeners = "([{<", kClosers = ")]}>";
  SmallVector<const char *> open;
  bool isWrapped = rest.consume_front("#mapping.plan<");
  if (isWrapped)
    open.push_back(rest.data() - 1);

  const char *end = rest.data();
  while (true) {
    bool sawBlankLine = skipSpace();
    if (rest.empty() || rest.front() == ';' || (sawBlankLine && open.empty()))
      break;
    if (rest.data() != end)
      out.append(" ", end);

    const char *at = rest.data();
    size_t length = 1;
    if (*at == '"') {
      size_t last = rest.find_first_of("\"\n", 1);
      if (last == StringRef::npos || rest[last] != '"')
        return emitErrorHere() << "this quote is never closed; add a '\"'";
      length = last + 1;
    } else if (kClosers.contains(*at)) {
      if (open.empty() || kOpeners.find(*open.back()) != kClosers.find(*at))
        return emitErrorHere() << "this '" << *at << "' closes no '"
                               << kOpeners[kClosers.find(*at)] << "'";
      open.pop_back();
    } else if (StringRef("([{").contains(*at)) {
      open.push_back(at);
    } else if (!llvm::isAlnum(*at) && !StringRef("_$.,+-*/%?").contains(*at)) {
      return emitErrorHere()
             << "unexpected "
             << (llvm::isPrint(*at) ? "'" + std::string(1, *at) + "'"
                                    : "byte 0x" + llvm::toHex(StringRef(at, 1)))
             << "; write directives such as 'temporal(i, 8)', with commas "
                "between them and '//' before comments";
    }

    if (*at == '/' || *at == '%')
      out.append(*at == '/' ? " floordiv " : " mod ", at);
    else
      out.append(rest.take_front(length), at);
    rest = rest.drop_front(length);
    end = rest.data();
    if (isWrapped && open.empty())
      return success();
  }
  if (!open.empty())
    return emitError(locate(open.back()))
           << "this '" << *open.back() << "' is never closed; add a '"
           << kClosers[kOpeners.find(*open.back())] << "'";
  out.append(">", end);
  return success();
}

/// `source` is an op whose only attribute is the plan.
PlanAttr FileReader::parsePlan(const Rewritten &source) {
  // `parseAttribute` would print its diagnostics itself.
  constexpr StringLiteral kBufferName = "<mapping>";
  llvm::SourceMgr rewrittenSources;
  rewrittenSources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(source.text, kBufferName), SMLoc());

  Block block;
  std::optional<size_t> errorColumn;
  std::string message;
  {
    ScopedDiagnosticHandler handler(
        path.getContext(), [&](Diagnostic &diagnostic) {
          // Other threads may be reporting through the same context.
          auto loc = dyn_cast<FileLineColLoc>(diagnostic.getLocation());
          if (!loc || loc.getFilename() != kBufferName)
            return failure();
          if (!errorColumn) {
            errorColumn = loc.getColumn();
            message = diagnostic.str();
          }
          return success();
        });
    ParserConfig config(path.getContext(), /*verifyAfterParse=*/false);
    if (succeeded(parseAsmSourceFile(rewrittenSources, &block, config)))
      return block.front().getAttrOfType<PlanAttr>("plan");
  }
  size_t column =
      std::clamp<size_t>(errorColumn.value_or(1), 1, source.origins.size());
  emitError(locate(source.origins[column - 1]), message);
  return nullptr;
}

FailureOr<SmallVector<FilePlan>> FileReader::read() {
  if (failed(readVersion()))
    return failure();
  skipSpace();
  bool namesRoles = rest.consume_front("roles");
  SmallVector<FilePlan> plans;
  for (skipSpace(); !rest.empty(); skipSpace()) {
    if (rest.consume_front(";"))
      continue;
    const char *start = rest.data();
    Rewritten source;
    source.append("module attributes {plan = #mapping.plan<", start);
    if (failed(scanDirectives(source)))
      return failure();
    source.append("} {}", source.origins.back());
    PlanAttr plan = parsePlan(source);
    if (!plan)
      return failure();
    if (namesRoles && failed(verifyRoles(plan, locate(start))))
      return failure();
    plans.push_back({plan, locate(start), namesRoles});
  }
  if (plans.empty())
    return emitErrorHere() << "the file holds no mapping; write directives "
                              "such as 'temporal(i, 8)'";
  return plans;
}

FailureOr<SmallVector<FilePlan>>
mdhc::mapping::readMappingFile(StringRef path, MLIRContext *context,
                               Location requestedAt) {
  auto refuse = [&](const Twine &reason) {
    return emitError(requestedAt)
           << "cannot read mapping file '" << path << "': " << reason.str();
  };
  llvm::sys::fs::file_status status;
  if (std::error_code error = llvm::sys::fs::status(path, status))
    return refuse(error.message());
  if (!llvm::sys::fs::is_regular_file(status))
    return refuse("it is not a regular file");
  if (status.getSize() > kMaxFileBytes)
    return refuse("it has " + Twine(status.getSize()) +
                  " bytes, and the limit is " + Twine(kMaxFileBytes));
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return refuse(file.getError().message());
  return parseMappingFile((*file)->getBuffer(), path, context);
}

FailureOr<SmallVector<FilePlan>>
mdhc::mapping::parseMappingFile(StringRef text, StringRef name,
                                MLIRContext *context) {
  context->getOrLoadDialect<MappingDialect>();
  std::string lines = text.str();
  if (!text.contains('\n'))
    std::ranges::replace(lines, '\r', '\n');
  return FileReader(llvm::MemoryBuffer::getMemBufferCopy(lines, name), context)
      .read();
}

bool mdhc::mapping::fitInOrder(ArrayRef<FilePlan> plans, Operation *scope) {
  if (plans.front().namesRoles)
    return true;
  scope->walk([&](mdhc::mdh::HomOp op) {
    if (!plans.empty() && succeeded(resolve(plans.front().plan, op, nullptr)))
      plans = plans.drop_front();
  });
  return plans.empty();
}
