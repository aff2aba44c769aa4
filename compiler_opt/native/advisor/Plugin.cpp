//===- Plugin.cpp - An inline advisor for stock clang and lld -------------===//
//
// The advisor derives from MLInlineAdvisor, so it is asked about the same calls
// and sees the same features as a model behind -enable-ml-inliner.
//
//===----------------------------------------------------------------------===//

#include "Advice.h"
#include "Features.h"
#include "LinkInliner.h"
#include "Options.h"
#include "Policy.h"
#include "SafeAdvisor.h"
#include "SecondPass.h"
#include "Trace.h"
#include "common/Compat.h"
#include "common/Messages.h"
#include "passes/Chooser.h"
#include "llvm/Passes/PassBuilder.h"
#include <cmath>
#include <deque>
#include <random>

using namespace llvm;

namespace compiler_opt {
namespace {

/// As compiler_opt.inlining.features.EMBEDDING_SCALE.
constexpr float EmbeddingScale = 16;

bool leavesToHeuristic(const Policy &P, const Module &M, StringRef Stage) {
  return !P.Net || P.Bounds.roles(M).answerer(Stage) == Role::Heuristic;
}

/// Returns whether the compiles of full LTO spare calls for the network at the
/// link, which then needs an inliner like a compile's.
bool favoursLink(const Policy &P, const Module &M) {
  Roles Row = P.Bounds.roles(M);
  return (Row.FullCompile == Role::Veto || Row.EarlyInliner) &&
         P.Bounds.isAtLevel(M) && !leavesToHeuristic(P, M, "full-link");
}

class PolicyAdvisor final : public SafeAdvisor {
public:
  PolicyAdvisor(Module &M, ModuleAnalysisManager &MAM,
                FunctionAnalysisManager &FAM, InlineParams Params,
                InlineContext Context, const Request &Job, bool MayDefer)
      : SafeAdvisor(M, MAM, FAM, Params, Context, Job.ThePolicy.Bounds),
        Job(Job), P(Job.ThePolicy), MayDefer(MayDefer),
        Random(Job.Seed.value_or(0)) {
    StringRef Stage = stageName(Context.LTOPhase);
    offerFeatures();
    CostEstimate = bind("cost_estimate");
    CalleeUsers = bind("callee_users");
    ReadsExtended = P.GrowthGuard && P.GrowthGuard->MaxSoftFloatGrowth;
    if (P.Net)
      for (const std::string &Name : P.Net->Features)
        Inputs.push_back(bind(Name));

    std::string Source = sourcePath(M);
    TunedFile File =
        P.Tuned ? P.Tuned->fileAt(Source) : Tuning().fileAt(Source);
    // Before a second pass, the network decides too little to be left out.
    UsesHeuristic = (MayDefer ? !P.Net : leavesToHeuristic(P, M, Stage)) ||
                    File.UsesHeuristic;
    Roles Row = P.Bounds.roles(M);
    WaitsForLink = Stage == "full-compile" && Row.waitsForLink();
    OnlyRefuses = Row.answerer(Stage) == Role::Veto ||
                  (Stage == "full-compile" && favoursLink(P, M));
    if ((ReadsExtended && !UsesHeuristic) || isTracing())
      Extractor.emplace(M, FAM, Stage);
    if (P.Tuned || isTracing())
      Ids.emplace(M, File.Key, Stage.ends_with("compile"));
    if (SecondPass::Linked && !Job.Questions.empty())
      Listener = SecondPass::Linked->watch(
          M, *Ids,
          Stage == "full-link" && !Row.waitsForLink() && !favoursLink(P, M));
  }

  ~PolicyAdvisor() override {
    // Another answer would move the size stop, which a rehearsal cannot follow.
    if (Listener && !isForcedToStop()) {
      StringSet<> InBinary;
      InBinary.insert(Job.InBinary.begin(), Job.InBinary.end());
      for (json::Object &Sizes : Listener->answer(Job.Questions, InBinary))
        Record.addSizes(std::move(Sizes));
    }
    if (isTracing())
      if (Error E = Record.write(Job.TraceFolder, M, AtLink, *Ids, Names))
        reportError(M, toString(std::move(E)));
  }

private:
  bool isTracing() const { return !Job.TraceFolder.empty(); }

  void offerFeatures() {
    auto Offer = [&](const Twine &Name, const int64_t &Value) {
      Names.push_back(Name.str());
      Places.push_back(&Value);
    };
    for (auto [Index, Spec] : enumerate(featureSpecs())) {
      if (Spec.isElementType<float>()) {
        for (size_t I = 0; I < Spec.getElementCount(); ++I) {
          Embeddings.push_back({ModelRunner->getTensor<float>(Index) + I, 0});
          Offer(Spec.name() + "." + Twine(I), Embeddings.back().second);
        }
      } else if (Spec.name() != "inlining_default") {
        Offer(Spec.name(), *ModelRunner->getTensor<int64_t>(Index));
      }
    }
    FirstExtended = Names.size();
    Extended.forEach(Offer);
  }

  /// Returns where the feature called Name is to be found at each decision.
  const int64_t *bind(StringRef Name) {
    size_t Index = find(Names, Name) - Names.begin();
    if (Index == Names.size()) {
      if (!std::exchange(HasComplained, true))
        reportUnknownFeature(M, Name);
      return Places.front();
    }
    ReadsExtended |= Index >= FirstExtended;
    return Places[Index];
  }

  std::optional<Decision> askOverrides(const Site &S, bool ClangInlines) {
    if (std::optional<size_t> Index = Job.Forced.find(S))
      return Decision{Job.Forced.All[*Index].Inline, "tuning"};
    if (auto Index = P.Tuned ? P.Tuned->Answers.find(S) : std::nullopt) {
      bool Inline = P.Tuned->Answers.All[*Index].Inline;
      if (isTracing())
        Record.addApplied(*Index, Inline != askPolicy(ClangInlines).Inline);
      return Decision{Inline, "tuning"};
    }
    return std::nullopt;
  }

  Decision askPolicy(bool ClangInlines) {
    if (UsesHeuristic || (OnlyRefuses && !ClangInlines))
      return {ClangInlines, "heuristic"};
    if (P.GrowthGuard && P.GrowthGuard->refuses(*CostEstimate, *CalleeUsers,
                                                Extended.soft_float_growth))
      return {false, "growth guard"};
    SmallVector<int64_t, 160> Values;
    for (const int64_t *Input : Inputs)
      Values.push_back(*Input);
    float Logit = P.Net->logit(Values);
    bool Inline =
        Job.Seed ? Random() * 0x1p-32 < 1 / (1 + std::exp(-Logit)) : Logit > 0;
    return {Inline, "policy", Logit};
  }

  /// Names the next question about CB's caller and callee, if names are needed.
  std::optional<Site> nextSite(const CallBase &CB) {
    if (!Ids)
      return std::nullopt;
    const Identity &Caller = Ids->of(*CB.getCaller());
    const Identity &Callee = Ids->of(*CB.getCalledFunction());
    return Site{Caller, Callee, Occurrences[{&Caller, &Callee}]++, AtLink};
  }

  std::unique_ptr<InlineAdvice> getAdviceImpl(CallBase &CB) override {
    WasAsked = false;
    std::unique_ptr<InlineAdvice> Given = SafeAdvisor::getAdviceImpl(CB);
    if (Listener)
      Listener->note(CB, {Given->isInliningRecommended(), WasAsked, AtLink});
    return Given;
  }

  /// Such a call is not in the trace, so nothing tries to flip or learn it.
  void noteRuling(CallBase &CB, bool Inline) override {
    nextSite(CB);
    if (Extractor)
      Extractor->recordDecision(CB, Inline);
  }

  Decision decide(CallBase &CB, bool ClangInlines) override {
    if (WaitsForLink && canWait(CB, rules())) {
      noteRuling(CB, /*Inline=*/false);
      return {false, "wait for the link"};
    }
    WasAsked = true;
    for (auto &[Float, Fixed] : Embeddings)
      Fixed = std::llrint(*Float * EmbeddingScale);
    if (Extractor) {
      Extended = Extractor->describe(CB);
      Extended.inlining_default = ClangInlines;
    }
    std::optional<Site> S = nextSite(CB);
    std::optional<Decision> Forced =
        S ? askOverrides(*S, ClangInlines) : std::nullopt;
    Decision Made = Forced ? *Forced : askPolicy(ClangInlines);
    std::optional<float> Logit = Made.Logit;
    if (MayDefer && !Forced && Made.Inline &&
        SecondPass::Linked->defers(CB, *CostEstimate, Logit.value_or(0),
                                   ClangInlines, rules()))
      Made = {false, "first pass"};
    if (MayDefer && Logit && !Made.Inline)
      SecondPass::Linked->noteChance(CB, 1 / (1 + std::exp(-*Logit)));
    if (Extractor)
      Extractor->recordDecision(CB, Made.Inline);
    if (isTracing())
      Record.add(*S, CB.getDebugLoc(), Made.Inline, Places);
    return Made;
  }

  const Request &Job;
  const Policy &P;
  const bool MayDefer;
  bool UsesHeuristic = false;
  bool WaitsForLink = false;
  bool OnlyRefuses = false;
  std::mt19937 Random;

  /// Every feature on offer, LLVM's own first, and where its value is.
  std::vector<std::string> Names;
  std::vector<const int64_t *> Places;
  size_t FirstExtended = 0;
  /// Each number of an IR2Vec embedding, and its value in fixed point.
  std::deque<std::pair<const float *, int64_t>> Embeddings;
  CallFeatures Extended;
  std::optional<FeatureExtractor> Extractor;

  std::vector<const int64_t *> Inputs;
  const int64_t *CostEstimate = nullptr;
  const int64_t *CalleeUsers = nullptr;
  bool ReadsExtended = false;
  bool HasComplained = false;

  std::optional<Identities> Ids;
  DenseMap<std::pair<const Identity *, const Identity *>, int64_t> Occurrences;
  Trace Record;
  std::unique_ptr<Witness> Listener;
  /// Whether the rules left the present call to `decide`.
  bool WasAsked = false;
};

/// The factory is a plain function, and is not given the manager that
/// MLInlineAdvisor needs. ThinLTO has one such manager for each thread.
thread_local ModuleAnalysisManager *CurrentManager = nullptr;

/// Returns the request, and why it could not be read. It is read once, and
/// never changed, so every thread may share it.
const std::pair<Request, std::string> &loadedRequest() {
  static const auto Loaded = [] {
    Request Job;
    std::string Message = toString(Request::load().moveInto(Job));
    return std::pair(std::move(Job), Message);
  }();
  return Loaded;
}

bool isMeasuring(const Request &Job) {
  const auto &Passes = Job.ThePolicy.Passes;
  return SecondPass::Linked && Job.Questions.empty() &&
         Job.PassQuestions.empty() && !(Passes && Passes->IsAlone);
}

InlineAdvisor *createAdvisor(Module &M, FunctionAnalysisManager &FAM,
                             InlineParams Params, InlineContext Context) {
  const auto &[Job, Problem] = loadedRequest();
  if (!Problem.empty())
    reportError(M, Problem + "; get a new flag from `compiler-opt flags`");
  // Profile instrumentation adds an early inliner, whose choices must be the
  // same in every build for a profile to fit.
  if (!Problem.empty() || Context.Pass == InlinePass::EarlyInliner)
    return new DefaultInlineAdvisor(M, FAM, Params, Context);
  if (CloseCallsPass::HasRun)
    return new LateAdvisor(M, FAM, Params, Context);
  StringRef Stage = stageName(Context.LTOPhase);
  const Policy &P = Job.ThePolicy;
  if (Stage.ends_with("compile"))
    Safety::prepareForLink(M, P.Bounds);
  startOptions(M, FAM, P, Stage);
  passes::noteInliner(M, FAM, Stage);
  bool MayDefer = isMeasuring(Job) && SecondPass::Linked->begin(M, Stage, P);
  if (!P.Bounds.isAtLevel(M) || (leavesToHeuristic(P, M, Stage) && !P.Tuned &&
                                 !P.Bounds.roles(M).waitsForLink() &&
                                 !MayDefer && Job.TraceFolder.empty()))
    return new DefaultInlineAdvisor(M, FAM, Params, Context);
  if (!Job.VocabularyPath.empty())
    loadVocabulary(Job.VocabularyPath, M, *CurrentManager);
  return new PolicyAdvisor(M, *CurrentManager, FAM, Params, Context, Job,
                           MayDefer);
}

void registerAdvisor(PassBuilder &Builder) {
  Builder.registerAnalysisRegistrationCallback([](ModuleAnalysisManager &MAM) {
    CurrentManager = &MAM;
    MAM.registerPass([] { return PluginInlineAdvisorAnalysis(createAdvisor); });
  });
  CloseCallsPass::HasRun = false;
  Builder.registerFullLinkTimeOptimizationEarlyEPCallback(
      [&Builder](ModulePassManager &Passes, OptimizationLevel Level) {
        const Request &Job = loadedRequest().first;
        const Policy &P = Job.ThePolicy;
        bool HasDeferred = isMeasuring(Job) && !P.Tuned;
        // A link below -O2 does not inline, and need not unless calls waited.
        bool Inlines = speedupLevel(Level) >= 2;
        addLinkInliner(
            Builder, Passes, Level, P.Bounds, [=, &P](const Module &M) {
              return HasDeferred || P.Bounds.roles(M).waitsForLink() ||
                     (Inlines && favoursLink(P, M));
            });
      });
  if (SecondPass::Linked)
    SecondPass::Linked->registerWith(Builder);
  registerOptions(Builder, loadedRequest().first.ThePolicy);
  passes::registerChooser(Builder, loadedRequest().first);
}

} // namespace
} // namespace compiler_opt

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "compiler-opt", LLVM_VERSION_STRING,
          compiler_opt::registerAdvisor};
}
