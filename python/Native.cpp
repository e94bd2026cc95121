//===- Native.cpp - The compiled half of the Python package ---------------===//
//
// mdhc/_native.pyi declares this module, and mdhc/_function.py prepares the
// arrays that it is given.
//
//===----------------------------------------------------------------------===//

#include "Memory.h"
#include "Support.h"
#include "mdhc/Driver/Array.h"
#include "mdhc/Driver/Explanation.h"
#include "mdhc/Driver/StagedExecutable.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

using namespace mdhc;
using namespace mdhc::python;

/// NumPy has no bf16 to exchange, so its bits travel as an i16.
static nb::dlpack::dtype getExchangeType(ElementType type) {
  using Code = nb::dlpack::dtype_code;
  Code code = isFloat(type) && type != ElementType::BF16 ? Code::Float
              : type == ElementType::I1                  ? Code::Bool
                                                         : Code::Int;
  return {static_cast<uint8_t>(code),
          static_cast<uint8_t>(8 * getSizeInBytes(type)), /*lanes=*/1};
}

namespace {

using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Result = nb::ndarray<nb::numpy>;

class Function {
public:
  explicit Function(std::unique_ptr<Executable> compiled)
      : executable(std::move(compiled)),
        spares(std::make_shared<Spares>(getSignature().results.size())) {}

  const Signature &getSignature() const { return executable->getSignature(); }
  std::vector<Result> call(const std::vector<Input> &arrays);
  /// Gives None unless each argument is an `arrayType` that needs no preparing.
  nb::object callIfReady(const nb::tuple &arguments, nb::handle arrayType);
  void callRaw(const std::vector<uintptr_t> &inputs,
               const std::vector<int64_t> &extents,
               const std::vector<uintptr_t> &results) const;

private:
  /// For each result, the last array that Python has let go of. Fresh memory
  /// faults on every page, which can cost more than the program. The GIL guards
  /// these.
  using Spares = std::vector<std::optional<Array>>;

  Result allocateResult(size_t index, const Shape &shape);

  std::shared_ptr<Executable> executable;
  std::shared_ptr<Spares> spares;
};

struct Staged {
  std::shared_ptr<StagedExecutable> executable;
  /// Whether compiling it took much memory.
  bool wasLarge = false;
};

} // namespace

Result Function::allocateResult(size_t index, const Shape &shape) {
  struct Loan {
    Array array;
    std::weak_ptr<Spares> lender;
    size_t index;
  };
  ElementType element = getSignature().results[index].element;
  std::optional<Array> array = std::exchange((*spares)[index], std::nullopt);
  if (!array || array->getType().shape != shape)
    array = valueOrRaise(Array::allocate({element, shape}));

  void *data = array->getData();
  nb::capsule owner(new Loan{std::move(*array), spares, index},
                    [](void *pointer) noexcept {
                      std::unique_ptr<Loan> loan(static_cast<Loan *>(pointer));
                      if (std::shared_ptr<Spares> lender = loan->lender.lock())
                        (*lender)[loan->index] = std::move(loan->array);
                    });
  llvm::SmallVector<size_t> extents(shape.begin(), shape.end());
  return {data,  extents.size(), extents.data(),
          owner, nullptr,        getExchangeType(element)};
}

static InputArray describeArgument(const Signature &signature, size_t index,
                                   const Input &array) {
  ElementType element = signature.inputs[index].element;
  if (array.dtype() != getExchangeType(element))
    throw nb::value_error("wrong element type");
  llvm::ArrayRef<int64_t> shape(array.shape_ptr(), array.ndim());
  raiseIf(checkArgument(signature, index, {element, shape}, "the array given"));
  return {array.data(), shape};
}

std::vector<Result> Function::call(const std::vector<Input> &arrays) {
  const Signature &signature = getSignature();
  if (arrays.size() != signature.inputs.size())
    throw nb::value_error("wrong number of arrays");
  llvm::SmallVector<InputArray> inputs;
  for (auto [index, array] : llvm::enumerate(arrays))
    inputs.push_back(describeArgument(signature, index, array));

  std::vector<Result> results;
  llvm::SmallVector<void *> resultData;
  for (const Shape &shape : valueOrRaise(executable->getResultShapes(inputs))) {
    results.push_back(allocateResult(results.size(), shape));
    resultData.push_back(results.back().data());
  }
  {
    nb::gil_scoped_release release;
    raiseIf(executable->run(inputs, resultData));
  }
  return results;
}

nb::object Function::callIfReady(const nb::tuple &arguments,
                                 nb::handle arrayType) {
  const std::vector<ArrayType> &types = getSignature().inputs;
  if (arguments.size() != types.size())
    return nb::none();
  std::vector<Input> arrays(types.size());
  for (auto [index, array, type] : llvm::enumerate(arrays, types)) {
    nb::object argument = arguments[index];
    if (type.element == ElementType::BF16 || !argument.type().is(arrayType) ||
        !nb::try_cast(argument, array, /*convert=*/false) ||
        array.dtype() != getExchangeType(type.element) ||
        reinterpret_cast<uintptr_t>(array.data()) % array.itemsize() != 0)
      return nb::none();
  }
  return nb::cast(call(arrays));
}

template <typename Pointer>
static llvm::SmallVector<Pointer, 32>
toPointers(llvm::ArrayRef<uintptr_t> addresses) {
  return llvm::map_to_vector<32>(addresses, std::bit_cast<Pointer, uintptr_t>);
}

void Function::callRaw(const std::vector<uintptr_t> &inputs,
                       const std::vector<int64_t> &extents,
                       const std::vector<uintptr_t> &results) const {
  nb::gil_scoped_release release;
  raiseIf(executable->runRaw(toPointers<const void *>(inputs), extents,
                             toPointers<void *>(results)));
}

static Function bindConstants(Staged &staged,
                              const std::vector<Input> &arrays) {
  StagedExecutable &executable = *staged.executable;
  if (!executable.rest || arrays.size() != executable.positions.size())
    throw nb::value_error("bound twice, or to the wrong number of arrays");
  llvm::SmallVector<InputArray> constants;
  for (auto [position, array] : llvm::zip_equal(executable.positions, arrays))
    constants.push_back(
        describeArgument(executable.signature, position, array));
  nb::gil_scoped_release release;
  Function function(valueOrRaise(std::move(executable).bind(constants)));
  if (staged.wasLarge)
    releaseCompilerMemory();
  return function;
}

static CompileOptions makeOptions(const nb::bytes &target,
                                  const nb::bytes &schedule,
                                  std::string function, int64_t threads,
                                  std::vector<std::string> shapeHints,
                                  bool strictMath,
                                  std::vector<std::string> defines) {
  return {.target = toBytes(target),
          .threads = threads,
          .schedule = toBytes(schedule),
          .function = std::move(function),
          .shapeHints = std::move(shapeHints),
          .defines = std::move(defines),
          .strictMath = strictMath};
}

/// Returns the program and any warnings, or nothing if it is StableHLO.
static std::optional<std::pair<Staged, std::string>>
compile(const nb::bytes &source, bool isPath, const CompileOptions &options,
        std::vector<unsigned> constants) {
  std::optional<StagedExecutable> executable;
  size_t numOps = 0;
  std::optional<std::string> diagnostics =
      withProgram(source, isPath, options, [&](Program &program) {
        program.getModule()->walk([&](mlir::Operation *) { ++numOps; });
        executable =
            compileStaged(program.getModule(), options, std::move(constants));
        return executable.has_value();
      });
  if (!diagnostics)
    return std::nullopt;
  // Small programs come by the thousand, and the next would want it all again.
  constexpr size_t kMinLargeOps = 200;
  Staged staged{std::make_shared<StagedExecutable>(std::move(*executable)),
                numOps >= kMinLargeOps};
  if (staged.wasLarge)
    releaseCompilerMemory();
  return std::pair(std::move(staged), *diagnostics);
}

/// Returns JSON, or nothing if the program is StableHLO.
static std::optional<std::string> explain(const nb::bytes &source, bool isPath,
                                          const CompileOptions &options) {
  std::string name = isPath ? toBytes(source) : "<string>", json;
  auto print = [&](Program &program) {
    auto explanation = explainProgram(program.getModule(), options);
    if (failed(explanation))
      return false;
    explanation->file = name;
    explanation->warnings = program.getWarnings();
    llvm::raw_string_ostream stream(json);
    printAsJSON(*explanation, stream);
    return true;
  };
  return withProgram(source, isPath, options, print) ? std::optional(json)
                                                     : std::nullopt;
}

/// Views a DLPack array of bf16, which NumPy cannot import, as one of i16.
static nb::object viewBFloat16(nb::handle source) {
  using Foreign = nb::ndarray<nb::ro, nb::device::cpu>;
  Foreign array;
  if (!nb::try_cast(source, array, /*convert=*/false) ||
      array.dtype().code != uint8_t(nb::dlpack::dtype_code::Bfloat) ||
      array.itemsize() != 2)
    return nb::none();
  nb::capsule owner(new Foreign(array), [](void *pointer) noexcept {
    delete static_cast<Foreign *>(pointer);
  });
  llvm::SmallVector<size_t> extents(array.shape_ptr(),
                                    array.shape_ptr() + array.ndim());
  return nb::cast(nb::ndarray<nb::numpy, const int16_t>(
      array.data(), extents.size(), extents.data(), owner, array.stride_ptr()));
}

NB_MODULE(_native, module) {
  // PyTorch's registry of operators keeps functions until after exit.
  nb::set_leak_warnings(false);
  nb::exception<Error> error(module, "Error");
  error.attr("__module__") = "mdhc";
  error.attr("__doc__") = "A program, an option or an array was refused.";

  nb::class_<ArrayType>(module, "ArrayType")
      .def_prop_ro("dtype",
                   [](const ArrayType &type) {
                     return getNumPyName(type.element).str();
                   })
      .def_prop_ro("shape",
                   [](const ArrayType &type) {
                     std::vector<std::optional<int64_t>> shape;
                     for (int64_t extent : type.shape)
                       shape.push_back(extent < 0 ? std::nullopt
                                                  : std::optional(extent));
                     return shape;
                   })
      .def("__str__", [](const ArrayType &type) { return toString(type); });
  nb::class_<Function>(module, "Function")
      .def_prop_ro("name",
                   [](const Function &function) {
                     return toValidText(function.getSignature().name);
                   })
      .def_prop_ro("inputs",
                   [](const Function &function) {
                     return function.getSignature().inputs;
                   })
      .def_prop_ro("results",
                   [](const Function &function) {
                     return function.getSignature().results;
                   })
      .def("call", &Function::call)
      .def("call_if_ready", &Function::callIfReady)
      .def("call_raw", &Function::callRaw);
  nb::class_<Staged>(module, "Staged")
      .def_prop_ro("inputs",
                   [](const Staged &staged) {
                     return staged.executable->signature.inputs;
                   })
      .def("bind", &bindConstants);
  nb::class_<CompileOptions>(module, "Options").def(nb::new_(&makeOptions));
  module.def("compile", &compile);
  module.def("explain", &explain);
  module.def("view_bfloat16", &viewBFloat16);
  bindCluster(module);
}
