//===- Original.cpp - A C function as Clang builds it ---------------------===//

#include "Original.h"

#include "mdhc/Driver/Files.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <cmath>
#include <dlfcn.h>
#include <random>

using namespace llvm;
using namespace mdhc;

Expected<Original> Original::build(const c::Origin &origin) {
  SmallString<128> folder;
  if (std::error_code code =
          sys::fs::createUniqueDirectory("mdhc-original", folder))
    return createStringError(
        "cannot make a temporary folder: " + code.message() +
        "; set TMPDIR to one that can be written");
  scope_exit remove([&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string source = (folder + "/original.c").str(),
              log = (folder + "/log").str(),
              path = (folder + "/original.so").str();
  if (Error error = writeToOutput(source, [&](raw_ostream &os) {
        os << origin.harness;
        return Error::success();
      }))
    return error;

  SmallVector<StringRef> command(origin.compiler.begin(),
                                 origin.compiler.end());
  command.append({"-O2", "-ffp-contract=off", "-fwrapv", "-w", "-fPIC",
                  "-shared", "-Wl,-Bsymbolic", source, "-o", path, "-lm"});
  std::string failure;
  if (sys::ExecuteAndWait(command.front(), command, std::nullopt,
                          {"", log, log}, 0, 0, &failure) != 0) {
    if (auto said = expectedToOptional(readFile(log)))
      failure += (*said)->getBuffer().rtrim();
    return createStringError("'" + command.front() +
                             "' cannot build the original: " + failure +
                             "\nnote: --check needs the package clang-22");
  }
  void *handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle)
    return createStringError("cannot load the original: " +
                             StringRef(dlerror()).drop_front(path.size() + 2) +
                             "; define in the file each variable that it uses");
  Original original;
  original.origin = &origin;
  original.library = {handle, dlclose};
  original.entry =
      reinterpret_cast<void (*)(void **)>(dlsym(handle, "mdhc_original"));
  return original;
}

template <typename Real>
static void jiggle(Array &array, std::mt19937_64 &draw) {
  for (Real &element : MutableArrayRef(
           reinterpret_cast<Real *>(array.getData()), array.getNumElements()))
    if (uint64_t way = draw() % 3; way > 0 && std::isnormal(element))
      element = std::nextafter(element, way == 1 ? Real(0) : 2 * element);
}

Expected<std::vector<Array>> Original::run(ArrayRef<Array> inputs,
                                           ArrayRef<Array> results,
                                           std::optional<uint64_t> seed) const {
  std::vector<Array> arrays;
  std::vector<void *> addresses;
  std::mt19937_64 draw(seed.value_or(0));
  bool hasValue = origin->returnType != "void";
  for (const Array &given :
       concat<const Array>(inputs, results.take_back(hasValue))) {
    Expected<Array> copy = Array::allocate(given.getType());
    if (!copy)
      return copy.takeError();
    std::copy_n(given.getData(), given.getNumBytes(), copy->getData());
    if (seed && given.getType().element == ElementType::F32)
      jiggle<float>(*copy, draw);
    if (seed && given.getType().element == ElementType::F64)
      jiggle<double>(*copy, draw);
    addresses.push_back(copy->getData());
    arrays.push_back(std::move(*copy));
  }
  entry(addresses.data());

  std::vector<Array> written;
  for (const c::Origin::Variable &variable : origin->variables)
    if (variable.result && variable.argument)
      written.push_back(std::move(arrays[*variable.argument]));
  if (hasValue)
    written.push_back(std::move(arrays.back()));
  return written;
}
