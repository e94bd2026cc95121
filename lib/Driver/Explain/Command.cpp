//===- Command.cpp - mdhc explain -----------------------------------------===//

#include "mdhc/Driver/Commands.h"
#include "mdhc/Driver/Explanation.h"
#include "mdhc/Driver/Files.h"
#include "mdhc/Driver/Program.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace mdhc;

static Error checkPath(StringRef path, const CommandOptions &options) {
  for (const std::string &input :
       {options.file, options.compile.schedule, options.compile.target})
    if (sys::fs::is_regular_file(input) && sys::fs::equivalent(input, path))
      return createStringError("the output '" + path + "' would replace '" +
                               input + "', an input; choose another name");
  return Error::success();
}

LogicalResult mdhc::explainCommand(const CommandOptions &options, bool asJSON,
                                   std::optional<StringRef> page,
                                   std::optional<StringRef> table) {
  Program program(errs());
  if (failed(loadProgram(program, options)))
    return failure();
  auto failsWith = [&](Error error) {
    return error && failed(mlir::emitError(
                        mlir::UnknownLoc::get(program.getModule().getContext()),
                        toString(std::move(error))));
  };

  OutputFiles files;
  SmallVector<void (*)(const Explanation &, raw_ostream &)> printers;
  unsigned numOnStandardOutput = asJSON;
  for (auto [path, print] :
       {std::pair(page, &printAsHTML), std::pair(table, &printAsCSV)}) {
    if (!path)
      continue;
    if (isStandardOutput(*path) && ++numOnStandardOutput > 1)
      return failure(failsWith(createStringError(
          "only one of --json, --html and --csv can use standard output; give "
          "the others files")));
    if (failsWith(checkPath(*path, options)) || failsWith(files.add(*path)))
      return failure();
    printers.push_back(print);
  }
  if (asJSON || printers.empty()) {
    cantFail(files.add("-"));
    printers.push_back(asJSON ? printAsJSON : printAsText);
  }

  FailureOr<Explanation> explanation =
      explainProgram(program.getModule(), options.compile,
                     /*writesNests=*/printers.front() != printAsCSV || asJSON);
  if (failed(explanation))
    return failure();
  explanation->file = options.file == "-" ? "<stdin>" : options.file;
  explanation->warnings = program.getWarnings();
  return failure(failsWith(files.commit([&](size_t index, raw_ostream &os) {
    printers[index](*explanation, os);
  })));
}
