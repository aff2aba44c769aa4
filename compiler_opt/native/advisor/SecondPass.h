//===- SecondPass.h - An inliner that runs after the advisor ----*- C++ -*-===//

#ifndef COMPILER_OPT_SECONDPASS_H
#define COMPILER_OPT_SECONDPASS_H

#include "Policy.h"
#include "common/Safety.h"
#include "passes/Plan.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Passes/PassBuilder.h"

namespace compiler_opt {

/// Returns whether a call that is not inlined now can still be inlined later.
inline bool canWait(llvm::CallBase &CB, const Safety &Rules) {
  // Such a body is gone by then.
  return !CB.getCalledFunction()->hasAvailableExternallyLinkage() &&
         !CB.getCaller()->hasAvailableExternallyLinkage() &&
         !Rules.rule(CB, /*ClangInlines=*/false);
}

/// Hears the advisor's answers, to tell afterwards what others would have done.
class Witness {
public:
  struct Answer {
    bool Inline = false;
    /// Whether an override could have changed it.
    bool IsOpen = false;
    bool AtLink = false;
  };

  virtual ~Witness() = default;
  virtual void note(const llvm::CallBase &CB, Answer Given) = 0;

  /// Returns each question's functions that can be measured in this module, and
  /// those not InBinary that they would come to call. Each has its bytes as it
  /// is and with the changes, its checksum and callees then, and the callees
  /// that it loses.
  virtual std::vector<llvm::json::Object>
  answer(llvm::ArrayRef<Question> Asked, const llvm::StringSet<> &InBinary) = 0;
};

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
  /// second pass. Cost is LLVM's estimate, and Logit the network's, or 0.
  virtual bool defers(llvm::CallBase &CB, int64_t Cost, float Logit,
                      bool ClangInlines, const Safety &Rules) const = 0;

  /// Is told how likely the network was to inline a call that stays.
  virtual void noteChance(const llvm::CallBase &CB, float Chance) const = 0;

  /// Takes the place of `begin` if the request has questions. Returns null if
  /// M's target cannot be measured. IsFullLink says that the inliner is full
  /// LTO's own.
  virtual std::unique_ptr<Witness> watch(const llvm::Module &M, Identities &Ids,
                                         bool IsFullLink) const = 0;

  /// Answers Job's questions about passes, after which M has no code left. If
  /// there are none, it checks each plan's choices by measuring.
  virtual void weigh(llvm::Module &M, llvm::ModuleAnalysisManager &MAM,
                     llvm::MutableArrayRef<passes::Plan> Plans,
                     const Request &Job,
                     const llvm::TargetMachine &Machine) const = 0;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_SECONDPASS_H
