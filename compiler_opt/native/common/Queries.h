//===- Queries.h - Small questions about IR that rules share ----*- C++ -*-===//

#ifndef COMPILER_OPT_QUERIES_H
#define COMPILER_OPT_QUERIES_H

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"

namespace compiler_opt {

inline bool hasAtMost(const llvm::Function &F, unsigned Count) {
  return llvm::hasNItemsOrLess(llvm::instructions(F), Count);
}

inline llvm::Function *definedCallee(const llvm::Value &V) {
  const auto *CB = llvm::dyn_cast<llvm::CallBase>(&V);
  llvm::Function *Callee = CB ? CB->getCalledFunction() : nullptr;
  return Callee && !Callee->isDeclaration() ? Callee : nullptr;
}

/// Returns whether the code generator would complain of the call.
inline bool isDiagnosed(const llvm::CallBase &CB) {
  return CB.hasFnAttr("dontcall-error") || CB.hasFnAttr("dontcall-warn");
}

/// Returns whether G belongs to the C++ standard library or its runtime.
inline bool isStandard(const llvm::GlobalValue &G) {
  llvm::StringRef Name = G.getName();
  if (!Name.consume_front("_Z"))
    return Name.starts_with("__cxa_");
  Name = Name.ltrim("NKROTVI");
  return Name.starts_with("S") || Name.starts_with("9__gnu_cxx");
}

/// Returns whether a use of V might end as an undefined symbol: V itself, or
/// one in a function that only this use keeps alive.
inline bool mayBeUndefined(const llvm::Value &V,
                           const llvm::TargetLibraryInfo &TLI) {
  constexpr unsigned MaxBodies = 16, MaxInstructions = 200;
  llvm::SmallVector<const llvm::Value *> Pending{&V};
  llvm::SmallPtrSet<const llvm::Function *, MaxBodies> Read;
  while (!Pending.empty()) {
    const auto *G = llvm::dyn_cast<llvm::GlobalValue>(Pending.pop_back_val());
    const auto *F = llvm::dyn_cast_or_null<llvm::Function>(G);
    llvm::LibFunc Known;
    if (!G || isStandard(*G) ||
        (F && (F->isIntrinsic() || TLI.getLibFunc(*F, Known))))
      continue;
    if (F ? F->isDeclarationForLinker() : G->isDeclaration())
      return true;
    if (!F || !F->isDiscardableIfUnused() || !Read.insert(F).second)
      continue;
    if (Read.size() > MaxBodies || !hasAtMost(*F, MaxInstructions))
      return true;
    for (const llvm::Instruction &I : llvm::instructions(*F))
      for (const llvm::Value *Operand : I.operands())
        Pending.push_back(Operand->stripInBoundsOffsets());
  }
  return false;
}

/// Returns the value on which Block branches, or null.
inline const llvm::Value *conditionOf(const llvm::BasicBlock &Block) {
  const llvm::Instruction *End = Block.getTerminator();
  return End->getNumSuccessors() > 1 && !llvm::isa<llvm::CallBase>(End)
             ? End->getOperand(0)
             : nullptr;
}

} // namespace compiler_opt

#endif // COMPILER_OPT_QUERIES_H
