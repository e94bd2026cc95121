//===- Check.cpp - Comparing results with the reference -------------------===//

#include "mdhc/Driver/Check.h"

#include "Original.h"
#include "Sampling.h"
#include "mdhc/Dialect/MDH/IR/MDH.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mdhc;

/// Under a second of plain loops.
constexpr double kMaxReferencePoints = 2e8;

/// A stand-in for the extents that are known only while the program runs.
static int64_t getLargestDynamicExtent(func::FuncOp function,
                                       ArrayRef<Array> inputs) {
  int64_t largest = 1;
  for (auto [type, input] : llvm::zip(function.getArgumentTypes(), inputs))
    if (auto shaped = dyn_cast<ShapedType>(type))
      for (auto [axis, extent] : llvm::enumerate(input.getType().shape))
        if (!shaped.hasRank() || shaped.isDynamicDim(axis))
          largest = std::max(largest, extent);
  return largest;
}

/// The relative error that rounding may cause in `function`.
///
/// Two right answers can round to neighbours in the narrowest type that is
/// computed. Beyond that, the errors of reassociating n terms add up like a
/// random walk, in accumulators that are never narrower than f32. The constants
/// leave room for our math functions and for mild cancellation.
static double getTolerance(func::FuncOp function, int64_t dynamicExtent) {
  constexpr unsigned kF32Precision = 24, kF64Precision = 53;
  unsigned precision = kF64Precision;
  double numTerms = 0;
  function.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (auto real = dyn_cast<FloatType>(getElementTypeOrSelf(type)))
        if (isa<mdh::HomOp>(op) || op->hasTrait<OpTrait::Elementwise>())
          precision = std::min(precision, real.getFPMantissaWidth());
    if (auto hom = dyn_cast<mdh::HomOp>(op)) {
      double terms = 1;
      for (auto dim : hom.getDims().getAsRange<mdh::DimAttr>())
        if (dim.getKind() != mdh::DimKind::Concat)
          terms *= dim.isDynamic() ? dynamicExtent : dim.getExtent();
      numTerms += terms;
    }
  });
  auto epsilon = [](int bits) { return std::ldexp(2.0, -bits); };
  return 4 * epsilon(precision) +
         (64 + 8 * std::sqrt(numTerms)) *
             epsilon(std::max(precision, kF32Precision));
}

/// The median of the finite magnitudes other than zero. An element that cancels
/// to almost nothing still has the rounding errors of a typical one.
template <typename Positions>
static double getTypicalMagnitude(const Array &array, Positions &&positions) {
  std::vector<double> magnitudes;
  for (int64_t i : positions)
    if (double value = array.getAsDouble(i); std::isfinite(value) && value != 0)
      magnitudes.push_back(std::abs(value));
  if (magnitudes.empty())
    return 0;
  auto median = magnitudes.begin() + magnitudes.size() / 2;
  std::nth_element(magnitudes.begin(), median, magnitudes.end());
  return *median;
}

/// Infinite where a NaN or an infinity is not matched.
static double getRelativeError(double got, double expected, double typical) {
  if (got == expected || (std::isnan(got) && std::isnan(expected)))
    return 0;
  if (!std::isfinite(got) || !std::isfinite(expected))
    return INFINITY;
  return std::abs(got - expected) / (std::abs(expected) + typical);
}

/// Finds the element of the whole array at a position in its sample.
static int64_t locate(int64_t position, const Sample &sample,
                      MutableArrayRef<int64_t> index) {
  int64_t inWhole = 0, stride = 1;
  for (auto [axis, at] : llvm::zip(reverse(sample), reverse(index))) {
    at = axis.getFirst() + position % axis.getCount() * axis.stride;
    position /= axis.getCount();
    inWhole += at * stride;
    stride *= axis.extent;
  }
  return inWhole;
}

/// Says how closely the arrays agree, as an error if not closely enough.
static llvm::Expected<std::string> compareWithSample(const Array &got,
                                                     const Array &expected,
                                                     const Sample &sample,
                                                     double tolerance) {
  if (!llvm::equal(expected.getType().shape,
                   llvm::map_range(sample, std::mem_fn(&AxisSample::getCount))))
    return llvm::createStringError("it is a " + toString(got.getType()) +
                                   ", not a " + toString(expected.getType()));

  bool isExact = !isFloat(got.getType().element);
  double typical =
      isExact
          ? 0
          : getTypicalMagnitude(expected, llvm::seq(expected.getNumElements()));
  double largestError = 0;
  int64_t numWrong = 0;
  std::string firstWrong;
  SmallVector<int64_t> index(sample.size());
  for (int64_t i = 0; i < expected.getNumElements(); ++i) {
    int64_t at = locate(i, sample, index);
    double error = isExact ? 0
                           : getRelativeError(got.getAsDouble(at),
                                              expected.getAsDouble(i), typical);
    largestError = std::max(largestError, error);
    bool isWrong = isExact ? got.getAsInteger(at) != expected.getAsInteger(i)
                           : error > tolerance;
    if (isWrong && numWrong++ == 0)
      firstWrong = llvm::formatv(
          "[{0}] is {1}, not {2}", llvm::make_range(index.begin(), index.end()),
          got.formatElement(at), expected.formatElement(i));
  }

  std::string scope =
      expected.getNumElements() == got.getNumElements()
          ? llvm::formatv("{0} element(s)", got.getNumElements()).str()
          : llvm::formatv("a sample of {0} of {1} elements",
                          expected.getNumElements(), got.getNumElements());
  scope += isExact ? ", compared exactly"
                   : llvm::formatv(", largest relative error {0:e1}, tolerance "
                                   "{1:e1}",
                                   largestError, tolerance)
                         .str();
  if (numWrong == 0)
    return scope;
  return llvm::createStringError(Twine(numWrong) + " wrong in " + scope +
                                 "; element " + firstWrong);
}

namespace {
struct Reference {
  Location loc;
  double tolerance;
  /// What `call` gives of each result.
  SmallVector<Sample> samples;
  std::unique_ptr<Executable> executable;
  Invocation call;
};
} // namespace

static FailureOr<Reference> runReference(ModuleOp module,
                                         const CompileOptions &options,
                                         ArrayRef<Array> inputs,
                                         ArrayRef<Shape> resultShapes,
                                         double maxPoints) {
  CompileOptions reference{.target = "reference",
                           .function = options.function,
                           .cacheCode = options.cacheCode};
  if (failed(lowerToStage(module, Stage::MDH, reference)))
    return failure();
  func::FuncOp function = *llvm::find_if(module.getOps<func::FuncOp>(),
                                         std::mem_fn(&func::FuncOp::isPublic));
  int64_t dynamicExtent = getLargestDynamicExtent(function, inputs);
  double tolerance = getTolerance(function, dynamicExtent);
  SmallVector<Sample> samples =
      sampleResults(function, resultShapes, dynamicExtent, maxPoints);

  Location loc = function.getLoc();
  std::unique_ptr<Executable> executable = compileExecutable(module, reference);
  if (!executable)
    return failure();
  llvm::Expected<Invocation> call = Invocation::prepare(*executable, inputs);
  if (llvm::Error error = call ? call->run() : call.takeError())
    return emitError(loc) << "the reference failed: "
                          << toString(std::move(error));
  return Reference{loc, tolerance, std::move(samples), std::move(executable),
                   std::move(*call)};
}

LogicalResult mdhc::checkAgainstReference(ModuleOp module,
                                          const CompileOptions &options,
                                          ArrayRef<Array> inputs,
                                          ArrayRef<Array> results,
                                          raw_ostream &os) {
  auto shapes = llvm::map_to_vector(
      results, [](const Array &result) { return result.getType().shape; });
  FailureOr<Reference> reference =
      runReference(module, options, inputs, shapes, kMaxReferencePoints);
  if (failed(reference))
    return failure();

  bool allAgree = true;
  for (auto [index, got, expected, sample] : llvm::enumerate(
           results, reference->call.getResults(), reference->samples)) {
    llvm::Expected<std::string> verdict =
        compareWithSample(got, expected, sample, reference->tolerance);
    if (verdict) {
      os << "result " << index << " matches the reference: " << *verdict
         << "\n";
      continue;
    }
    emitError(reference->loc)
        << "result " << index
        << " differs from the reference: " << toString(verdict.takeError());
    allAgree = false;
  }
  return success(allAgree);
}

/// How far the original's floats move when its inputs do so by a rounding
/// error.
static llvm::Expected<double> findSensitivity(const Original &original,
                                              ArrayRef<Array> inputs,
                                              ArrayRef<Array> expected,
                                              size_t result) {
  constexpr uint64_t kNumDraws = 3;
  const Array &array = expected[result];
  double typical =
      getTypicalMagnitude(array, llvm::seq(array.getNumElements()));
  double largest = 0;
  for (uint64_t seed : llvm::seq(kNumDraws)) {
    auto moved = original.run(inputs, expected, seed);
    if (!moved)
      return moved.takeError();
    for (int64_t i : llvm::seq(array.getNumElements()))
      largest =
          std::max(largest, getRelativeError((*moved)[result].getAsDouble(i),
                                             array.getAsDouble(i), typical));
  }
  return largest;
}

LogicalResult mdhc::checkAgainstOriginal(ModuleOp module,
                                         const c::Origin &origin,
                                         ArrayRef<Array> inputs,
                                         ArrayRef<Array> results,
                                         raw_ostream &os) {
  constexpr double kRoundingsPerInput = 16, kMaxUsefulTolerance = 0.01;
  func::FuncOp function = *module.getOps<func::FuncOp>().begin();
  auto fail = [&](llvm::Error error) {
    return emitError(function.getLoc(), toString(std::move(error)));
  };
  llvm::Expected<Original> original = Original::build(origin);
  if (!original)
    return fail(original.takeError());
  auto expected = original->run(inputs, results, std::nullopt);
  if (!expected)
    return fail(expected.takeError());

  int64_t longest = 1;
  for (const Array &input : inputs)
    for (int64_t extent : input.getType().shape)
      longest = std::max(longest, extent);
  double roundingTolerance = getTolerance(function, longest);
  bool allAgree = true;
  for (auto [index, got, wanted] : llvm::enumerate(results, *expected)) {
    auto whole = llvm::map_to_vector(
        got.getType().shape, [](int64_t extent) { return AxisSample{extent}; });
    double tolerance = roundingTolerance;
    llvm::Expected<std::string> verdict =
        compareWithSample(got, wanted, whole, tolerance);
    // Solvers and long time loops magnify rounding errors, the original's too.
    if (!verdict && isFloat(got.getType().element)) {
      llvm::consumeError(verdict.takeError());
      llvm::Expected<double> sensitivity =
          findSensitivity(*original, inputs, *expected, index);
      if (!sensitivity)
        return fail(sensitivity.takeError());
      tolerance += kRoundingsPerInput * *sensitivity;
      verdict = compareWithSample(got, wanted, whole, tolerance);
    }
    if (!verdict) {
      emitError(function.getLoc())
          << "result " << index
          << " differs from the original: " << toString(verdict.takeError());
      allAgree = false;
    } else if (tolerance > kMaxUsefulTolerance) {
      emitWarning(function.getLoc())
          << "result " << index
          << " cannot be checked: on these inputs, a rounding error "
          << "changes the original's own; give better conditioned ones with "
             "--input";
    } else {
      int64_t numNaNs =
          llvm::count_if(llvm::seq(got.getNumElements()), [&](int64_t i) {
            return std::isnan(got.getAsDouble(i));
          });
      os << "result " << index << " matches the original: " << *verdict
         << (numNaNs ? ", " + std::to_string(numNaNs) + " NaN in both" : "")
         << "\n";
    }
  }
  return success(allAgree);
}

/// All of `[0, count)` if that is few, or else both ends and a scattering that
/// no tile size is in step with.
static std::vector<int64_t> chooseSpots(int64_t count) {
  constexpr int64_t kMaxSpots = 1 << 14, kSpotsAtEnd = 256;
  std::vector<int64_t> positions;
  std::mt19937_64 draw(0);
  for (int64_t i = 0; i < std::min(count, kMaxSpots); ++i) {
    if (count <= kMaxSpots || i < kSpotsAtEnd)
      positions.push_back(i);
    else if (i < 2 * kSpotsAtEnd)
      positions.push_back(count - 2 * kSpotsAtEnd + i);
    else
      positions.push_back(draw() % count);
  }
  llvm::sort(positions);
  return positions;
}

FailureOr<SpotCheck> SpotCheck::prepare(ModuleOp module, ArrayRef<Array> inputs,
                                        ArrayRef<Shape> resultShapes) {
  FailureOr<Reference> reference =
      runReference(module, {.cacheCode = false}, inputs, resultShapes,
                   kMaxReferencePoints / 20);
  if (failed(reference))
    return failure();

  SpotCheck check{.tolerance = reference->tolerance};
  for (auto [result, expected, sample] :
       llvm::enumerate(reference->call.getResults(), reference->samples)) {
    std::vector<int64_t> positions = chooseSpots(expected.getNumElements());
    double typical = getTypicalMagnitude(expected, positions);
    SmallVector<int64_t> index(sample.size());
    for (int64_t i : positions)
      check.spots.push_back({static_cast<int64_t>(result),
                             locate(i, sample, index), expected.getAsDouble(i),
                             expected.getAsInteger(i), typical});
  }
  return check;
}

llvm::Error SpotCheck::verify(ArrayRef<Array> results) const {
  for (const Spot &spot : spots) {
    const Array &got = results[spot.result];
    if (isFloat(got.getType().element)
            ? getRelativeError(got.getAsDouble(spot.position), spot.real,
                               spot.typical) <= tolerance
            : got.getAsInteger(spot.position) == spot.integer)
      continue;
    return llvm::createStringError(llvm::formatv(
        "element {0} of result {1} is {2}, but the reference gives {3}",
        spot.position, spot.result, got.formatElement(spot.position),
        llvm::format("%.15g", spot.real)));
  }
  return llvm::Error::success();
}
