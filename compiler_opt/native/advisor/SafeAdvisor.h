//===- SafeAdvisor.h - An advisor that obeys the safety rules ---*- C++ -*-===//

#ifndef COMPILER_OPT_SAFEADVISOR_H
#define COMPILER_OPT_SAFEADVISOR_H

#include "Advice.h"
#include "common/Compat.h"
#include "common/Safety.h"

namespace compiler_opt {

/// Returns the name of a stage of an LTO build, or "" outside one.
llvm::StringRef stageName(llvm::ThinOrFullLTOPhase Phase);

/// Asks its subclass only about the calls that the rules leave open.
class SafeAdvisor : public FeatureAdvisor {
protected:
  SafeAdvisor(llvm::Module &M, llvm::ModuleAnalysisManager &MAM,
              llvm::FunctionAnalysisManager &FAM, llvm::InlineParams Params,
              llvm::InlineContext Context, const Limits &Bounds);

  /// Answers for CB, whose features are in ModelRunner.
  virtual Decision decide(llvm::CallBase &CB, bool ClangInlines) = 0;
  /// Is told of the answers that a rule gave in the place of decide.
  virtual void noteRuling(llvm::CallBase &CB, bool Inline) {}

  std::unique_ptr<llvm::InlineAdvice>
  getAdviceImpl(llvm::CallBase &CB) override;

  const Safety &rules() const { return Rules; }

  /// Whether this is the link stage of LTO.
  const bool AtLink;

private:
  void onPassEntry(llvm::LazyCallGraph::SCC *SCC) override;
  std::unique_ptr<llvm::InlineAdvice> getMandatoryAdvice(llvm::CallBase &CB,
                                                         bool Inline) override;
  std::unique_ptr<llvm::MLInlineAdvice>
  getMandatoryAdviceImpl(llvm::CallBase &CB) override;
  std::unique_ptr<llvm::MLInlineAdvice>
  getAdviceFromModel(llvm::CallBase &CB,
                     llvm::OptimizationRemarkEmitter &ORE) override;

  bool isLeftToClang(llvm::Function &Caller) const;
  std::unique_ptr<llvm::InlineAdvice>
  follow(llvm::CallBase &CB, std::unique_ptr<llvm::InlineAdvice> Given);

  Safety Rules;
  llvm::DefaultInlineAdvisor Clang;
  /// The functions that the inliner is now working on, and how many calls it
  /// has inlined into each.
  llvm::DenseMap<const llvm::Function *, unsigned> Inlinings;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_SAFEADVISOR_H
