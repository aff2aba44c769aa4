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

/// Returns whether G belongs to the C++ standard library or its runtime.
inline bool isStandard(const llvm::GlobalValue &G) {
  llvm::StringRef Name = G.getName();
  if (!Name.consume_front("_Z"))
    return Name.starts_with("__cxa_");
  Name = Name.ltrim("NKROTVI");
  return Name.starts_with("S") || Name.starts_with("9__gnu_cxx");
}

/// Returns whether a use of V might end as an undefined symbol.
inline bool mayBeUndefined(const llvm::Value &V,
                           const llvm::TargetLibraryInfo &TLI) {
  const auto *G = llvm::dyn_cast<llvm::GlobalValue>(&V);
  if (!G || isStandard(*G))
    return false;
  const auto *F = llvm::dyn_cast<llvm::Function>(G);
  if (!F)
    return G->isDeclaration();
  llvm::LibFunc Known;
  return !F->isIntrinsic() && !TLI.getLibFunc(*F, Known) &&
         (F->isDeclaration() || F->isDiscardableIfUnused());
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
