//===- Search.h - Inlining what measures smaller ----------------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_SEARCH_H
#define COMPILER_OPT_MEASURE_SEARCH_H

#include "Candidates.h"
#include "Remarks.h"
#include "llvm/ADT/SetVector.h"

namespace compiler_opt::measure {

/// Tries one callee at a time, best first, and keeps what is smaller. It goes
/// round until nothing is gained, or the work that the module is due is done.
class Search {
public:
  Search(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
         const llvm::TargetMachine &Machine, const Limits &Bounds, bool AtLink,
         Link TheLink, const Chances &Odds);

  /// Returns whether the module has changed.
  bool run();

private:
  bool isSpent() const { return TheEngine.effort().Work >= Budget; }
  void runRound();
  void attempt(const Candidate &Next);
  std::optional<Trial> measure(llvm::Function &Caller, Calls Inlined);
  double growthOf(const Trial &Tried) const;
  void keep(const Trial &Tried);
  void revisitCalleesOf(llvm::Function &F);
  bool dropIfUnused(llvm::Function &F);

  llvm::Module &M;
  llvm::FunctionAnalysisManager &FAM;
  const std::optional<int64_t> MaxFrameGrowth;
  Safety Rules;
  const Link TheLink;
  Engine TheEngine;
  Candidates Finder;

  int64_t Budget = 0;
  double Saved = 0;
  bool HasChanged = false;
  /// The callees to look at in the next round.
  llvm::SetVector<llvm::Function *> Pending;
  /// These have lost their bodies, and are erased at the end.
  llvm::SmallVector<llvm::Function *> Dropped;
  /// The frame that each caller had before this pass.
  llvm::DenseMap<const llvm::Function *, int64_t> FirstFrames;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_SEARCH_H
