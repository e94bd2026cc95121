//===- Reporter.cpp - What mdhc tune prints -------------------------------===//

#include "Reporter.h"

#include "ProcessTestbed.h"
#include "mdhc/Driver/Files.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace mdhc;

static constexpr int kFormatVersion = 1;

/// Null for an empty text. Paths and messages need not be UTF-8.
static json::Value toJSONText(StringRef text) {
  if (text.empty())
    return nullptr;
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static auto formatTime(double seconds) {
  return format("%.4g ms", seconds * 1e3);
}

double Reporter::getElapsedSeconds() const {
  return getClockSeconds() - startTime;
}

//===----------------------------------------------------------------------===//
// While tuning
//===----------------------------------------------------------------------===//

Error Reporter::openLog(StringRef path) {
  logPath = path;
  std::error_code error;
  log.emplace(isStandardOutput(path) ? "-" : path, error);
  if (error)
    return createStringError("cannot write '" + path + "': " + error.message());
  return Error::success();
}

Error Reporter::closeLog() {
  if (!log || !log->has_error())
    return Error::success();
  std::string reason = log->error().message();
  log->clear_error();
  return createStringError("cannot write '" + logPath + "': " + reason);
}

void Reporter::clearProgress() {
  if (std::exchange(showsProgressLine, false))
    errs() << "\r\033[K";
}

void Reporter::noteTrial(const TuningTask &task, const Trial &trial,
                         double predictedSeconds) {
  if (std::exchange(currentTask, &task) != &task) {
    numTrials = 0;
    bestSeconds.reset();
  }
  ++numTrials;
  const Outcome &outcome = trial.outcome;
  if (trial.isBest)
    bestSeconds = outcome.seconds;

  if (log) {
    json::OStream json(*log);
    json.object([&] {
      json.attribute("version", kFormatVersion);
      json.attribute("op", task.index + 1);
      json.attribute("trial", numTrials);
      json.attribute("elapsed_seconds", getElapsedSeconds());
      json.attribute("technique", trial.technique);
      json.attribute("status", getName(outcome.status));
      json.attribute("predicted_seconds", predictedSeconds);
      json.attribute("measured_seconds",
                     outcome.isOk() ? json::Value(outcome.seconds) : nullptr);
      json.attribute("relative_time", trial.relativeTime);
      json.attribute("best", trial.isBest);
      json.attribute("mapping", printMapping(trial.mapping, task.ops[0]));
      json.attribute("error", toJSONText(outcome.message));
    });
    (*log << "\n").flush();
  }

  bool isTerminal = errs().is_displayed();
  if (!isTerminal && !trial.isBest)
    return;
  std::string line;
  raw_string_ostream os(line);
  os << format("[%5.1f s] ", getElapsedSeconds()) << "op " << task.index + 1
     << ", trial " << numTrials;
  if (bestSeconds)
    os << ": best " << formatTime(*bestSeconds);
  if (isTerminal)
    errs() << "\r" + line + "\033[K";
  else
    errs() << line + " (" + trial.technique.str() + ")\n";
  showsProgressLine = isTerminal;
}

void Reporter::noteFault(const TuningTask &task, StringRef mapping,
                         const Outcome &outcome) {
  clearProgress();
  errs() << "warning: a mapping of op " << task.index + 1
         << " failed: " << outcome.message << "\nnote: the mapping is "
         << mapping << "\n";
}

//===----------------------------------------------------------------------===//
// At the end
//===----------------------------------------------------------------------===//

static StringRef describe(StopReason reason) {
  switch (reason) {
  case StopReason::Time:
    return "the time was up";
  case StopReason::Trials:
    return "the last allowed";
  case StopReason::Patience:
    return "progress had stalled";
  case StopReason::Exhausted:
    return "no mapping was left to try";
  case StopReason::Interrupted:
    return "interrupted";
  }
  llvm_unreachable("unknown reason");
}

void Reporter::printSummary(ArrayRef<TuningTask> tasks, raw_ostream &os) const {
  for (const TuningTask &task : tasks) {
    const TuningResult &result = task.result;
    os << "op " << task.index + 1;
    if (std::string place = getPlace(task); !place.empty())
      os << " at " << place;
    if (task.ops.size() > 1)
      os << " and " << task.ops.size() - 1 << " like it";
    if (!result.seconds) {
      os << ": not tuned; "
         << (task.error.empty() ? describe(result.stopReason) : "it failed")
         << "\n";
      continue;
    }
    os << ": " << formatTime(*result.seconds);
    if (*result.seconds < *result.incumbentSeconds)
      os << format(", %.2f times as fast as before",
                   *result.incumbentSeconds / *result.seconds);
    else
      os << ", as before";
    os << " (" << result.numTrials << " trial(s), "
       << describe(result.stopReason) << ")\n  "
       << printMapping(result.mapping, task.ops[0]) << "\n";
    if (!task.storedIn.empty())
      os << "  stored in " << task.storedIn << "\n";
  }
}

void Reporter::printJSON(ArrayRef<TuningTask> tasks, raw_ostream &os) const {
  json::Array ops;
  for (const TuningTask &task : tasks) {
    const TuningResult &result = task.result;
    json::Object techniques;
    for (auto [technique, count] : result.trialsByTechnique)
      techniques[technique] = count;
    ops.push_back(json::Object{
        {"op", task.index + 1},
        {"location", toJSONText(getPlace(task))},
        {"count", task.ops.size()},
        {"mapping", printMapping(result.mapping, task.ops[0])},
        {"measured_seconds", result.seconds},
        {"incumbent_seconds", result.incumbentSeconds},
        {"trials", result.numTrials},
        {"trials_by_technique", std::move(techniques)},
        {"stopped", task.error.empty() ? getName(result.stopReason) : "error"},
        {"stored_in", toJSONText(task.storedIn)}});
  }
  os << formatv("{0:2}\n", json::Value(json::Object{
                               {"version", kFormatVersion},
                               {"elapsed_seconds", getElapsedSeconds()},
                               {"ops", std::move(ops)}}));
}
