//===- EarlySkips.cpp - Skipping IR passes for one function ---------------===//

#include "EarlySkips.h"
#include "Protection.h"
#include "Shape.h"
#include "common/Dependence.h"
#include "common/Queries.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace compiler_opt::passes {

static constexpr ChoiceSet Early = doing(Action::SkipIR);

/// Clang's answer for a call rests on what passes have made of the callee. And
/// a builtin's value, or an asm operand, on what they have made of the caller.
static ChoiceSet offeredEarly(Function &F, FunctionAnalysisManager &FAM) {
  auto MayBeInlined = [&](const User *U) {
    return definedCallee(*U) == &F && (cast<CallBase>(U)->getCaller() == &F ||
                                       mightClangInline(cast<CallBase>(*U)));
  };
  if (isProtected(F) || F.hasFnAttribute(FoldsAttribute) ||
      F.isPresplitCoroutine() || any_of(F.users(), MayBeInlined) ||
      !dependenceInBody(F).empty())
    return 0;
  DominatorTree Tree(F);
  auto Traits =
      traitsOf(F, LoopInfo(Tree), FAM.getResult<TargetLibraryAnalysis>(F));
  return Traits ? allowedWith(*Traits) & Early : 0;
}

bool EarlySkips::allows(StringRef Pass, llvm::Any Unit) {
  const Function *F = nullptr;
  if (const auto *Whole = any_cast<const Function *>(&Unit))
    F = *Whole;
  else if (const auto *Part = any_cast<const Loop *>(&Unit))
    F = (*Part)->getHeader()->getParent();
  ChoiceSet Skipping = where([&](const Choice &C) {
    return C.Does == Action::SkipIR && C.Subject == Pass;
  });
  if (!F || !Skipping)
    return true;
  auto [Entry, IsNew] = BySymbol.try_emplace(F->getName());
  Record &Known = Entry->second;
  if (IsNew) {
    Known = {bodyOf(*F), offeredEarly(const_cast<Function &>(*F), FAM)};
    Known.Skipped = Known.Offered & Wanted(*F, Known.Body);
  }
  return !(Known.Skipped & Skipping);
}

EarlySkips::Record EarlySkips::of(const Function &F) const {
  auto Found = BySymbol.find(F.getName());
  return Found == BySymbol.end() ? Record{bodyOf(F)} : Found->second;
}

static size_t countDoubtful(const Function &F, const TargetLibraryInfo &TLI) {
  SmallPtrSet<const Value *, 16> Used;
  for (const Instruction &I : instructions(F))
    for (const Value *Operand : I.operands())
      if (isa<Constant>(Operand))
        Used.insert(Operand->stripInBoundsOffsets());
  return count_if(Used, [&](auto *V) { return mayBeUndefined(*V, TLI); });
}

bool makeUpForSkips(Function &F, const TargetLibraryInfo &TLI,
                    LocalPasses &Runner) {
  size_t Doubtful = countDoubtful(F, TLI);
  if (!Doubtful)
    return false;
  FunctionPassManager Simplify = Runner.simplification();
  ValueToValueMapTy Copies;
  Function &Copy = *CloneFunction(&F, Copies);
  // Twice, as clang's own pipeline has had more than one go.
  auto Run = [&](Function &One) {
    Runner.run(Simplify, One);
    Runner.run(Simplify, One);
  };
  Run(Copy);
  bool Matters = countDoubtful(Copy, TLI) < Doubtful;
  Copy.eraseFromParent();
  if (Matters)
    Run(F);
  return Matters;
}

} // namespace compiler_opt::passes
