//===- MeasuringPass.cpp - The measuring inliner's place in a build -------===//
//
// Linked with the advisor, this file makes the plugin of `--measure`. The pass
// runs last, when functions are as the code generator will get them. It cannot
// take an inlining back, so it has the advisor leave it the doubtful ones.
//
//===----------------------------------------------------------------------===//

#include "Rehearsal.h"
#include "Scratch.h"
#include "Search.h"
#include "Weighing.h"
#include "advisor/SecondPass.h"
#include "common/Queries.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"

using namespace llvm;

namespace compiler_opt::measure {
namespace {

/// Below this cost, the callee's body is hardly more than the call, or this is
/// its last call. That one gains more from being inlined early than measured.
constexpr int64_t SureCost = -25;
/// With a whole program before it, the network is right often enough at these
/// log-odds that measuring finds less than the early inlining gains.
constexpr float SureLogit = 2;
/// In a whole program, last calls would merge most code into a few functions,
/// too large to measure. So those wait whose callee costs more than this.
constexpr int64_t MaxCostOfEarlyLastCall = 1200;
/// A larger caller takes too long to measure for each of its calls.
constexpr unsigned MaxInstructionsOfDoubtfulCaller = 500;

/// What the advisor has told of the pipeline that this thread is running.
struct StageState {
  const Policy *P = nullptr;
  StringRef Stage;
  /// Whether it runs only to answer questions, so that nobody reads its code.
  bool IsRehearsal = false;
  Chances Odds = {};
};
thread_local StageState Current;
thread_local const TargetMachine *CurrentMachine = nullptr;

PreservedAnalyses dropUnused(Module &M, ModuleAnalysisManager &MAM) {
  MAM.invalidate(M, PreservedAnalyses::none());
  GlobalDCEPass().run(M, MAM);
  return PreservedAnalyses::none();
}

/// Leaves the code generator next to nothing to do, and the linker its symbols.
void hollowOut(Module &M) {
  for (Function &F : M)
    if (!F.isDeclaration()) {
      F.dropAllReferences();
      new UnreachableInst(M.getContext(),
                          BasicBlock::Create(M.getContext(), "", &F));
    }
}

class MeasuringPass : public PassInfoMixin<MeasuringPass> {
public:
  explicit MeasuringPass(const TargetMachine &Machine) : Machine(Machine) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    // Under LTO the link measures. A fat object comes by here a second time, to
    // have machine code as well.
    if (Current.Stage.ends_with("compile") &&
        !M.getNamedMetadata("llvm.embedded.objects"))
      return PreservedAnalyses::all();
    auto [P, Stage, IsRehearsal, Odds] = std::exchange(Current, {});
    if (IsRehearsal) {
      hollowOut(M);
      return dropUnused(M, MAM);
    }
    if (!P || !P->Bounds.isAtLevel(M))
      return PreservedAnalyses::all();
    MAM.getResult<ProfileSummaryAnalysis>(M); // For the rule on hot calls.
    auto &FAM =
        MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    std::optional<TunedFile> Facts;
    if (P->Tuned)
      Facts = P->Tuned->fileAt(sourcePath(M));
    Search Measured(M, FAM, Machine, P->Bounds, Stage.ends_with("link"),
                    Link(Facts), Odds);
    return Measured.run() ? dropUnused(M, MAM) : PreservedAnalyses::all();
  }

private:
  const TargetMachine &Machine;
};

class Measuring final : public SecondPass {
public:
  Measuring() { Linked = this; }

  void registerWith(PassBuilder &Builder) const override {
    Current = {};
    const TargetMachine *Machine = CurrentMachine = machineOf(Builder);
    if (!Machine)
      return;
    auto Add = [Machine](ModulePassManager &Passes, auto...) {
      Passes.addPass(MeasuringPass(*Machine));
    };
    Builder.registerOptimizerLastEPCallback(Add);
    Builder.registerFullLinkTimeOptimizationLastEPCallback(Add);
  }

  bool begin(const Module &M, StringRef Stage, const Policy &P) const override {
    if (!isKnownTarget(Triple(M.getTargetTriple())))
      return false;
    Current = {&P, Stage};
    // Tuned answers are right only beside the policy's other answers. A
    // distributed ThinLTO backend loads no plugin.
    return !P.Tuned && Stage != "thin-compile";
  }

  bool defers(CallBase &CB, int64_t Cost, float Logit, bool ClangInlines,
              const Safety &Rules) const override {
    const Function &Caller = *CB.getCaller(), &Callee = *CB.getCalledFunction();
    if (!canWait(CB, Rules))
      return false;
    // The link asks again, and knows every caller.
    if (Current.Stage == "full-compile")
      return true;
    if (Current.Stage == "full-link" && Logit > SureLogit)
      return false;
    // Measuring cannot tell whether this body is in other modules too.
    if (Callee.hasLinkOnceLinkage())
      return false;
    if (!ClangInlines) // If it is never measured, nothing is lost.
      return true;
    if (!Scratch::canCopy(Caller))
      return false;
    if (Cost >= SureCost)
      return hasAtMost(Caller, MaxInstructionsOfDoubtfulCaller);
    return Current.Stage == "full-link" &&
           withoutBonus(Cost, Callee) > MaxCostOfEarlyLastCall;
  }

  void noteChance(const CallBase &CB, float Chance) const override {
    Current.Odds.add(*CB.getCalledFunction(), Chance);
  }

  std::unique_ptr<Witness> watch(const Module &M, Identities &Ids,
                                 bool IsFullLink) const override {
    if (!CurrentMachine || !isKnownTarget(Triple(M.getTargetTriple())))
      return nullptr;
    Current.IsRehearsal = true;
    return std::make_unique<Rehearsal>(M, *CurrentMachine, Ids, IsFullLink);
  }

  void weigh(Module &M, ModuleAnalysisManager &MAM,
             MutableArrayRef<passes::Plan> Plans, const Request &Job,
             const TargetMachine &Machine) const override {
    // What `tune` has found was confirmed by a link, which sees more.
    if (Job.ThePolicy.Tuned && Job.PassQuestions.empty())
      return;
    std::vector<Walk> Walks;
    for (passes::Plan &One : Plans)
      if (auto Asked = Job.PassQuestions.find(One.Key.first);
          Asked != Job.PassQuestions.end())
        Walks.push_back({&One, Asked->second.Tweaks});
      else if (Job.PassQuestions.empty())
        if (Walk Check = checking(One); !Check.Tweaks.empty())
          Walks.push_back(std::move(Check));
    Scales(Machine, Job.ThePolicy.Bounds.maxFrameGrowth(M)).take(Walks);
    if (!Job.PassQuestions.empty()) {
      hollowOut(M);
      dropUnused(M, MAM);
    }
  }
};

const Measuring Instance;

} // namespace
} // namespace compiler_opt::measure
