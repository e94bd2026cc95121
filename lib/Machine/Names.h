//===- Names.h - Finding the parts of a machine -----------------*- C++ -*-===//

#ifndef MDHC_LIB_MACHINE_NAMES_H
#define MDHC_LIB_MACHINE_NAMES_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace mdhc {

template <typename List>
auto *findByName(List &items, llvm::StringRef name) {
  auto found =
      llvm::find_if(items, [&](const auto &item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

template <typename List>
std::string joinNames(const List &items) {
  return llvm::join(
      llvm::map_range(items, [](const auto &item) { return item.name; }), ", ");
}

} // namespace mdhc

#endif // MDHC_LIB_MACHINE_NAMES_H
