//===- Dependence.h - Inlining that a program may depend on -----*- C++ -*-===//
//
// Low-level code compiles, links or runs only because clang inlines certain
// helpers and leaves others alone. This finds them.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_DEPENDENCE_H
#define COMPILER_OPT_DEPENDENCE_H

#include "llvm/ADT/StringMap.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace compiler_opt {

/// The functions in which, and to which, every call is left to clang.
///
/// Clang decides by the callee's cost, and that depends on what was inlined
/// into the callee before. So the helpers of a kept function are kept too.
class KeptFunctions {
public:
  /// Adds F, and all that clang might inline into it. Reason must outlive this.
  void add(const llvm::Function &F, llvm::StringRef Reason);
  /// Adds the functions that are placed or entered in a special way.
  void addSpecial(const llvm::Module &M);
  /// Adds those through which a constant must pass, or that look at their
  /// frame.
  void addDependences(llvm::Module &M, llvm::FunctionAnalysisManager &FAM);

  /// Returns why F is kept, or "".
  llvm::StringRef reason(const llvm::Function &F) const {
    return Reasons.lookup(F.getName());
  }

private:
  /// By name, since passes replace functions.
  llvm::StringMap<llvm::StringRef> Reasons;
};

/// Returns false if the callee is too large for clang to inline it at CB.
bool mightClangInline(const llvm::CallBase &CB);

/// Returns whether F is a body for inlining alone, such as a C99 inline
/// function, for which no library is known to hold a definition.
bool mayLackDefinition(const llvm::Function &F);

/// Returns whether CB gives its caller's frame, return address or registers.
bool readsOwnFrame(const llvm::CallBase &CB);

/// Returns what in F's present body works differently in a copy, or "".
llvm::StringRef dependenceInBody(const llvm::Function &F);

} // namespace compiler_opt

#endif // COMPILER_OPT_DEPENDENCE_H
