//===- Reporter.h - What mdhc tune prints -----------------------*- C++ -*-===//

#ifndef MDHC_LIB_DRIVER_TUNE_REPORTER_H
#define MDHC_LIB_DRIVER_TUNE_REPORTER_H

#include "Tasks.h"
#include "llvm/Support/raw_ostream.h"

namespace mdhc {

/// Shows progress on standard error, and writes the log.
class Reporter {
public:
  /// `startTime` is as getClockSeconds gives it.
  explicit Reporter(double startTime) : startTime(startTime) {}

  llvm::Error openLog(llvm::StringRef path);
  /// Fails if a line could not be written.
  llvm::Error closeLog();

  void noteTrial(const TuningTask &task, const Trial &trial,
                 double predictedSeconds);
  void noteFault(const TuningTask &task, llvm::StringRef mapping,
                 const Outcome &outcome);
  /// Makes room for other output on a terminal.
  void clearProgress();

  void printSummary(llvm::ArrayRef<TuningTask> tasks,
                    llvm::raw_ostream &os) const;
  void printJSON(llvm::ArrayRef<TuningTask> tasks, llvm::raw_ostream &os) const;

private:
  double getElapsedSeconds() const;

  double startTime;
  std::string logPath;
  std::optional<llvm::raw_fd_ostream> log;
  bool showsProgressLine = false;
  /// Of the task at hand.
  const TuningTask *currentTask = nullptr;
  int64_t numTrials = 0;
  std::optional<double> bestSeconds;
};

} // namespace mdhc

#endif // MDHC_LIB_DRIVER_TUNE_REPORTER_H
