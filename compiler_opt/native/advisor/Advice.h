//===- Advice.h - An answer that explains itself to -Rpass ------*- C++ -*-===//

#ifndef COMPILER_OPT_ADVICE_H
#define COMPILER_OPT_ADVICE_H

#include "llvm/Analysis/MLInlineAdvisor.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include <cmath>

namespace compiler_opt {

struct Decision {
  bool Inline;
  /// Who decided: "policy", "growth guard", "heuristic" or "tuning".
  llvm::StringRef Source;
  /// The network's log-odds of inlining, if it decided.
  std::optional<float> Logit = std::nullopt;
};

/// Remarks under the name "inline", as clang's own inliner does.
class Advice final : public llvm::MLInlineAdvice {
public:
  Advice(llvm::MLInlineAdvisor *Advisor, llvm::CallBase &CB,
         llvm::OptimizationRemarkEmitter &ORE, Decision Made)
      : MLInlineAdvice(Advisor, CB, ORE, Made.Inline), Made(Made) {}

private:
  void recordInliningImpl() override {
    remark<llvm::OptimizationRemark>("Inlined", "' inlined into '");
    MLInlineAdvice::recordInliningImpl();
  }
  void recordInliningWithCalleeDeletedImpl() override {
    remark<llvm::OptimizationRemark>("Inlined", "' inlined into '");
    MLInlineAdvice::recordInliningWithCalleeDeletedImpl();
  }
  void recordUnattemptedInliningImpl() override {
    remark<llvm::OptimizationRemarkMissed>("NotInlined",
                                           "' not inlined into '");
    MLInlineAdvice::recordUnattemptedInliningImpl();
  }

  template <typename Remark>
  void remark(llvm::StringRef Name, llvm::StringRef Verb) {
    using llvm::ore::NV;
    ORE.emit([&] {
      Remark R("inline", Name, DLoc, Block);
      R << "'" << NV("Callee", Callee) << Verb << NV("Caller", Caller)
        << "' by compiler-opt's " << NV("Source", Made.Source);
      if (Made.Logit) {
        long Percent = std::lround(100 / (1 + std::exp(-fabs(*Made.Logit))));
        R << " (confidence " << NV("Confidence", Percent) << "%)";
      }
      return R;
    });
  }

  Decision Made;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_ADVICE_H
