//===- Applying.cpp - The choices that change a function's IR -------------===//

#include "Applying.h"
#include "common/Queries.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"

using namespace llvm;

namespace compiler_opt::passes {
namespace {

void dropMinSize(Function &F, ArrayRef<bool>) {
  F.removeFnAttr(Attribute::MinSize);
  F.addFnAttr(Attribute::OptimizeForSize);
}

void dropTailCalls(Function &F, ArrayRef<bool> Spare) {
  const bool *IsSpare = Spare.begin();
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I); Call && !I.isDebugOrPseudoInst())
      if (*IsSpare++)
        Call->setTailCallKind(CallInst::TCK_NoTail);
}

void forbidJumpTables(Function &F, ArrayRef<bool>) {
  F.addFnAttr("no-jump-tables", "true");
}

/// What the source says by __builtin_expect stays.
void setOdds(Function &F, uint32_t IfTrue, uint32_t IfFalse) {
  MDNode *Odds = MDBuilder(F.getContext()).createBranchWeights(IfTrue, IfFalse);
  for (BasicBlock &Block : F)
    if (Instruction *End = Block.getTerminator();
        End->getNumSuccessors() == 2 && conditionOf(Block) &&
        !End->hasMetadata(LLVMContext::MD_prof))
      End->setMetadata(LLVMContext::MD_prof, Odds);
}

void setEvenOdds(Function &F, ArrayRef<bool>) { setOdds(F, 1, 1); }
void favourTrue(Function &F, ArrayRef<bool>) { setOdds(F, 3, 1); }
void favourFalse(Function &F, ArrayRef<bool>) { setOdds(F, 1, 3); }

using Editor = void (*)(Function &, ArrayRef<bool>);
constexpr Editor Editors[] = {
#define SKIP_IR(...) nullptr,
#define SKIP_CODEGEN(...) nullptr,
#define OPTION(...) nullptr,
#define ALLOCATOR(...) nullptr,
#define ADD(...) nullptr,
#define EDIT(Name, Trusted, Stake, Editor, Needs) Editor,
#include "Choices.def"
};

} // namespace

void applyToIR(Function &F, ChoiceSet Set, ArrayRef<bool> Spare,
               LocalPasses &Runner) {
  for (unsigned I : members(Set & doing(Action::Edit)))
    Editors[I](F, Spare);
  for (unsigned I : members(Set & doing(Action::Add))) {
    FunctionPassManager Passes = Runner.parse(Choices[I].Subject);
    Runner.run(Passes, F);
  }
}

} // namespace compiler_opt::passes
