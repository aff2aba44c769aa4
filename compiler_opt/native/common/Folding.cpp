//===- Folding.cpp - Code that only inlining removes ----------------------===//

#include "Folding.h"
#include "Queries.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace compiler_opt {

/// Constants are followed through so many calls, of functions up to this size.
static constexpr unsigned MaxFoldingDepth = 2;
static constexpr unsigned MaxSmallInstructions = 100;

using KnownValues = DenseMap<const Value *, Constant *>;

static Constant *constantOf(Value *V, const KnownValues &Known) {
  return isa<Constant>(V) ? cast<Constant>(V) : Known.lookup(V);
}

/// Returns the one successor that Block has, given Known, or null.
static BasicBlock *onlySuccessor(BasicBlock &Block, const KnownValues &Known) {
  auto *Value = dyn_cast_or_null<ConstantInt>(Known.lookup(conditionOf(Block)));
  if (!Value)
    return nullptr;
  if (auto *Switch = dyn_cast<SwitchInst>(Block.getTerminator()))
    return Switch->findCaseValue(Value)->getCaseSuccessor();
  return Block.getTerminator()->getSuccessor(Value->isZero());
}

namespace {
struct Outcome {
  /// Whether a use of a symbol that may be undefined is never reached.
  bool DropsUse = false;
  /// What the call returns, if that is known.
  Constant *Result = nullptr;
};
} // namespace

/// Runs through the callee with the constants that CB passes, as inlining
/// would.
static Outcome simulate(CallBase &CB, const KnownValues &Outer,
                        const TargetLibraryInfo &TLI, unsigned Depth) {
  Function &F = *CB.getCalledFunction();
  KnownValues Known;
  for (Argument &Formal : F.args())
    if (Constant *C = constantOf(CB.getArgOperand(Formal.getArgNo()), Outer))
      Known[&Formal] = C;
  if (isStandard(F) || (Known.empty() && F.size() > 1))
    return {};

  Outcome Out;
  SmallPtrSet<Constant *, 2> Results;
  SmallPtrSet<const BasicBlock *, 16> Live{&F.getEntryBlock()};
  for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&F)) {
    bool IsLive = Live.contains(Block);
    for (Instruction &I : *Block) {
      if (!IsLive) {
        for (const Value *Operand : I.operands())
          Out.DropsUse |= mayBeUndefined(*Operand->stripInBoundsOffsets(), TLI);
      } else if (const Function *Inner = definedCallee(I)) {
        if (!Depth || Known.empty() || !hasAtMost(*Inner, MaxSmallInstructions))
          continue;
        Outcome Within = simulate(cast<CallBase>(I), Known, TLI, Depth - 1);
        Out.DropsUse |= Within.DropsUse;
        Known[&I] = Within.Result;
      } else if (isa<ReturnInst>(I) && I.getNumOperands()) {
        Results.insert(constantOf(I.getOperand(0), Known));
      } else if (!I.isTerminator() && !isa<PHINode>(I) && !I.use_empty()) {
        SmallVector<Constant *> Operands;
        for (Value *Operand : I.operands())
          Operands.push_back(constantOf(Operand, Known));
        if (!is_contained(Operands, nullptr))
          Known[&I] = ConstantFoldInstOperands(&I, Operands, F.getDataLayout());
      }
    }
    if (BasicBlock *Only = IsLive ? onlySuccessor(*Block, Known) : nullptr)
      Live.insert(Only);
    else if (IsLive)
      Live.insert(succ_begin(Block), succ_end(Block));
  }
  Out.DropsUse &= F.isDiscardableIfUnused();
  Out.Result = Results.size() == 1 ? *Results.begin() : nullptr;
  return Out;
}

bool foldsCodeAway(CallBase &CB, const TargetLibraryInfo &TLI) {
  Outcome Out = simulate(CB, KnownValues(), TLI, MaxFoldingDepth);
  // A constant result may decide a branch of the caller.
  return Out.DropsUse ||
         (isa_and_nonnull<ConstantData>(Out.Result) && !CB.use_empty());
}

bool alwaysFoldsCodeAway(Function &F, const TargetLibraryInfo &TLI) {
  if (F.use_empty() || !hasAtMost(F, MaxSmallInstructions))
    return false;
  return all_of(F.users(), [&](User *U) {
    return definedCallee(*U) == &F &&
           simulate(*cast<CallBase>(U), KnownValues(), TLI, MaxFoldingDepth)
               .DropsUse;
  });
}

} // namespace compiler_opt
