//===- Plugin.cpp - An inline advisor for stock clang and lld -------------===//
//
// The advisor derives from MLInlineAdvisor, so it is asked about the same calls
// and sees the same features as a model behind -enable-ml-inliner.
//
//===----------------------------------------------------------------------===//

#include "Compat.h"
#include "Features.h"
#include "Policy.h"
#include "Trace.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include <cmath>
#include <random>

using namespace llvm;

namespace compiler_opt {
namespace {

/// Returns what clang's own inliner would answer.
bool askHeuristic(CallBase &CB, FunctionAnalysisManager &FAM,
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

void reportError(Module &M, const Twine &Message) {
  M.getContext().emitError("compiler-opt: " + Message);
}

class PolicyAdvisor final : public FeatureAdvisor {
public:
  PolicyAdvisor(Module &M, ModuleAnalysisManager &MAM,
                FunctionAnalysisManager &FAM, InlineParams Params,
                const Request &Job)
      : FeatureAdvisor(M, MAM,
                       [&FAM, Params](CallBase &CB) {
                         return askHeuristic(CB, FAM, Params);
                       }),
        Job(Job), Random(Job.Seed.value_or(0)) {
    for (auto [Index, Spec] : enumerate(featureSpecs()))
      if (Spec.isElementType<int64_t>() && Spec.name() != "inlining_default")
        offer(Spec.name(), *ModelRunner->getTensor<int64_t>(Index));
    FirstExtended = Names.size();
    Extended.forEach(
        [&](StringRef Name, const int64_t &Value) { offer(Name, Value); });

    CostEstimate = bind("cost_estimate");
    CalleeUsers = bind("callee_users");
    if (Job.ThePolicy.Net)
      for (const std::string &Name : Job.ThePolicy.Net->Features)
        Inputs.push_back(bind(Name));
    if (ReadsExtended || isTracing())
      Extractor.emplace(M);
  }

  ~PolicyAdvisor() override {
    if (isTracing())
      if (Error E = Record.write(Job.TracePath, Names))
        reportError(M, toString(std::move(E)));
  }

private:
  bool isTracing() const { return !Job.TracePath.empty(); }

  void offer(StringRef Name, const int64_t &Value) {
    Names.push_back(Name.str());
    Places.push_back(&Value);
  }

  /// Returns where the feature called Name is to be found at each decision.
  const int64_t *bind(StringRef Name) {
    size_t Index = find(Names, Name) - Names.begin();
    if (Index == Names.size()) {
      reportError(M, "the policy reads the feature '" + Name +
                         "', which this clang and plugin do not supply; "
                         "upgrade compiler-opt, or train the policy again");
      return Places.front();
    }
    ReadsExtended |= Index >= FirstExtended;
    return Places[Index];
  }

  bool askPolicy(CallBase &CB) {
    const Policy &P = Job.ThePolicy;
    if (P.GrowthGuard && P.GrowthGuard->refuses(*CostEstimate, *CalleeUsers))
      return false;
    if (!P.Net)
      return Extractor ? Extended.inlining_default : GetDefaultAdvice(CB);
    SmallVector<int64_t, 128> Values;
    for (const int64_t *Input : Inputs)
      Values.push_back(*Input);
    float Logit = P.Net->logit(Values);
    if (!Job.Seed)
      return Logit > 0;
    return Random() * 0x1p-32 < 1 / (1 + std::exp(-Logit));
  }

  std::unique_ptr<MLInlineAdvice>
  getAdviceFromModel(CallBase &CB, OptimizationRemarkEmitter &ORE) override {
    StringRef Caller = CB.getCaller()->getName();
    StringRef Callee = CB.getCalledFunction()->getName();
    int64_t Occurrence = Occurrences[Caller][Callee]++;
    if (Extractor) {
      Extended = Extractor->describe(CB);
      Extended.inlining_default = GetDefaultAdvice(CB);
    }
    std::optional<bool> Forced = Job.Forced.find(Caller, Callee, Occurrence);
    bool Inline = Forced ? *Forced : askPolicy(CB);
    if (Extractor)
      Extractor->recordDecision(CB, Inline);
    if (isTracing())
      Record.add(Caller, Callee, Occurrence, Inline, Places);
    return std::make_unique<MLInlineAdvice>(this, CB, ORE, Inline);
  }

  const Request &Job;
  std::mt19937 Random;

  /// Every feature on offer, LLVM's own first, and where its value is.
  std::vector<std::string> Names;
  std::vector<const int64_t *> Places;
  size_t FirstExtended = 0;
  CallFeatures Extended;
  std::optional<FeatureExtractor> Extractor;

  std::vector<const int64_t *> Inputs;
  const int64_t *CostEstimate = nullptr;
  const int64_t *CalleeUsers = nullptr;
  bool ReadsExtended = false;

  StringMap<StringMap<int64_t>> Occurrences;
  Trace Record;
};

/// The factory is a plain function, and is not given the manager that
/// MLInlineAdvisor needs. ThinLTO has one such manager for each thread.
thread_local ModuleAnalysisManager *CurrentManager = nullptr;

InlineAdvisor *createAdvisor(Module &M, FunctionAnalysisManager &FAM,
                             InlineParams Params, InlineContext Context) {
  // Read once, and never changed, so every thread may share it.
  static const auto [Job, Problem] = [] {
    Request Loaded;
    std::string Message = toString(Request::load().moveInto(Loaded));
    return std::pair(std::move(Loaded), Message);
  }();
  if (!Problem.empty())
    reportError(M, Problem + "; get a new flag from `compiler-opt flags`");
  // Profile instrumentation adds an early inliner, whose choices must be the
  // same in every build for a profile to fit.
  if (!Problem.empty() || Context.Pass == InlinePass::EarlyInliner)
    return new DefaultInlineAdvisor(M, FAM, Params, Context);
  return new PolicyAdvisor(M, *CurrentManager, FAM, Params, Job);
}

void registerAdvisor(PassBuilder &Builder) {
  Builder.registerAnalysisRegistrationCallback([](ModuleAnalysisManager &MAM) {
    CurrentManager = &MAM;
    MAM.registerPass([] { return PluginInlineAdvisorAnalysis(createAdvisor); });
  });
}

} // namespace
} // namespace compiler_opt

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "compiler-opt", LLVM_VERSION_STRING,
          compiler_opt::registerAdvisor};
}
