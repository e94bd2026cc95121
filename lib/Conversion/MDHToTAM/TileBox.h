//===- TileBox.h - A tile as the box of one op ------------------*- C++ -*-===//

#ifndef MDHC_LIB_CONVERSION_MDHTOTAM_TILEBOX_H
#define MDHC_LIB_CONVERSION_MDHTOTAM_TILEBOX_H

#include "Views.h"
#include "mdhc/Analysis/Offload.h"

namespace mdhc::decompose {

/// Changes the `sizes` of a tile to those of a box that has each element of
/// `halo` once.
void stretch(LaneBuilder &lanes, const Halo &halo,
             llvm::MutableArrayRef<LaneIndex> sizes);

/// Turns views of the tile at the cursor into the maps of an op that covers it.
class TileBox {
public:
  /// The box has those of `dims`, in that order, whose size may exceed 1.
  TileBox(Cursor &cursor, llvm::ArrayRef<LaneIndex> tile,
          llvm::ArrayRef<unsigned> dims);

  /// The place in the box of a dimension of the nest; -1 if it has none.
  int64_t find(unsigned dim) const;
  /// The views share one list of symbols, so an op takes all its maps at once.
  mlir::ArrayAttr getMaps(llvm::ArrayRef<FlatView> views);
  llvm::SmallVector<mlir::Value> getSymbols();

  void emitCopy(const FlatView &source, const FlatView &target,
                llvm::StringRef memory, int64_t numUnits = 1,
                bool isAsync = false);

  llvm::SmallVector<mlir::Value> sizes;

private:
  llvm::SmallVector<mlir::AffineExpr>
  translate(const FlatView &view, llvm::ArrayRef<mlir::AffineExpr> exprs);
  mlir::AffineMap toMap(mlir::AffineExpr expr) const {
    return mlir::AffineMap::get(sizes.size(), shared.symbols.size(), expr);
  }

  Cursor &cursor;
  llvm::SmallVector<unsigned> dims;
  /// For each dimension of the nest, the position within the tile.
  llvm::SmallVector<mlir::AffineExpr> inTile;
  FlatView shared;
};

} // namespace mdhc::decompose

#endif // MDHC_LIB_CONVERSION_MDHTOTAM_TILEBOX_H
