//===- FuseOps.cpp - Choosing which ops to join ---------------------------===//
//
// Each sweep visits every op once, and there is a fixed number of sweeps.
//
//===----------------------------------------------------------------------===//

#include "FuseOps.h"

#include "Legality.h"
#include "Profit.h"
#include "Rewrites.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/CSE.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mdhc;
using namespace mdhc::fusion;
using mdh::HomOp;

namespace {
class Fuser {
public:
  Fuser(Operation *function, const Machine &machine)
      : graph(function), profit(machine, graph) {}

  /// Joins producers with their consumers.
  void joinNeighbours();
  /// Joins what is left, at the price of further outputs and split dimensions.
  void joinTheRest();
  void foldScales() { forward(&Fuser::foldScale); }
  void finish();

private:
  using Step = void (Fuser::*)(HomOp);
  void forward(Step step);
  void backward(Step step);
  Proposal propose(Draft draft, HomOp before);
  /// Whatever its size and shape.
  Proposal proposeAnyway(Draft draft, HomOp before);

  void simplify(HomOp op);
  void foldCopy(HomOp producer);
  void inlineIntoReaders(HomOp producer);
  Proposal proposeInlining(HomOp producer, HomOp reader);
  void absorbIntoProducer(HomOp consumer);
  void hoistInvariants(HomOp op);
  HomOp hoistOnePart(HomOp op);
  void foldScale(HomOp op);
  void joinWithSibling(HomOp op);
  void takeProducersShape(HomOp consumer);
  void takeReadersShape(HomOp producer);
  void evaluate(HomOp op);

  Graph graph;
  Profit profit;
  /// What is allowed once nothing better is left.
  bool mayRepeat = false, mayFragment = false, mayAddOutputs = false;
  /// The latest reductions that read each tensor.
  DenseMap<Value, SmallVector<HomOp, 4>> reductions;
};
} // namespace

void Fuser::forward(Step step) {
  for (HomOp op : graph.getOps())
    if (graph.canChange(op))
      (this->*step)(op);
}

void Fuser::backward(Step step) {
  SmallVector<HomOp> ops = graph.getOps();
  for (HomOp op : llvm::reverse(ops))
    if (graph.canChange(op))
      (this->*step)(op);
}

Proposal Fuser::proposeAnyway(Draft draft, HomOp before) {
  SmallVector<HomOp, 2> origins = draft.origins;
  Proposal proposal = graph.propose(std::move(draft), before);
  if (proposal && profit.fallsToHost(origins, proposal.getOp()))
    return {};
  return proposal;
}

Proposal Fuser::propose(Draft draft, HomOp before) {
  if (!isCompact(draft) || forcesCopy(draft, before) ||
      (!mayFragment && isFragmented(draft)))
    return {};
  return proposeAnyway(std::move(draft), before);
}

/// Drops unused results, and tensors that hold one value.
void Fuser::simplify(HomOp op) {
  if (op->use_empty())
    return graph.eraseIfUnused(op);
  std::optional<Draft> draft = graph.draft(op);
  if (!draft)
    return;
  bool changed = succeeded(foldSplats(graph, *draft));
  auto isUsed = [](const Write &write) { return !write.replaced.use_empty(); };
  if (!draft->scatter && !llvm::all_of(draft->writes, isUsed)) {
    draft->keepWrites(isUsed);
    changed = true;
  }
  if (!changed)
    return;
  if (Proposal proposal = proposeAnyway(std::move(*draft), op))
    proposal.accept();
}

Proposal Fuser::proposeInlining(HomOp producer, HomOp reader) {
  std::optional<Draft> draft = graph.draft(reader);
  if (!draft || failed(inlineProducer(graph, *draft, producer)))
    return {};
  Proposal proposal = propose(std::move(*draft), reader);
  if (!proposal || (profit.burdensContraction(reader, proposal.getOp()) &&
                    !profit.enablesInstruction(reader, proposal.getOp())))
    return {};
  return proposal;
}

/// A linear view costs nothing, even in a loop: a mapping can still stage it.
void Fuser::foldCopy(HomOp producer) {
  if (std::optional<Draft> draft = draftElements(graph, producer);
      !draft || !isCopy(*draft))
    return;
  Readers readers = graph.getReaders(producer.getResults());
  llvm::SaveAndRestore onlyIfItGoes(mayFragment,
                                    mayFragment && !readers.hasOtherUses);
  for (HomOp reader : readers.ops)
    if (Proposal proposal = proposeInlining(producer, reader))
      if (!profit.addsDivisions(reader, proposal.getOp()))
        proposal.accept();
}

void Fuser::inlineIntoReaders(HomOp producer) {
  Readers readers = graph.getReaders(producer.getResults());
  bool isRepeated = readers.hasOtherUses || readers.ops.size() > 1;
  // Each point of a reader computes every piece of a concatenation.
  if (readers.ops.empty() ||
      (!mayRepeat && (isRepeated || !producer.getDests().empty())))
    return;
  std::optional<Draft> elements = draftElements(graph, producer);
  if (!elements)
    return;
  SmallVector<HomOp, 2> before = elements->origins, after;
  elements.reset();
  if (isRepeated && !llvm::all_of(before, [&](HomOp part) {
        return profit.isCheapToRepeat(part);
      }))
    return;

  // Each pays by itself, or all do together, since the producer then goes.
  bool isStillNeeded = readers.hasOtherUses;
  SmallVector<Proposal, 0> proposals;
  for (HomOp reader : readers.ops) {
    Proposal proposal;
    if (reader->getBlock() == producer->getBlock())
      proposal = proposeInlining(producer, reader);
    if (!proposal) {
      isStillNeeded = true;
    } else if (profit.getGain(reader, proposal.getOp()) > 0 ||
               profit.enablesInstruction(reader, proposal.getOp())) {
      proposal.accept();
    } else {
      before.push_back(reader);
      after.push_back(proposal.getOp());
      proposals.push_back(std::move(proposal));
    }
  }
  if (!isStillNeeded && !after.empty() &&
      (profit.wastesMemory(producer) || profit.getGain(before, after) > 0))
    for (Proposal &proposal : proposals)
      proposal.accept();
}

void Fuser::absorbIntoProducer(HomOp consumer) {
  // A piece that is written in place can no longer be read where it is.
  if (!mayRepeat && !consumer.getDests().empty())
    return;
  llvm::SmallSetVector<HomOp, 4> found;
  for (Value input : consumer.getInputs())
    if (HomOp producer = graph.getProducer(input);
        producer && producer->getBlock() == consumer->getBlock())
      found.insert(producer);
  // Two reductions cannot be joined once one of them reads the other.
  if (!mayRepeat && llvm::count_if(found, [&](HomOp op) {
                      return profit.isReduction(op);
                    }) > 1)
    return;
  // The latest has the least to wait for.
  auto producers = found.takeVector();
  llvm::sort(producers, [](HomOp a, HomOp b) { return b->isBeforeInBlock(a); });

  auto isNeeded = [&](const Write &write) {
    Readers readers = graph.getReaders(write.replaced);
    readers.ops.remove(consumer);
    return readers.hasOtherUses || !readers.ops.empty();
  };
  for (HomOp producer : producers) {
    if (!mayAddOutputs &&
        !graph.getReaders(producer.getResults()).isOnly(consumer))
      continue;
    std::optional<Draft> guest = graph.draft(consumer);
    if (!guest || !guest->isPointwise())
      return;
    std::optional<Draft> draft = graph.draft(producer);
    // Inlining keeps the consumer's order of points, and splits less.
    if (!draft || (!mayAddOutputs && draft->isPointwise()) ||
        !graph.canSink(producer, consumer) ||
        failed(absorbConsumer(*draft, std::move(*guest), isNeeded)))
      continue;
    Proposal proposal = propose(std::move(*draft), consumer);
    if (proposal && profit.getGain({producer, consumer}, proposal.getOp()) > 0)
      return proposal.accept();
  }
}

/// Gives the op that replaces `op`, if a part pays.
HomOp Fuser::hoistOnePart(HomOp op) {
  for (Function Draft::*member : {&Draft::body, &Draft::finish}) {
    std::optional<Draft> draft = graph.draft(op);
    if (!draft)
      return {};
    SmallVector<BitSet> parts = findInvariantParts(*draft, (*draft).*member);
    for (BitSet part : parts) {
      draft = graph.draft(op);
      HomOp shared =
          fusion::hoistInvariants(graph, *draft, (*draft).*member, part, op);
      Proposal proposal = shared ? propose(std::move(*draft), op) : Proposal();
      HomOp rest = proposal ? proposal.getOp() : HomOp();
      // LLVM moves cheap work out of the innermost loops by itself.
      if (rest && profit.getGain(op, {shared, rest}) > 0 &&
          (graph.isConstant(shared.getResult(0)) ||
           !profit.isCheapToRepeat(shared))) {
        proposal.accept();
        return rest;
      }
      proposal = {};
      graph.eraseIfUnused(shared);
    }
  }
  return {};
}

void Fuser::hoistInvariants(HomOp op) {
  constexpr int kMaxParts = 4;
  for (int part = 0; op && part != kMaxParts; ++part)
    op = hoistOnePart(op);
}

void Fuser::foldScale(HomOp op) {
  std::optional<Draft> draft;
  // In a loop, the weights would be scaled in every iteration.
  if (op.hasFinish() && !graph.isConstant(op.getResult(0)) &&
      isa<FunctionOpInterface>(op->getParentOp()))
    draft = graph.draft(op);
  if (!draft || failed(fusion::foldScale(graph, *draft, op)))
    return;
  if (Proposal proposal = propose(std::move(*draft), op))
    proposal.accept();
}

void Fuser::joinWithSibling(HomOp op) {
  constexpr size_t kMaxCandidates = 4;
  if (!profit.isReduction(op) || !graph.draft(op))
    return;
  llvm::SmallSetVector<HomOp, 8> siblings;
  for (Value input : op.getInputs())
    siblings.insert_range(reductions.lookup(graph.shapes.skipReshapes(input)));
  for (HomOp sibling : siblings) {
    std::optional<Draft> draft = graph.draft(sibling);
    if (!draft || graph.getReaders(sibling.getResults()).ops.contains(op) ||
        !graph.canSink(sibling, op) ||
        failed(joinSiblings(*draft, *graph.draft(op))))
      continue;
    Proposal proposal = propose(std::move(*draft), op);
    if (!proposal || profit.getGain({sibling, op}, proposal.getOp()) <= 0)
      continue;
    op = proposal.getOp();
    proposal.accept();
    break;
  }
  for (Value input : op.getInputs()) {
    auto &latest = reductions[graph.shapes.skipReshapes(input)];
    if (latest.size() == kMaxCandidates)
      latest.pop_back();
    latest.insert(latest.begin(), op);
  }
}

/// Splits `draft` until `access` has `shape`, unless that costs anything.
static LogicalResult refine(Draft &draft, Access &access, const Shape &shape) {
  if (access.shape == shape)
    return success();
  if (shape.empty() || access.shape.empty() ||
      access.shape.back() != shape.back())
    return failure();
  Draft nothing(*draft.shapes, draft.loc);
  Access fixed{shape, {}, /*canReshape=*/false};
  return success(succeeded(draft.align(access, nothing, fixed)) &&
                 !isFragmented(draft) &&
                 llvm::all_of(access.indices, isLinear));
}

/// Ops can share a tile only if no reshape stands between them.
void Fuser::takeProducersShape(HomOp consumer) {
  llvm::SmallSetVector<Value, 4> sources;
  for (Value operand : consumer->getOperands())
    if (!operand.getDefiningOp<HomOp>() && graph.getProducer(operand))
      sources.insert(graph.shapes.skipReshapes(operand));
  for (Value source : sources) {
    std::optional<Draft> draft = graph.draft(consumer);
    if (!draft)
      return;
    Shape shape = squeeze(graph.shapes.getShape(source));
    bool isRefined = true;
    for (Function *function : draft->getFunctions())
      for (Read &read : function->reads)
        if (read.source == source)
          isRefined = isRefined && succeeded(refine(*draft, read, shape));
    if (Proposal proposal = isRefined
                                ? proposeAnyway(std::move(*draft), consumer)
                                : Proposal()) {
      consumer = proposal.getOp();
      proposal.accept();
    }
  }
}

void Fuser::takeReadersShape(HomOp producer) {
  Readers readers = graph.getReaders(producer.getResults());
  if (producer.getNumResults() != 1 || readers.ops.empty())
    return;
  SmallVector<Shape> wanted;
  for (HomOp reader : readers.ops)
    for (Value operand : reader->getOperands())
      if (graph.getProducer(operand) == producer)
        wanted.push_back(squeeze(graph.shapes.getShape(operand)));
  std::optional<Draft> draft = graph.draft(producer);
  if (!draft || !llvm::all_equal(wanted) ||
      draft->writes[0].shape == wanted[0] ||
      failed(refine(*draft, draft->writes[0], wanted[0])))
    return;
  if (Proposal proposal = proposeAnyway(std::move(*draft), producer))
    proposal.accept();
}

void Fuser::evaluate(HomOp op) {
  std::optional<Draft> draft;
  if (graph.isConstant(op.getResult(0)))
    draft = graph.draft(op);
  if (auto literals = draft ? fusion::evaluate(*draft) : std::nullopt)
    graph.replace(op, llvm::map_to_vector(*literals, [&](TypedAttr literal) {
                    return graph.addConstant(literal, op.getLoc());
                  }));
}

void Fuser::joinNeighbours() {
  forward(&Fuser::simplify);
  backward(&Fuser::foldCopy);
  mayRepeat = false;
  forward(&Fuser::absorbIntoProducer);
  backward(&Fuser::inlineIntoReaders);
  mayRepeat = true;
  backward(&Fuser::inlineIntoReaders);
  reductions.clear();
  forward(&Fuser::joinWithSibling);
  forward(&Fuser::absorbIntoProducer);
}

void Fuser::joinTheRest() {
  forward(&Fuser::hoistInvariants);
  joinNeighbours();
  mayFragment = true;
  forward(&Fuser::absorbIntoProducer);
  joinNeighbours();
  mayFragment = false;
  mayAddOutputs = true;
  forward(&Fuser::absorbIntoProducer);
}

void Fuser::finish() {
  forward(&Fuser::evaluate);
  backward(&Fuser::simplify);
  forward(&Fuser::takeProducersShape);
  backward(&Fuser::takeReadersShape);
  forward(&Fuser::takeProducersShape);
}

static void mergeEqualOps(Operation *function) {
  IRRewriter rewriter(function->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

void fusion::fuseOps(Operation *function, const Machine &machine,
                     bool strictMath) {
  mergeEqualOps(function);
  {
    Fuser fuser(function, machine);
    fuser.joinNeighbours();
    if (!strictMath)
      fuser.foldScales();
  }
  // Ops that read different copies of a tensor may now be equal.
  mergeEqualOps(function);
  {
    Fuser fuser(function, machine);
    fuser.joinTheRest();
    fuser.finish();
  }
  mergeEqualOps(function);
}
