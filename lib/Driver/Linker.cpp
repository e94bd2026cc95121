//===- Linker.cpp - Linking object code into this process -----------------===//

#include "LoadedExecutable.h"

#include "Teams.h"
#include "mdhc/Runtime/DeviceProgram.h"
#include "mdhc/Target/Simulator.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"

#include <dlfcn.h>

using namespace llvm;
using namespace mdhc;
using Objects = std::vector<std::unique_ptr<MemoryBuffer>>;

/// Ours are not exported, so `dlsym` would not find them.
static void *findInRuntime(StringRef name) {
#define MDHC_CASE(function)                                                    \
  Case(#function, reinterpret_cast<void *>(runtime::function))
  return StringSwitch<void *>(name)
      .MDHC_CASE(mdhcAllocate)
      .MDHC_CASE(mdhcRelease)
      .MDHC_CASE(mdhcUpload)
      .MDHC_CASE(mdhcDownload)
      .MDHC_CASE(mdhcCopy)
      .MDHC_CASE(mdhcPlaceConstant)
      .MDHC_CASE(mdhcLaunch)
      .Case("mdhcSimulate", reinterpret_cast<void *>(mdhcSimulate))
      .Default(nullptr);
#undef MDHC_CASE
}

/// Takes an object file, or an archive of them.
static Expected<Objects> copyObjects(StringRef code) {
  Objects objects;
  if (!code.starts_with(object::ArchiveMagic)) {
    objects.push_back(MemoryBuffer::getMemBufferCopy(code));
    return objects;
  }
  auto archive = object::Archive::create({code, "program"});
  if (!archive)
    return archive.takeError();
  Error error = Error::success();
  for (const object::Archive::Child &member : (*archive)->children(error))
    objects.push_back(
        MemoryBuffer::getMemBufferCopy(cantFail(member.getBuffer())));
  if (error)
    return error;
  return objects;
}

/// The symbols that `objects` need and do not define.
static Expected<StringSet<>> listImports(const Objects &objects) {
  StringSet<> needed, defined = {"", "_GLOBAL_OFFSET_TABLE_"};
  for (const std::unique_ptr<MemoryBuffer> &buffer : objects) {
    auto file = object::ObjectFile::createObjectFile(*buffer);
    if (!file)
      return file.takeError();
    for (const object::SymbolRef &symbol : (*file)->symbols()) {
      uint32_t flags = cantFail(symbol.getFlags());
      if (flags & object::SymbolRef::SF_Undefined)
        needed.insert(cantFail(symbol.getName()));
      else if (flags & object::SymbolRef::SF_Global)
        defined.insert(cantFail(symbol.getName()));
    }
  }
  for (StringRef name : defined.keys())
    needed.erase(name);
  return needed;
}

/// Finds all that `objects` need in our runtime, OpenMP's, libc and libm.
static Expected<orc::SymbolMap> resolveImports(const Objects &objects,
                                               orc::LLJIT &jit) {
  Expected<StringSet<>> names = listImports(objects);
  if (!names)
    return names.takeError();
  if (names->contains("__kmpc_fork_call"))
    if (Error error = connectToOpenMP())
      return error;
  orc::SymbolMap imports;
  for (StringRef name : names->keys()) {
    bool isOpenMP = name.starts_with("__kmpc_");
    void *address = isOpenMP ? findOpenMPStandIn(name) : findInRuntime(name);
    if (!address && !isOpenMP)
      address = dlsym(RTLD_DEFAULT, name.str().c_str());
    if (!address)
      return createStringError("the program needs the symbol '" + name +
                               "', which is not in libc, libm or libomp");
    imports[jit.mangleAndIntern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                          JITSymbolFlags::Exported};
  }
  return imports;
}

Expected<LinkedCode> mdhc::linkIntoProcess(const CompiledProgram &program) {
  auto jit = orc::LLJITBuilder()
                 .setJITTargetMachineBuilder(
                     orc::JITTargetMachineBuilder(program.triple))
                 .setPlatformSetUp(orc::setUpInactivePlatform)
                 .setLinkProcessSymbolsByDefault(false)
                 .create();
  if (!jit)
    return jit.takeError();

  Expected<Objects> objects = copyObjects(program.code);
  if (!objects)
    return objects.takeError();
  Expected<orc::SymbolMap> imports = resolveImports(*objects, **jit);
  if (!imports)
    return imports.takeError();
  if (Error error = (*jit)->getMainJITDylib().define(
          orc::absoluteSymbols(std::move(*imports))))
    return error;
  for (std::unique_ptr<MemoryBuffer> &object : *objects)
    if (Error error = (*jit)->addObjectFile(std::move(object)))
      return error;
  Expected<orc::ExecutorAddr> entry = (*jit)->lookup(kEntrySymbol);
  if (!entry)
    return entry.takeError();
  LinkedCode code{.entry = entry->toPtr<int32_t(Call *)>()};
  if (program.device != DeviceKind::None) {
    Expected<orc::ExecutorAddr> binary = (*jit)->lookup(runtime::kBinarySymbol);
    if (!binary)
      return binary.takeError();
    code.binary = binary->toPtr<const runtime::Binary *>();
  }
  code.owner = std::move(*jit);
  return code;
}
