//===- CodeCache.cpp - Object code, kept between runs ---------------------===//
//
// An entry is some lines of text and then the program's record:
//
//   mdhc code 1
//   <digest of the key and of all that follows>
//   <planReadsInputs><shapesNeedRun>, each 0 or 1
//   <file of the tuning database> <its digest>, any number of times
//   <an empty line>
//
//===----------------------------------------------------------------------===//

#include "CodeCache.h"

#include "BuildIdentity.h"
#include "CodeRecord.h"
#include "mdhc/Machine/CacheFolder.h"
#include "mdhc/Machine/Catalog.h"
#include "mdhc/Search/Database.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <atomic>
#include <map>

using namespace mlir;
using namespace mdhc;

static constexpr StringLiteral kHeader = "mdhc code 1\n";
static constexpr uint64_t kMaxEntryBytes = 512 << 20;

//===----------------------------------------------------------------------===//
// Keys
//===----------------------------------------------------------------------===//

namespace {
/// Digests what is written to it, so that large weights need no copy.
class Digest final : public llvm::raw_ostream {
public:
  Digest() : raw_ostream(/*unbuffered=*/true) {}

  /// Its length keeps a piece from running into the next.
  Digest &add(StringRef piece) {
    *this << piece.size() << ':' << piece;
    return *this;
  }
  std::string finish() {
    return llvm::toHex(hasher.final(), /*LowerCase=*/true);
  }

private:
  void write_impl(const char *bytes, size_t size) override {
    hasher.update(StringRef(bytes, size));
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  llvm::BLAKE3 hasher;
  uint64_t position = 0;
};
} // namespace

/// Also tells a file that is missing from one that cannot be read.
static std::string digestFile(StringRef path) {
  std::optional<std::string> bytes;
  if (llvm::errorToBool(readCacheFile(path, kMaxEntryBytes).moveInto(bytes)))
    return "unreadable";
  return bytes ? Digest().add(*bytes).finish() : "missing";
}

static std::string digestTuningFile(StringRef name) {
  return digestFile(findCacheFolder(kTuningFolder).value_or("") + "/" +
                    name.str());
}

/// Covers the files that the options name, as they are now.
static std::string digestOptions(const CompileOptions &options,
                                 const Machine &machine) {
  // This stops compiling when an option is added, which must then count too.
  // `defines` have had their effect on the module by now.
  const auto &[target, threads, schedule, function, shapeHints, defines,
               strictMath, packsConstants, cacheCode, configurePassManager] =
      options;
  Digest digest;
  digest.add(target).add(llvm::itostr(threads)).add(toYAML(machine));
  digest.add(schedule).add(digestFile(schedule)).add(function);
  digest.add(llvm::toStringRef(wantsSeparateBuffers()));
  digest.add(llvm::toStringRef(strictMath))
      .add(llvm::toStringRef(packsConstants));
  for (StringRef hint : shapeHints)
    digest.add(hint);
  return digest.finish();
}

namespace {
/// While it lives, a number stands for each file and line of a module.
class NumberedPlaces {
public:
  explicit NumberedPlaces(ModuleOp module);
  ~NumberedPlaces() {
    const Location *next = originals.begin();
    replaceLocations([&](Location) { return *next++; });
  }

  /// By number, as run-time errors quote them.
  std::vector<std::string> places;

private:
  void replaceLocations(function_ref<Location(Location)> replace) {
    module.walk([&](Operation *op) { op->setLoc(replace(op->getLoc())); });
    module.walk([&](Block *block) {
      for (BlockArgument argument : block->getArguments())
        argument.setLoc(replace(argument.getLoc()));
    });
  }

  ModuleOp module;
  SmallVector<Location> originals;
};
} // namespace

NumberedPlaces::NumberedPlaces(ModuleOp module) : module(module) {
  // It asks once for each place.
  AttrTypeReplacer numbering;
  numbering.addReplacement([&](FileLineColLoc place) {
    places.push_back((place.getFilename().getValue() + ":" +
                      Twine(place.getLine()) + ":" + Twine(place.getColumn()))
                         .str());
    return std::pair<Attribute, WalkResult>(
        FileLineColLoc::get(module.getContext(), "", places.size(), 1),
        WalkResult::skip());
  });
  replaceLocations([&](Location loc) {
    originals.push_back(loc);
    return cast<LocationAttr>(numbering.replace(LocationAttr(loc)));
  });
}

/// Bytecode holds the resources too.
static std::optional<std::string> getKey(ModuleOp module,
                                         StringRef optionsDigest,
                                         ArrayRef<unsigned> given,
                                         std::vector<std::string> &places) {
  static const std::optional<std::string> build = getBuildIdentity();
  if (!build)
    return std::nullopt;
  Digest digest;
  digest.add(*build).add(optionsDigest);
  llvm::interleaveComma(given, digest);
  NumberedPlaces numbered(module);
  places = std::move(numbered.places);
  if (failed(writeBytecodeToFile(module, digest)))
    return std::nullopt;
  return digest.finish();
}

//===----------------------------------------------------------------------===//
// Entries
//===----------------------------------------------------------------------===//

namespace {
/// The digests of files of the tuning database, by name.
using TuningFiles = std::map<std::string, std::string>;

class Entry {
public:
  Entry(std::string folder, std::string key, std::vector<std::string> places)
      : folder(std::move(folder)), key(std::move(key)),
        // `pruneCache` touches only files with this prefix.
        path(this->folder + "/llvmcache-" + this->key),
        places(std::move(places)) {}

  /// Says whether it has filled in `program`. Fails on a damaged entry.
  llvm::Expected<bool> load(StagedProgram &program) const;
  void store(const StagedProgram &program, const TuningFiles &files) const;

  const std::string folder, key, path;
  const std::vector<std::string> places;

private:
  std::string getChecksum(StringRef body) const {
    return Digest().add(key).add(body).finish();
  }
};
} // namespace

llvm::Expected<bool> Entry::load(StagedProgram &program) const {
  // A folder that is closed to us is like one that is missing.
  if (!llvm::sys::fs::exists(path))
    return false;
  std::optional<std::string> bytes;
  if (llvm::Error error = readCacheFile(path, kMaxEntryBytes).moveInto(bytes))
    return error;
  if (!bytes)
    return false;

  // Other releases have other keys, so another header is damage too.
  StringRef rest = *bytes;
  bool hasHeader = rest.consume_front(kHeader);
  auto [checksum, body] = rest.split('\n');
  if (!hasHeader || checksum != getChecksum(body))
    return llvm::createStringError("it is damaged");

  auto [text, record] = body.split("\n\n");
  auto lines = llvm::to_vector(llvm::split(text, '\n'));
  for (StringRef line : llvm::drop_begin(lines))
    if (auto [name, digest] = line.split(' '); digest != digestTuningFile(name))
      return false;
  readRecord(record, places, program);
  return true;
}

void Entry::store(const StagedProgram &program,
                  const TuningFiles &files) const {
  // The other half leaves room for the text.
  if (program.rest.code.size() + program.preparation.code.size() >
      kMaxEntryBytes / 2)
    return;
  std::string body;
  llvm::raw_string_ostream os(body);
  os << program.rest.planReadsInputs << program.rest.shapesNeedRun << '\n';
  for (const auto &[name, digest] : files)
    os << name << ' ' << digest << '\n';
  writeRecord(program, places, os << '\n');
  // A read-only or full disk only makes the next compile slower.
  if (llvm::errorToBool(
          replaceFile(path, (kHeader + getChecksum(body) + "\n" + body).str())))
    return;
  // Looking at every entry can take longer than compiling a small program.
  llvm::pruneCache(folder, {.Interval = std::chrono::seconds(
                                body.size() < (1 << 20) ? 10 : 0),
                            .Expiration = std::chrono::days(30),
                            .MaxSizeBytes = 1 << 30,
                            .MaxSizeFiles = 2000});
}

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

namespace {
/// Notes the files of the tuning database that scheduling may read.
class TuningFileRecorder final : public PassInstrumentation {
public:
  TuningFileRecorder(const Machine &machine, TuningFiles &files)
      : machine(machine), files(files) {}

  void runBeforePass(Pass *pass, Operation *root) override {
    if (pass->getArgument() != "mdh-schedule")
      return;
    root->walk([&](mdh::HomOp op) {
      std::string path = getTunedMappingPath(op, machine).value_or("");
      StringRef name = llvm::sys::path::filename(path);
      files.try_emplace(name.str(), digestTuningFile(name));
    });
  }

private:
  const Machine &machine;
  TuningFiles &files;
};
} // namespace

/// A file may have been edited while the passes were reading it.
static bool areUnchanged(const CompileOptions &options, StringRef optionsDigest,
                         const TuningFiles &files) {
  std::optional<Machine> machine =
      expectedToOptional(resolveMachine(options.target, options.threads));
  return machine && digestOptions(options, *machine) == optionsDigest &&
         llvm::all_of(files, [](const auto &file) {
           return digestTuningFile(file.first) == file.second;
         });
}

LogicalResult
mdhc::generateOrReuseCode(ModuleOp module, const CompileOptions &options,
                          const Machine &machine, ArrayRef<unsigned> given,
                          StagedProgram &program, GenerateCode generate) {
  std::optional<std::string> folder = findCacheFolder("code");
  if (!folder || !options.cacheCode || options.configurePassManager ||
      llvm::sys::Process::GetEnv("MDHC_CACHE_CODE") == "0")
    return generate(options, program);
  std::string optionsDigest = digestOptions(options, machine);
  std::vector<std::string> places;
  std::optional<std::string> key = getKey(module, optionsDigest, given, places);
  if (!key)
    return generate(options, program);

  Entry entry(*folder, *key, std::move(places));
  bool isLoaded = false;
  if (llvm::Error error = entry.load(program).moveInto(isLoaded)) {
    emitWarning(UnknownLoc::get(module.getContext()))
        << "skipping the cached code in '" << entry.path
        << "': " << toString(std::move(error)) << "; compiling it again";
    std::ignore = llvm::sys::fs::remove(entry.path);
  }
  if (isLoaded)
    return success();

  TuningFiles files;
  CompileOptions recording = options;
  recording.configurePassManager = [&](PassManager &pm) {
    pm.addInstrumentation(std::make_unique<TuningFileRecorder>(machine, files));
    return success();
  };
  // A hit would be silent, so a compile that has something to say is not kept.
  std::atomic<bool> isSilent = true;
  ScopedDiagnosticHandler listener(module.getContext(), [&](Diagnostic &) {
    isSilent = false;
    return failure();
  });
  if (failed(generate(recording, program)))
    return failure();
  if (isSilent && areUnchanged(options, optionsDigest, files))
    entry.store(program, files);
  return success();
}
