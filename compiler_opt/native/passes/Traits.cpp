//===- Traits.cpp - What a choice may ask of a function -------------------===//

#include "Traits.h"
#include "common/Queries.h"
#include "common/Safety.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace compiler_opt::passes {

/// Without its tail call, a function's frame stays under that of the callee.
static constexpr uint64_t MaxLocalsUnderCallee = 16;
static constexpr unsigned MaxBranchesToReturn = 3, MaxChainLength = 3;
static constexpr unsigned MaxFewBlocks = 1000;

/// Returns how many branches lead from a call to the return, if nothing else is
/// done on the way.
static std::optional<unsigned> branchesToReturn(const Instruction &Call) {
  if (!isa<CallInst>(Call) || isa<IntrinsicInst>(Call))
    return std::nullopt;
  unsigned Count = 0;
  for (const Instruction *I = Call.getNextNode();;) {
    if (isa<ReturnInst>(I))
      return Count;
    if (!I->isTerminator()) {
      if (!isa<PHINode, CastInst, ExtractValueInst, InsertValueInst>(I) &&
          !I->isLifetimeStartOrEnd() && !I->isDebugOrPseudoInst())
        return std::nullopt;
      I = I->getNextNode();
    } else if (I->getNumSuccessors() == 1 && ++Count <= MaxBranchesToReturn) {
      I = &I->getSuccessor(0)->front();
    } else {
      return std::nullopt;
    }
  }
}

/// Returns whether every chain of last calls that starts with Call is short.
static bool endsSoon(const CallBase &Call, const TargetLibraryInfo &TLI,
                     unsigned Length = MaxChainLength) {
  const Function *Callee = Call.getCalledFunction();
  if (LibFunc Known; Callee && Callee->isDeclaration())
    return TLI.getLibFunc(*Callee, Known);
  if (!Callee || Callee->isInterposable() || !Length)
    return false;
  return Callee->doesNotRecurse() ||
         (hasAtMost(*Callee, 500) &&
          all_of(instructions(Callee), [&](const Instruction &I) {
            return !branchesToReturn(I) ||
                   endsSoon(cast<CallBase>(I), TLI, Length - 1);
          }));
}

/// Returns whether no chain of last calls can enter F twice.
static bool isOffEveryChain(const Function &F) {
  return F.doesNotRecurse() ||
         (F.hasLocalLinkage() && all_of(F.users(), [&](const User *U) {
            return definedCallee(*U) == &F &&
                   !branchesToReturn(*cast<Instruction>(U));
          }));
}

SmallVector<bool> spareTailCalls(const Function &F,
                                 const TargetLibraryInfo &TLI) {
  bool IsSmall = bytesOfLocals(F) <= MaxLocalsUnderCallee;
  bool IsOff = isOffEveryChain(F);
  SmallVector<bool> Spare;
  for (const Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I); Call && !I.isDebugOrPseudoInst())
      Spare.push_back(IsSmall &&
                      Call->getTailCallKind() == CallInst::TCK_Tail &&
                      branchesToReturn(I) && (IsOff || endsSoon(*Call, TLI)));
  return Spare;
}

static bool isInstrumented(const Function &F) {
  return any_of(F.getAttributes().getFnAttrs(), [](Attribute One) {
    if (One.isStringAttribute())
      return false;
    StringRef Name = Attribute::getNameFromAttrKind(One.getKindAsEnum());
    return Name.starts_with("sanitize_") ||
           Name == "speculative_load_hardening";
  });
}

/// Returns whether Call works only in code that is just as clang makes it.
static bool isFragile(const CallBase &Call) {
  // A label must not be copied.
  if (const auto *Asm = dyn_cast<InlineAsm>(Call.getCalledOperand()))
    return isa<CallBrInst>(Call) ||
           StringRef(Asm->getAsmString()).contains(':');
  // After a longjmp, a variable holds what the allocator happened to leave.
  return Call.hasFnAttr(Attribute::ReturnsTwice) || Call.isMustTailCall() ||
         isDiagnosed(Call) || readsOwnFrame(Call);
}

static bool multipliesInHardware(const Function &F) {
  StringRef Features = F.getFnAttribute("target-features").getValueAsString();
  return !Triple(F.getParent()->getTargetTriple()).isRISCV() ||
         Features.contains("+m,") || Features.contains("+zmmul");
}

std::optional<unsigned> traitsOf(const Function &F, const LoopInfo &LI,
                                 const TargetLibraryInfo &TLI) {
  if (!F.hasOptSize() || F.hasOptNone() || !F.hasName() || isInstrumented(F) ||
      isNearFrameWarning(F))
    return std::nullopt;
  unsigned Found = NoAssembly | EndsPlainly | EndsInReturns;
  auto Set = [&](unsigned Some, bool Holds) {
    Found = Holds ? Found | Some : Found & ~Some;
  };
  Set(Branches, F.size() > 1);
  Set(FewBlocks, F.size() <= MaxFewBlocks);
  Set(Loops, !LI.empty());
  Triple Target(F.getParent()->getTargetTriple());
  Set(MinSize, F.hasMinSize() && (Target.isX86() || Target.isWasm()));
  Set(Registers, !Target.isWasm());
  Set(NoProfile, !F.hasFnAttribute(Attribute::Cold) && !F.getEntryCount());
  Set(PlainArithmetic, multipliesInHardware(F));
  Set(SpareTailCalls, is_contained(spareTailCalls(F, TLI), true));

  bool IsOff = isOffEveryChain(F);
  unsigned Word = F.getDataLayout().getLargestLegalIntTypeSizeInBits();
  for (const Instruction &I : instructions(F)) {
    if (isa<SwitchInst>(I))
      Set(Switches, true);
    if ((I.isIntDivRem() || I.getOpcode() == Instruction::Mul) &&
        I.getType()->getScalarSizeInBits() > Word)
      Set(PlainArithmetic, false);
    const auto *Call = dyn_cast<CallBase>(&I);
    if (!Call)
      continue;
    if (isFragile(*Call))
      return std::nullopt;
    if (Call->isInlineAsm())
      Set(NoAssembly, false);
    else if (auto Count = branchesToReturn(I);
             Count && !IsOff && !endsSoon(*Call, TLI))
      Set(*Count ? EndsPlainly | EndsInReturns : EndsPlainly, false);
  }
  return Found;
}

} // namespace compiler_opt::passes
