//===- Candidates.cpp - Which calls are worth a measurement ---------------===//
//
// Costs are LLVM's: about 5 for each instruction that an inlining adds. The
// limits are where the bytes gained for each measurement fell off on the
// training projects.
//
//===----------------------------------------------------------------------===//

#include "Candidates.h"
#include "Scratch.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/TargetTransformInfo.h"

using namespace llvm;

namespace compiler_opt::measure {

/// A call at this cost is unlikely to shrink its caller.
static constexpr int64_t MaxCostOfCall = 15;
/// The same for the cost of all a callee's calls but one.
static constexpr int64_t MaxCostOfCopies = 250;
/// Estimating a cost reads the whole callee. So that time stays linear, a
/// larger one is looked at only if it has few calls.
static constexpr int64_t MaxWorkOfCommonCallee = 300;
static constexpr unsigned FewCalls = 3;
/// The policy is wrong at least this often.
static constexpr double LeastChance = 0.02;
/// As LLVM's; no target that can be measured has another.
static constexpr int64_t LastCallBonus = 15000;

int64_t withoutBonus(int64_t Cost, const Function &Callee) {
  bool IsLast = Callee.hasLocalLinkage() && Callee.hasOneLiveUse();
  return IsLast ? Cost + LastCallBonus : Cost;
}

Candidates::Candidates(Module &M, FunctionAnalysisManager &FAM,
                       const Safety &Rules, const Link &TheLink,
                       const Chances &Odds, Engine &TheEngine)
    : FAM(FAM), Rules(Rules), TheLink(TheLink), Odds(Odds),
      TheEngine(TheEngine) {
  for (const Function &F : M)
    if (Scratch::canCopy(F) && !F.isDeclarationForLinker() && !F.hasOptNone() &&
        Rules.protects(F).empty())
      Places.try_emplace(&F, Places.size());
}

/// Returns nothing if LLVM or a rule forbids the inlining.
std::optional<int64_t> Candidates::costOf(CallBase &Call) {
  Function &Callee = *Call.getCalledFunction();
  if (Call.getCaller() == &Callee || !isOpen(*Call.getCaller()))
    return std::nullopt;
  TargetTransformInfo &TTI = FAM.getResult<TargetIRAnalysis>(Callee);
  auto GetTLI = [&](Function &F) -> const TargetLibraryInfo & {
    return FAM.getResult<TargetLibraryAnalysis>(F);
  };
  auto GetAssumptions = [&](Function &F) -> AssumptionCache & {
    return FAM.getResult<AssumptionAnalysis>(F);
  };
  if (getAttributeBasedInliningDecision(Call, &Callee, TTI, GetTLI) ||
      Rules.rule(Call, /*ClangInlines=*/false))
    return std::nullopt;
  if (auto Cost = getInliningCostEstimate(Call, TTI, GetAssumptions))
    return withoutBonus(*Cost, Callee);
  return std::nullopt;
}

std::optional<Candidate> Candidates::find(Function &Callee) {
  int64_t Body = TheEngine.workOf(Callee);
  if ((Body > MaxWorkOfCommonCallee && Callee.hasNUsesOrMore(FewCalls + 1)) ||
      !isInlineViable(Callee).isSuccess())
    return std::nullopt;

  Candidate Found{&Callee, {}, TheLink.shareOfRemoval(Callee) > 0};
  std::map<std::pair<int64_t, unsigned>, CallGroup> Groups;
  int64_t CallCount = 0, TotalCost = 0, HopeInCalls = 0;
  for (Use &U : Callee.uses()) {
    auto *Call = dyn_cast<CallBase>(U.getUser());
    bool IsCall = Call && Call->isCallee(&U) && Call->getCalledFunction();
    std::optional<int64_t> Cost = IsCall ? costOf(*Call) : std::nullopt;
    if (!Cost) {
      Found.MayVanish = false;
      continue;
    }
    Function &Caller = *Call->getCaller();
    CallGroup &Group = Groups[{TheEngine.workOf(Caller), Places[&Caller]}];
    Group.Caller = &Caller;
    Group.All.push_back(Call);
    ++CallCount;
    TotalCost += *Cost;
    if (*Cost < MaxCostOfCall) {
      Group.Promising.push_back(Call);
      HopeInCalls += MaxCostOfCall - *Cost;
    }
  }
  if (!CallCount)
    return std::nullopt;
  int64_t HopeInAll = MaxCostOfCopies - (TotalCost - TotalCost / CallCount);
  Found.MayVanish &= HopeInAll > 0;

  int64_t Work = 0;
  for (auto &[Key, Group] : Groups)
    if (size_t Count = (Found.MayVanish ? Group.All : Group.Promising).size()) {
      Work += Key.first + Count * Body;
      Found.Groups.push_back(std::move(Group));
    }
  if (!Work)
    return std::nullopt;
  Found.Rank = (LeastChance + Odds.of(Callee)) *
               (Found.MayVanish ? HopeInAll : HopeInCalls) / Work;
  return Found;
}

} // namespace compiler_opt::measure
