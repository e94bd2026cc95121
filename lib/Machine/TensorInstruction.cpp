//===- TensorInstruction.cpp - Instructions as homomorphisms --------------===//

#include "mdhc/Machine/TensorInstruction.h"

#include "llvm/ADT/STLExtras.h"

using namespace mdhc;

static int64_t
countValues(const std::vector<TensorInstruction::Digit> &digits) {
  int64_t count = 1;
  for (const TensorInstruction::Digit &digit : digits)
    count *= digit.count;
  return count;
}

bool TensorInstruction::Operand::uses(const std::string &dim) const {
  return llvm::any_of(llvm::concat<const Digit>(threads, elements),
                      [&](const Digit &digit) { return digit.dim == dim; });
}

int64_t TensorInstruction::Operand::countThreads() const {
  return countValues(threads);
}

int64_t TensorInstruction::Operand::countElements() const {
  return countValues(elements);
}

int64_t TensorInstruction::countPoints() const {
  int64_t points = 1;
  for (const Dim &dim : dims)
    points *= dim.extent;
  return points;
}

unsigned TensorInstruction::findDim(const std::string &dimName) const {
  return llvm::find_if(dims,
                       [&](const Dim &dim) { return dim.name == dimName; }) -
         dims.begin();
}
