//===- CSpelling.h - Names and constants in generated C ---------*- C++ -*-===//

#ifndef MDHC_DIALECT_UTILS_CSPELLING_H
#define MDHC_DIALECT_UTILS_CSPELLING_H

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringSet.h"

namespace mdhc {

/// Gives out identifiers that mean nothing yet in C, C++, CUDA or OpenCL C.
class CNames {
public:
  /// As close to `wanted`, which may be any text, as it can be.
  std::string take(llvm::StringRef wanted);
  bool contains(llvm::StringRef name) const { return taken.contains(name); }
  void reserve(llvm::StringRef name) { taken.insert(name); }
  void release(llvm::StringRef name) { taken.erase(name); }

private:
  llvm::StringSet<> taken;
};

/// Of an f32 or an f64, exactly. A negative one starts with '-'.
std::string spellCFloat(mlir::FloatAttr value);
std::string spellCInteger(int64_t value);
/// With its quotes.
std::string spellCString(llvm::StringRef text);

} // namespace mdhc

#endif // MDHC_DIALECT_UTILS_CSPELLING_H
