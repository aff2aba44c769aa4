//===- SafeAdvisor.cpp - An advisor that obeys the safety rules -----------===//

#include "SafeAdvisor.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/Dominators.h"

using namespace llvm;

namespace compiler_opt {

/// MLInlineAdvisor reads the whole caller again after each inlining. So that
/// time stays linear, a large caller is left to clang after so many.
static constexpr unsigned MaxInliningsInLargeCaller = 400;
static constexpr int64_t LargeCallerInstructions = 2000;

StringRef stageName(ThinOrFullLTOPhase Phase) {
  switch (Phase) {
  case ThinOrFullLTOPhase::ThinLTOPreLink:
    return "thin-compile";
  case ThinOrFullLTOPhase::ThinLTOPostLink:
    return "thin-link";
  case ThinOrFullLTOPhase::FullLTOPreLink:
    return "full-compile";
  case ThinOrFullLTOPhase::FullLTOPostLink:
    return "full-link";
  case ThinOrFullLTOPhase::None:
    return "";
  }
  llvm_unreachable("unknown phase");
}

/// Returns what clang's own inliner would answer.
static bool askHeuristic(CallBase &CB, FunctionAnalysisManager &FAM,
                         const InlineParams &Params) {
  Function &Caller = *CB.getCaller();
  auto *PSI = FAM.getResult<ModuleAnalysisManagerFunctionProxy>(Caller)
                  .getCachedResult<ProfileSummaryAnalysis>(*Caller.getParent());
  return static_cast<bool>(getInlineCost(
      CB, Params, FAM.getResult<TargetIRAnalysis>(*CB.getCalledFunction()),
      [&](Function &F) -> AssumptionCache & {
        return FAM.getResult<AssumptionAnalysis>(F);
      },
      [&](Function &F) -> const TargetLibraryInfo & {
        return FAM.getResult<TargetLibraryAnalysis>(F);
      },
      [&](Function &F) -> BlockFrequencyInfo & {
        return FAM.getResult<BlockFrequencyAnalysis>(F);
      },
      PSI));
}

static bool isReached(CallBase &CB, FunctionAnalysisManager &FAM) {
  return FAM.getResult<DominatorTreeAnalysis>(*CB.getCaller())
      .isReachableFromEntry(CB.getParent());
}

SafeAdvisor::SafeAdvisor(Module &M, ModuleAnalysisManager &MAM,
                         FunctionAnalysisManager &FAM, InlineParams Params,
                         InlineContext Context, const Limits &Bounds)
    : FeatureAdvisor(M, MAM,
                     [&FAM, Params](CallBase &CB) {
                       return askHeuristic(CB, FAM, Params);
                     }),
      AtLink(stageName(Context.LTOPhase).ends_with("link")),
      Rules(M, FAM, Bounds, AtLink), Clang(M, FAM, Params, Context) {}

void SafeAdvisor::onPassEntry(LazyCallGraph::SCC *SCC) {
  FeatureAdvisor::onPassEntry(SCC);
  Inlinings.clear();
  if (SCC)
    for (LazyCallGraph::Node &Node : *SCC)
      Inlinings[&Node.getFunction()] = 0;
}

/// At its size stop, MLInlineAdvisor itself would inline nothing more at all.
bool SafeAdvisor::isLeftToClang(Function &Caller) const {
  return isForcedToStop() || !Rules.protects(Caller).empty() ||
         (Inlinings.lookup(&Caller) >= MaxInliningsInLargeCaller &&
          getIRSize(Caller) > LargeCallerInstructions);
}

/// Passes on clang's own advice, which MLInlineAdvisor then knows nothing of.
/// It must hear only of a callee in the present SCC, as it would otherwise read
/// that function after its deletion.
std::unique_ptr<InlineAdvice>
SafeAdvisor::follow(CallBase &CB, std::unique_ptr<InlineAdvice> Given) {
  if (!Given->isInliningRecommended())
    return Given;
  Rules.noteInlining(CB, /*ClangInlines=*/true);
  if (isForcedToStop() || !Inlinings.contains(CB.getCalledFunction()))
    return Given;
  Given->recordUnattemptedInlining();
  PreservedAnalyses Fresh = PreservedAnalyses::all();
  Fresh.abandon<DominatorTreeAnalysis>();
  Fresh.abandon<LoopAnalysis>();
  FAM.invalidate(*CB.getCaller(), Fresh);
  return std::make_unique<Advice>(*this, CB, getCallerORE(CB),
                                  Decision{isReached(CB, FAM), "heuristic"});
}

std::unique_ptr<InlineAdvice> SafeAdvisor::getAdviceImpl(CallBase &CB) {
  // MLInlineAdvisor would refuse the odd calls, where clang may not.
  Function &Caller = *CB.getCaller();
  if (!isLeftToClang(Caller) && &Caller != CB.getCalledFunction() &&
      isReached(CB, FAM)) {
    // LLVM's features walk the callee twice, and a ruling needs none of them.
    if (Rules.isCostlyToRead(*CB.getCalledFunction()) &&
        !CB.hasFnAttr(Attribute::AlwaysInline))
      return getAdviceFromModel(CB, getCallerORE(CB));
    return FeatureAdvisor::getAdviceImpl(CB);
  }
  std::unique_ptr<InlineAdvice> Given = Clang.getAdvice(CB);
  // Clang does not know what we added to the callee's frame.
  if (Given->isInliningRecommended() && !CB.hasFnAttr(Attribute::AlwaysInline))
    if (auto Fixed = Rules.rule(CB, true); Fixed && !Fixed->Inline) {
      Given->recordUnattemptedInlining();
      CB.setIsNoInline();
      return std::make_unique<InlineAdvice>(this, CB, getCallerORE(CB), false);
    }
  return follow(CB, std::move(Given));
}

std::unique_ptr<InlineAdvice> SafeAdvisor::getMandatoryAdvice(CallBase &CB,
                                                              bool Inline) {
  if (!isLeftToClang(*CB.getCaller()))
    return FeatureAdvisor::getMandatoryAdvice(CB, Inline);
  return follow(CB, Clang.getAdvice(CB, /*MandatoryOnly=*/true));
}

std::unique_ptr<MLInlineAdvice>
SafeAdvisor::getMandatoryAdviceImpl(CallBase &CB) {
  Rules.noteInlining(CB, /*ClangInlines=*/true);
  ++Inlinings[CB.getCaller()];
  return std::make_unique<Advice>(
      *this, CB, getCallerORE(CB),
      Decision{true, "rule", std::nullopt, "always_inline"});
}

std::unique_ptr<MLInlineAdvice>
SafeAdvisor::getAdviceFromModel(CallBase &CB, OptimizationRemarkEmitter &ORE) {
  bool ClangInlines = GetDefaultAdvice(CB);
  std::optional<Ruling> Fixed = Rules.rule(CB, ClangInlines);
  if (Fixed && Fixed->IsForGood)
    CB.setIsNoInline();
  if (Fixed)
    noteRuling(CB, Fixed->Inline);
  Decision Made =
      Fixed ? Decision{Fixed->Inline, "rule", std::nullopt, Fixed->Reason}
            : decide(CB, ClangInlines);
  if (Made.Inline) {
    Rules.noteInlining(CB, ClangInlines);
    ++Inlinings[CB.getCaller()];
  }
  return std::make_unique<Advice>(*this, CB, ORE, Made);
}

} // namespace compiler_opt
