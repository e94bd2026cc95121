//===- Network.h - What MAESTRO's mapping files say -------------*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_MAESTRO_NETWORK_H
#define MDHC_LIB_IMPORT_MAESTRO_NETWORK_H

#include "mdhc/Dialect/Mapping/IR/Directive.h"
#include "mdhc/Machine/MaestroText.h"
#include "mlir/IR/Diagnostics.h"

namespace mdhc::maestro {

/// In the order of the op's dimensions. Y and X count outputs.
enum class Dim : uint8_t { M, N, G, K, C, Y, X, R, S };
constexpr llvm::StringLiteral kDimLetters = "MNGKCYXRS";

template <typename T>
struct ByDim : std::array<T, kDimLetters.size()> {
  T &operator[](Dim dim) { return this->at(static_cast<size_t>(dim)); }
  const T &operator[](Dim dim) const {
    return this->at(static_cast<size_t>(dim));
  }
};

inline char getLetter(Dim dim) { return kDimLetters[static_cast<size_t>(dim)]; }
inline bool isPlace(Dim dim) { return dim == Dim::Y || dim == Dim::X; }
/// R for Y, and S for X.
inline Dim getWindow(Dim place) { return place == Dim::Y ? Dim::R : Dim::S; }

struct Map {
  Token token;
  bool isSpatial;
  Dim dim;
  bool isPrimed;
  int64_t size, offset;
};

/// The directives after a Cluster, or before the first.
struct Level {
  Token token;
  int64_t numUnits = 1;
  llvm::SmallVector<Map, 8> maps;
};

struct Layer {
  enum class Type : uint8_t { Convolution, Depthwise, Grouped, Product };

  /// The op's, in order.
  llvm::ArrayRef<Dim> getDims() const;

  Token name;
  Type type = Type::Convolution;
  ByDim<int64_t> extents = {};
  /// Only for Y and X.
  ByDim<int64_t> inputExtents = {}, strides = {};
  /// Empty without a Dataflow.
  llvm::SmallVector<Level, 0> levels;
};

struct Network {
  Token name;
  std::vector<Layer> layers;
};

/// Gives tokens their places in a file.
struct Source {
  mlir::Location locate(const Token &token) const {
    return mlir::FileLineColLoc::get(fileName, token.line, token.column);
  }

  mlir::StringAttr fileName;
};

llvm::FailureOr<Network> parseNetwork(llvm::StringRef text,
                                      const Source &source);

/// The mapping that follows the layer's dataflow and computes each point once.
/// Warns where the dataflow does not.
llvm::FailureOr<mapping::Mapping> convertDataflow(const Layer &layer,
                                                  const Source &source);

} // namespace mdhc::maestro

#endif // MDHC_LIB_IMPORT_MAESTRO_NETWORK_H
