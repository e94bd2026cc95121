//===- Rewrites.h - Removing dependences that are only apparent -*- C++ -*-===//

#ifndef MDHC_LIB_IMPORT_C_REWRITES_H
#define MDHC_LIB_IMPORT_C_REWRITES_H

#include "Nest.h"

namespace mdhc::c {

/// Gives each use of a local scalar a variable of its own, with the loops that
/// no value of it crosses as its scope, or replaces it by its value.
void separateScalars(Nest &nest);
/// Erases what leads to no result.
void eraseDeadStatements(Nest &nest);

/// Keeps each value of a running total that others read, which makes it a scan.
void expandRunningTotals(Nest &nest);
/// The same for scalars that hand a value on to the next iteration. Says
/// whether there were any.
bool expandDelays(Nest &nest);
/// Gives each local a copy for each iteration of its scope.
void expandLocals(Nest &nest);
/// The same for arrays that each iteration of a loop fills before it reads
/// them. Says whether there were any.
bool expandScratchArrays(Nest &nest);

/// Where a statement reads a pivot's row or column, separates the points
/// before, on and after it. Says whether there were any.
bool splitAtPivots(Nest &nest);

} // namespace mdhc::c

#endif // MDHC_LIB_IMPORT_C_REWRITES_H
