//===- RemoteSearch.cpp - A search whose mappings others measure ----------===//

#include "mdhc/Driver/RemoteSearch.h"

#include "ProcessTestbed.h"
#include "Tasks.h"
#include "mdhc/Dialect/Utils/Target.h"
#include "mdhc/Search/Database.h"
#include "mdhc/Search/Proposer.h"

#include <cmath>
#include <deque>

using namespace mlir;
using namespace mdhc;

namespace {
class ProgramSearch final : public RemoteSearch {
public:
  ProgramSearch(Machine machine, ArrayRef<TuningTask> tasks, uint64_t seed);

  std::vector<Op> getOps() const override { return ops; }
  std::optional<Candidate> propose(size_t op, double progress) override;
  void observe(size_t op, const std::string &mapping,
               std::optional<double> seconds) override;
  llvm::Expected<std::optional<std::string>> store(size_t op,
                                                   const std::string &mapping,
                                                   double seconds,
                                                   int64_t numTrials) override;

private:
  struct OpSearch {
    mdh::HomOp op;
    Problem problem;
    std::optional<TunedMapping> stored;
    /// Ranking takes a while, so it waits until the op's turn comes.
    std::optional<Proposer> proposer;
    /// By their text, each with its number.
    std::map<std::string, std::pair<unsigned, Proposal>> known;
  };

  OpSearch &start(size_t op);

  const Machine machine;
  const uint64_t seed;
  std::vector<Op> ops;
  std::deque<OpSearch> searches;
};
} // namespace

ProgramSearch::ProgramSearch(Machine machine, ArrayRef<TuningTask> tasks,
                             uint64_t seed)
    : machine(std::move(machine)), seed(seed) {
  for (const TuningTask &task : tasks) {
    mdh::HomOp op = task.ops.front();
    OpSearch &search = searches.emplace_back(
        op, Problem(op), lookUpTunedMapping(op, this->machine));
    const mapping::Mapping &incumbent =
        search.stored ? search.stored->mapping : task.result.mapping;
    for (mdh::HomOp like : task.ops)
      mapping::setPlan(like, mapping::toPlan(incumbent, like));
    ops.push_back({task.index + 1, getPlace(task), printMapping(incumbent, op),
                   task.cost});
    search.known[ops.back().incumbent] = {0, {incumbent}};
  }
}

ProgramSearch::OpSearch &ProgramSearch::start(size_t op) {
  OpSearch &search = searches.at(op);
  if (!search.proposer)
    search.proposer.emplace(search.problem, machine, seed, /*usesModel=*/true)
        .adopt(search.known.at(ops[op].incumbent).second);
  return search;
}

std::optional<RemoteSearch::Candidate> ProgramSearch::propose(size_t op,
                                                              double progress) {
  OpSearch &search = start(op);
  std::optional<Proposal> proposal = search.proposer->propose(progress);
  if (!proposal)
    return std::nullopt;
  Candidate candidate{printMapping(proposal->mapping, search.op),
                      search.proposer->getTechniqueName(*proposal).str()};
  search.known.try_emplace(candidate.mapping, search.known.size(), *proposal);
  return candidate;
}

void ProgramSearch::observe(size_t op, const std::string &mapping,
                            std::optional<double> seconds) {
  constexpr double kDeviation = 0.03;
  OpSearch &search = start(op);
  const auto &[id, proposal] = search.known.at(mapping);
  std::optional<Rating> rating;
  if (seconds)
    rating = {std::log(*seconds), kDeviation};
  search.proposer->observe(id, proposal, rating);
}

llvm::Expected<std::optional<std::string>>
ProgramSearch::store(size_t op, const std::string &mapping, double seconds,
                     int64_t numTrials) {
  OpSearch &search = searches.at(op);
  // An entry that has held its ground stays as it is.
  llvm::Expected<bool> isStored =
      search.stored && mapping == ops[op].incumbent
          ? true
          : storeTunedMapping(
                search.op, machine,
                {search.known.at(mapping).second.mapping, seconds, numTrials},
                search.stored);
  if (!isStored)
    return isStored.takeError();
  return *isStored ? getTunedMappingPath(search.op, machine) : std::nullopt;
}

std::unique_ptr<RemoteSearch>
RemoteSearch::create(ModuleOp module, const CompileOptions &options,
                     uint64_t seed) {
  FailureOr<Machine> machine =
      resolveTarget(*module.getContext(), options.target, options.threads);
  CompileOptions unpacked = options;
  unpacked.schedule = "model";
  unpacked.packsConstants = false;
  if (failed(machine) || failed(lowerToStage(module, Stage::Mapped, unpacked)))
    return nullptr;
  auto tasks = collectTasks(*module.getOps<func::FuncOp>().begin(), *machine,
                            /*mayGuess=*/false);
  if (failed(tasks))
    return nullptr;
  return std::make_unique<ProgramSearch>(*machine, *tasks, seed);
}
