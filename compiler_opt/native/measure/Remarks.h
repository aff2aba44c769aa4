//===- Remarks.h - What the measuring inliner tells -Rpass ------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_REMARKS_H
#define COMPILER_OPT_MEASURE_REMARKS_H

#include "Engine.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/InstIterator.h"

namespace compiler_opt::measure {

/// Some calls of one callee in one caller, and what inlining them does.
struct Trial {
  llvm::Function *Caller;
  Calls Inlined;
  int64_t BytesBefore, BytesAfter;
};

/// Remarks on the first of a trial's calls. Freed is the size of the callee, if
/// it goes away.
template <typename Remark>
void remarkOn(const Trial &Tried, llvm::StringRef Name, llvm::StringRef Verb,
              int64_t Freed = 0) {
  using llvm::ore::NV;
  llvm::OptimizationRemarkEmitter(Tried.Caller).emit([&] {
    llvm::SmallPtrSet<const llvm::Instruction *, 8> Inlined(
        Tried.Inlined.begin(), Tried.Inlined.end());
    auto &First = llvm::cast<llvm::CallBase>(*llvm::find_if(
        llvm::instructions(*Tried.Caller),
        [&](const llvm::Instruction &I) { return Inlined.contains(&I); }));
    Remark R("inline", Name, &First);
    R << "'" << NV("Callee", First.getCalledFunction()) << Verb
      << NV("Caller", Tried.Caller) << "' by compiler-opt's "
      << NV("Source", "measurement") << " (";
    if (Inlined.size() > 1)
      R << NV("Calls", Inlined.size()) << " calls; ";
    R << "the caller has " << NV("BytesWithCall", Tried.BytesBefore)
      << " bytes without inlining and " << NV("BytesInlined", Tried.BytesAfter)
      << " with it";
    if (Freed)
      R << "; the callee's " << NV("BytesFreed", Freed) << " bytes go away";
    R << ")";
    return R;
  });
}

/// Sums up the module of F for -Rpass-analysis.
inline void remarkOnTotals(const llvm::Function &F, int64_t Saved,
                           const Engine::Effort &Spent, int64_t Budget) {
  using llvm::ore::NV;
  llvm::OptimizationRemarkEmitter(&F).emit([&] {
    return llvm::OptimizationRemarkAnalysis("inline", "Measured", &F)
           << "compiler-opt expects to save " << NV("Saved", Saved)
           << " bytes by " << NV("Measurements", Spent.Measurements)
           << " measurements and " << NV("Reused", Spent.Reused)
           << " reused ones, with " << NV("Work", Spent.Work) << " of "
           << NV("Budget", Budget) << " units of work";
  });
}

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_REMARKS_H
