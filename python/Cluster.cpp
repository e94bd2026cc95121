//===- Cluster.cpp - The compiled half of mdhc.cluster --------------------===//
//
// mdhc/_native.pyi declares what this adds to the module. Programs cross as
// bytecode.
//
//===----------------------------------------------------------------------===//

#include "Support.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mdhc/Driver/Portable.h"
#include "mdhc/Driver/RemoteSearch.h"
#include "mdhc/Machine/Catalog.h"
#include "mdhc/Search/Database.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

using namespace mdhc;
using namespace mdhc::python;

static nb::bytes toPython(const std::string &bytes) {
  return nb::bytes(bytes.data(), bytes.size());
}

static nb::dict describeMachine(const nb::bytes &target, int64_t threads) {
  Machine machine = valueOrRaise(resolveMachine(toBytes(target), threads));
  if (machine.accelerator || machine.backend == Machine::Backend::Reference)
    throw Error("the target '" + toBytes(target) +
                "' has no predicted time of its own; choose a processor or a "
                "device");
  const std::optional<DeviceTraits> &device = machine.device;
  nb::dict described;
  described["name"] = machine.name;
  described["text"] = toYAML(machine);
  described["key"] = getMachineKey(machine);
  described["backend"] = !device                                     ? "cpu"
                         : machine.backend == Machine::Backend::CUDA ? "cuda"
                                                                     : "opencl";
  described["cores"] = machine.getNumCores();
  described["memory_bytes"] = machine.memories.back().capacityBytes;
  described["uses_processors"] =
      !device || device->isEmulated || device->lockstepThreads == 1;
  described["has_doubles"] = !device || device->hasDoubles;
  return described;
}

/// Whether a device would have to compute in f64.
static bool hasDoubleArrays(mlir::Operation *root) {
  auto isDouble = [](mlir::Type type) {
    return getElementTypeOrSelf(type).isF64();
  };
  return root
      ->walk([&](mlir::Operation *op) {
        bool isInHom = llvm::isa<mdh::HomOp>(op) ||
                       op->getParentOfType<mdh::HomOp>() != nullptr;
        return isInHom && (llvm::any_of(op->getOperandTypes(), isDouble) ||
                           llvm::any_of(op->getResultTypes(), isDouble))
                   ? mlir::WalkResult::interrupt()
                   : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

/// Gives None if the program is StableHLO.
static nb::object makePortableProgram(const nb::bytes &source, bool isPath,
                                      const CompileOptions &options) {
  std::string code;
  Signature signature;
  bool usesDoubles = false;
  auto save = [&](Program &program) {
    auto made = makePortable(program.getModule(), options);
    if (failed(made))
      return false;
    signature = *made;
    usesDoubles = hasDoubleArrays(program.getModule());
    code = toBytecode(program.getModule());
    return true;
  };
  if (!withProgram(source, isPath, options, save))
    return nb::none();
  return nb::make_tuple(toPython(code), std::move(signature), usesDoubles);
}

static nb::bytes schedule(const nb::bytes &source, CompileOptions options) {
  options.packsConstants = false;
  std::string code;
  withProgram(source, /*isPath=*/false, {}, [&](Program &program) {
    if (failed(lowerToStage(program.getModule(), Stage::Mapped, options)))
      return false;
    code = toBytecode(program.getModule());
    return true;
  });
  return toPython(code);
}

namespace {
struct SavedPart {
  std::string code;
  std::vector<std::pair<unsigned, std::vector<std::pair<int64_t, int64_t>>>>
      slices;
  double points, inputBytes, resultBytes;
};

struct SavedSplit {
  unsigned op, dim;
  std::string name;
  bool combines;
  /// The rest comes last.
  std::vector<SavedPart> parts;
};
} // namespace

static SavedPart savePart(const sharding::Part &part, bool withCode) {
  SavedPart saved{withCode ? toBytecode(*part.function) : "",
                  {},
                  part.points,
                  part.inputBytes,
                  part.resultBytes};
  for (const sharding::Part::Slice &slice : part.slices) {
    saved.slices.push_back({slice.argument, {}});
    for (sharding::Range range : slice.box)
      saved.slices.back().second.emplace_back(range.begin, range.end);
  }
  return saved;
}

/// Gives the split at `place` with its code, or else all that are worth a look,
/// without.
static std::vector<SavedSplit>
split(const nb::bytes &source, const std::vector<Shape> &shapes,
      const std::vector<double> &shares,
      std::optional<std::pair<unsigned, unsigned>> place) {
  std::vector<SavedSplit> found;
  withProgram(source, /*isPath=*/false, {}, [&](Program &program) {
    auto function = fixShapes(program.getModule(), shapes);
    if (failed(function))
      return false;
    auto ops = llvm::to_vector(function->getOps<mdh::HomOp>());
    for (auto [op, dim] : sharding::findSplits(*function, shares.size())) {
      if (place && *place != std::pair(op, dim))
        continue;
      auto sharded =
          expectedToOptional(sharding::shard(*function, {op, dim}, shares));
      if (!sharded)
        continue;
      found.push_back(
          {op, dim, ops[op].getDim(dim).getName().str(), sharded->combines});
      sharded->parts.push_back(std::move(sharded->rest));
      for (const sharding::Part &part : sharded->parts)
        found.back().parts.push_back(savePart(part, place.has_value()));
    }
    return true;
  });
  return found;
}

namespace {
/// Keeps the program that its search refers to.
struct Search {
  Search(const nb::bytes &source, const CompileOptions &options,
         uint64_t seed) {
    std::string bytes = toBytes(source);
    nb::gil_scoped_release release;
    runOnDeepStack([&] {
      if (succeeded(program.loadBuffer(
              llvm::MemoryBuffer::getMemBufferCopy(bytes, "<string>"))))
        search = RemoteSearch::create(program.getModule(), options, seed);
      if (search)
        code = toBytecode(program.getModule());
    });
    if (!search)
      throw Error(diagnostics);
  }

  std::string diagnostics, code;
  llvm::raw_string_ostream stream{diagnostics};
  Program program{stream};
  std::unique_ptr<RemoteSearch> search;
};
} // namespace

static void bindSearch(nb::module_ &module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<RemoteSearch::Op>(module, "SearchedOp")
      .def_ro("number", &RemoteSearch::Op::number)
      .def_prop_ro(
          "place",
          [](const RemoteSearch::Op &op) { return toValidText(op.place); })
      .def_ro("incumbent", &RemoteSearch::Op::incumbent)
      .def_ro("seconds", &RemoteSearch::Op::seconds);
  nb::class_<RemoteSearch::Candidate>(module, "Candidate")
      .def_ro("mapping", &RemoteSearch::Candidate::mapping)
      .def_ro("technique", &RemoteSearch::Candidate::technique);
  nb::class_<Search>(module, "Search")
      .def(nb::init<const nb::bytes &, const CompileOptions &, uint64_t>())
      .def_prop_ro("code", [](Search &own) { return toPython(own.code); })
      .def_prop_ro("warnings",
                   [](Search &own) { return toValidText(own.diagnostics); })
      .def_prop_ro("ops", [](Search &own) { return own.search->getOps(); })
      .def(
          "propose",
          [](Search &own, size_t op, double progress) {
            return own.search->propose(op, progress);
          },
          Unlocked())
      .def(
          "observe",
          [](Search &own, size_t op, const std::string &mapping,
             std::optional<double> seconds) {
            own.search->observe(op, mapping, seconds);
          },
          nb::arg(), nb::arg(), nb::arg().none(), Unlocked())
      .def("store", [](Search &own, size_t op, const std::string &mapping,
                       double seconds, int64_t numTrials) {
        auto path =
            valueOrRaise(own.search->store(op, mapping, seconds, numTrials));
        return path ? std::optional(toPython(*path)) : std::nullopt;
      });
}

void python::bindCluster(nb::module_ &module) {
  nb::class_<Signature>(module, "Signature")
      .def_prop_ro("name",
                   [](const Signature &own) { return toValidText(own.name); })
      .def_prop_ro(
          "inputs", [](Signature &own) { return own.inputs; },
          nb::rv_policy::move)
      .def_prop_ro(
          "results", [](Signature &own) { return own.results; },
          nb::rv_policy::move);
  nb::class_<SavedPart>(module, "Part")
      .def_prop_ro("code",
                   [](const SavedPart &part) { return toPython(part.code); })
      .def_ro("slices", &SavedPart::slices)
      .def_ro("points", &SavedPart::points)
      .def_ro("input_bytes", &SavedPart::inputBytes)
      .def_ro("result_bytes", &SavedPart::resultBytes);
  nb::class_<SavedSplit>(module, "Split")
      .def_ro("op", &SavedSplit::op)
      .def_ro("dim", &SavedSplit::dim)
      .def_ro("name", &SavedSplit::name)
      .def_ro("combines", &SavedSplit::combines)
      .def_ro("parts", &SavedSplit::parts);
  bindSearch(module);
  module.def("describe_machine", &describeMachine);
  module.def("make_portable", &makePortableProgram);
  module.def("schedule", &schedule);
  module.def("split", &split, nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
}
