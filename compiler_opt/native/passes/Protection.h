//===- Protection.h - The functions that keep clang's passes ----*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_PROTECTION_H
#define COMPILER_OPT_PASSES_PROTECTION_H

#include "common/Queries.h"
#include "common/Safety.h"

namespace compiler_opt::passes {

/// Attributes, since they must follow a function through passes and LTO. With
/// the second, only the passes over its IR must be clang's.
constexpr char ProtectedAttribute[] = "compiler-opt-protected";
constexpr char FoldsAttribute[] = "compiler-opt-folds";

inline bool isProtected(const llvm::Function &F) {
  return F.hasFnAttribute(ProtectedAttribute);
}

/// Before inlining, marks what the rules protect. An excluded function's code
/// is protected in the callers too into which clang might inline it.
inline void markProtected(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
                          const Limits &Bounds, bool AtLink) {
  Safety Rules(M, FAM, Bounds, AtLink);
  llvm::SetVector<llvm::Function *> Holders;
  for (llvm::Function &F : M) {
    if (F.isDeclaration() || !Bounds.isAtLevel(F) || Rules.protects(F).empty())
      continue;
    F.addFnAttr(Rules.protectsCode(F) ? ProtectedAttribute : FoldsAttribute);
    if (Bounds.excludes(F) || Rules.protects(F) == ExcludedFileReason)
      Holders.insert(&F);
  }
  for (size_t I = 0; I < Holders.size(); ++I) {
    Holders[I]->addFnAttr(ProtectedAttribute);
    for (llvm::User *U : Holders[I]->users())
      if (auto *Call = llvm::dyn_cast<llvm::CallBase>(U);
          definedCallee(*U) == Holders[I] && mightClangInline(*Call) &&
          Bounds.isAtLevel(*Call->getCaller()))
        Holders.insert(Call->getCaller());
  }
}

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_PROTECTION_H
