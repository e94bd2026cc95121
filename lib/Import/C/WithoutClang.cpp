//===- WithoutClang.cpp - A build that cannot read C ----------------------===//

#include "Parser.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::c;

FailureOr<Parsed> c::parse(StringRef, StringRef fileName, const Options &,
                           MLIRContext *context, Origin &) {
  return emitError(FileLineColLoc::get(context, fileName, 0, 0),
                   "this mdhc was built without Clang, so it cannot read C; "
                   "install libclang-cpp22-dev and libclang-22-dev, and build "
                   "it again");
}
