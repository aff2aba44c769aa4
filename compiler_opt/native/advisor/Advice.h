//===- Advice.h - An answer that explains itself to -Rpass ------*- C++ -*-===//

#ifndef COMPILER_OPT_ADVICE_H
#define COMPILER_OPT_ADVICE_H

#include "llvm/Analysis/MLInlineAdvisor.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include <cmath>

namespace compiler_opt {

struct Decision {
  bool Inline;
  /// Who decided: "policy", "growth guard", "heuristic", "tuning" or "rule".
  llvm::StringRef Source;
  /// The network's log-odds of inlining, if it decided.
  std::optional<float> Logit = std::nullopt;
  /// What the rule is for, if one decided.
  llvm::StringRef Reason = "";
};

/// Remarks under the name "inline", as clang's own inliner does. The base
/// class's remarks, which are a bare list of features, are left out.
class Advice final : public llvm::MLInlineAdvice {
public:
  Advice(llvm::MLInlineAdvisor &Owner, llvm::CallBase &CB,
         llvm::OptimizationRemarkEmitter &ORE, Decision Made)
      : Advice(Owner, CB, ORE, Made, Owner.getCachedFPI(*CB.getCaller())) {}

private:
  /// Takes a copy of the caller's properties, as the base class changes them.
  Advice(llvm::MLInlineAdvisor &Owner, llvm::CallBase &CB,
         llvm::OptimizationRemarkEmitter &ORE, Decision Made,
         llvm::FunctionPropertiesInfo Before)
      : MLInlineAdvice(&Owner, CB, ORE, Made.Inline), Owner(Owner), Made(Made),
        Before(std::move(Before)) {}

  void recordInliningImpl() override {
    remark<llvm::OptimizationRemark>("Inlined", "' inlined into '");
    Owner.onSuccessfulInlining(*this, /*CalleeWasDeleted=*/false);
  }
  void recordInliningWithCalleeDeletedImpl() override {
    remark<llvm::OptimizationRemark>("Inlined", "' inlined into '");
    Owner.onSuccessfulInlining(*this, /*CalleeWasDeleted=*/true);
  }
  void recordUnsuccessfulInliningImpl(const llvm::InlineResult &) override {
    remark<llvm::OptimizationRemarkMissed>("NotInlined",
                                           "' could not be inlined into '");
    Owner.getCachedFPI(*Caller) = Before;
  }
  void recordUnattemptedInliningImpl() override {
    remark<llvm::OptimizationRemarkMissed>("NotInlined",
                                           "' not inlined into '");
  }

  template <typename Remark>
  void remark(llvm::StringRef Name, llvm::StringRef Verb) {
    using llvm::ore::NV;
    ORE.emit([&] {
      Remark R("inline", Name, DLoc, Block);
      R << "'" << NV("Callee", Callee) << Verb << NV("Caller", Caller)
        << "' by compiler-opt's " << NV("Source", Made.Source);
      if (!Made.Reason.empty())
        R << " for " << NV("Reason", Made.Reason);
      if (Made.Logit) {
        long Percent = std::lround(100 / (1 + std::exp(-fabs(*Made.Logit))));
        R << " (confidence " << NV("Confidence", Percent) << "%)";
      }
      return R;
    });
  }

  llvm::MLInlineAdvisor &Owner;
  Decision Made;
  llvm::FunctionPropertiesInfo Before;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_ADVICE_H
