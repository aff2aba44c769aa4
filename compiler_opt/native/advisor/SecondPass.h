//===- SecondPass.h - An inliner that runs after the advisor ----*- C++ -*-===//

#ifndef COMPILER_OPT_SECONDPASS_H
#define COMPILER_OPT_SECONDPASS_H

#include "Policy.h"
#include "common/Safety.h"
#include "llvm/Passes/PassBuilder.h"

namespace compiler_opt {

/// What a plugin may add to the advisor. ThinLTO calls it from many threads.
class SecondPass {
public:
  /// The one that this plugin was built with, if any.
  static inline const SecondPass *Linked = nullptr;

  virtual void registerWith(llvm::PassBuilder &Builder) const = 0;

  /// Is told that this thread's pipeline has reached its inliner. Returns
  /// whether it wants to be asked `defers`.
  virtual bool begin(const llvm::Module &M, llvm::StringRef Stage,
                     const Policy &P) const = 0;

  /// Returns whether a call that the policy would inline is to wait for the
  /// second pass. Cost is LLVM's estimate.
  virtual bool defers(llvm::CallBase &CB, int64_t Cost, bool ClangInlines,
                      const Safety &Rules) const = 0;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_SECONDPASS_H
