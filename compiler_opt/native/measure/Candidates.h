//===- Candidates.h - Which calls are worth a measurement -------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_CANDIDATES_H
#define COMPILER_OPT_MEASURE_CANDIDATES_H

#include "Engine.h"
#include "Link.h"
#include "common/Safety.h"

namespace compiler_opt::measure {

/// The calls of one callee in one caller that may be inlined.
struct CallGroup {
  llvm::Function *Caller = nullptr;
  llvm::SmallVector<llvm::CallBase *, 2> All;
  /// Those that might shrink the caller, even if the callee stays.
  llvm::SmallVector<llvm::CallBase *, 2> Promising;
};

struct Candidate {
  llvm::Function *Callee;
  /// The one that is quickest to measure comes first.
  std::vector<CallGroup> Groups;
  /// Whether it is worth trying to get rid of the callee.
  bool MayVanish = false;
  /// The hoped-for saving, for each unit of work that it takes to find out.
  double Rank = 0;
};

/// Picks and ranks the calls that the rules allow, by LLVM's cost estimate.
/// How likely the policy was to inline the calls that the first pass kept.
class Chances {
public:
  void add(const llvm::Function &Callee, double Chance) {
    auto &[Sum, Count] = ByCallee[Callee.getName()];
    Sum += Chance;
    ++Count;
  }

  /// Returns the mean for Callee's calls; even, if the network judged none.
  double of(const llvm::Function &Callee) const {
    auto [Sum, Count] = ByCallee.lookup(Callee.getName());
    return Count ? Sum / Count : 0.5;
  }

private:
  llvm::StringMap<std::pair<double, unsigned>> ByCallee;
};

class Candidates {
public:
  Candidates(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
             const Safety &Rules, const Link &TheLink, const Chances &Odds,
             Engine &TheEngine);

  /// Returns whether calls may be inlined into F, and calls of F.
  bool isOpen(const llvm::Function &F) const { return Places.contains(&F); }

  /// Returns what to try about the present calls of Callee, if anything.
  std::optional<Candidate> find(llvm::Function &Callee);

private:
  std::optional<int64_t> costOf(llvm::CallBase &Call);

  llvm::FunctionAnalysisManager &FAM;
  const Safety &Rules;
  const Link &TheLink;
  const Chances &Odds;
  Engine &TheEngine;
  /// The open functions, numbered in the module's order. The order of a
  /// function's uses would differ with -g.
  llvm::DenseMap<const llvm::Function *, unsigned> Places;
};

/// Returns LLVM's estimate Cost without its bonus for a function's last call.
int64_t withoutBonus(int64_t Cost, const llvm::Function &Callee);

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_CANDIDATES_H
