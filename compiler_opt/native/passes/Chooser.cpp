//===- Chooser.cpp - Which passes each function gets ----------------------===//
//
// It runs when all other IR passes have, so that no choice changes what is
// inlined, what a builtin gives, or which dead code goes. Only EarlySkips acts
// sooner, and has rules of its own.
//
//===----------------------------------------------------------------------===//

#include "Chooser.h"
#include "Applying.h"
#include "EarlySkips.h"
#include "Gate.h"
#include "Guesser.h"
#include "Protection.h"
#include "advisor/SecondPass.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include <atomic>

using namespace llvm;

namespace compiler_opt::passes {
namespace {

constexpr ChoiceSet Guessed =
    where([](const Choice &C) { return C.Trusted == Trust::Guessed; });
constexpr ChoiceSet Late = only(ChoiceCount) - 1 - doing(Action::SkipIR);

/// One pipeline's state.
class Chooser {
public:
  Chooser(const Request &Job, TargetMachine &Machine)
      : Job(Job), P(*Job.ThePolicy.Passes), Bounds(Job.ThePolicy.Bounds),
        Machine(Machine) {}

  /// Whether functions are to be known by name and body.
  bool needsKeys() const {
    return !P.Overrides.empty() || !Job.TraceFolder.empty();
  }

  void noteInliner(Module &M, FunctionAnalysisManager &FAM, StringRef Now) {
    if (Stage || !Bounds.isAtLevel(M) || !Job.Questions.empty())
      return;
    Stage = Now;
    markProtected(M, FAM, Bounds, Now.ends_with("link"));
    if (!needsKeys())
      return;
    const std::optional<Tuning> &Tuned = Job.ThePolicy.Tuned;
    std::string Source = sourcePath(M);
    Ids.emplace(M,
                (Tuned ? Tuned->fileAt(Source) : Tuning().fileAt(Source)).Key,
                Now.ends_with("compile"));
    if (!Now.ends_with("compile"))
      Skips.emplace(FAM, [this](const Function &F, const std::string &Body) {
        return fixedChoices({Ids->of(F).Name, Body}).value_or(0);
      });
  }

  bool allows(StringRef Pass, llvm::Any Unit) {
    return !Skips || Skips->allows(Pass, std::move(Unit));
  }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    if (!Stage || Stage->ends_with("compile"))
      return PreservedAnalyses::all();
    auto &FAM =
        MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    LocalPasses Runner(Machine);
    if (Skips && Job.PassQuestions.empty())
      makeUpForAllSkips(M, MAM, FAM, Runner);
    std::vector<Plan> Plans = plan(M, MAM, FAM);
    if (SecondPass::Linked)
      SecondPass::Linked->weigh(M, MAM, Plans, Job, Machine);
    if (!Job.TraceFolder.empty())
      if (Error E = writeTrace(M, Plans))
        reportError(M, toString(std::move(E)));
    StringMap<ChoiceSet> BySymbol;
    for (const Plan &One : Plans)
      if (One.Chosen && Job.PassQuestions.empty()) {
        applyToIR(*One.F, One.Chosen, One.SpareTailCalls, Runner);
        BySymbol[One.F->getName()] = One.Chosen;
      }
    gateCodeGen(M, std::move(BySymbol));
    Stage.reset();
    Skips.reset();
    return PreservedAnalyses::none();
  }

private:
  /// Returns what a question or an override says of a function.
  std::optional<ChoiceSet> fixedChoices(const BodyKey &Key) const {
    if (auto Asked = Job.PassQuestions.find(Key.first);
        Asked != Job.PassQuestions.end())
      return Asked->second.Start.Set;
    if (auto Found = P.Overrides.find(Key); Found != P.Overrides.end())
      return Found->second;
    return std::nullopt;
  }

  void makeUpForAllSkips(Module &M, ModuleAnalysisManager &MAM,
                         FunctionAnalysisManager &FAM, LocalPasses &Runner) {
    bool HasChanged = false;
    for (Function *F : to_vector(make_pointer_range(M)))
      if (!F->isDeclaration() && Skips->of(*F).Skipped)
        HasChanged |= makeUpForSkips(
            *F, FAM.getResult<TargetLibraryAnalysis>(*F), Runner);
    if (HasChanged) {
      FAM.clear();
      GlobalDCEPass().run(M, MAM);
    }
  }

  std::vector<Plan> plan(Module &M, ModuleAnalysisManager &MAM,
                         FunctionAnalysisManager &FAM) {
    ChoiceSet Usable = Late & ~barredByOptions(*Stage == "thin-link");
    bool AsksAll = SecondPass::Linked && Job.PassQuestions.empty();
    auto &Profile = MAM.getResult<ProfileSummaryAnalysis>(M);
    // A family's own network may be a constant, which ranks no choices.
    const Network *Own = network(familyOf(M), "default");
    const Network *Shared = network("default", familyOf(M));
    std::optional<Guesser> Guess, Guide;
    std::vector<Plan> Plans;
    for (Function &F : M) {
      if (F.isDeclarationForLinker() || !Bounds.isAtLevel(F) ||
          isProtected(F) ||
          (Profile.hasProfileSummary() &&
           Profile.isFunctionHotInCallGraph(
               &F, FAM.getResult<BlockFrequencyAnalysis>(F))))
        continue;
      auto &LI = FAM.getResult<LoopAnalysis>(F);
      auto &TLI = FAM.getResult<TargetLibraryAnalysis>(F);
      std::optional<unsigned> Traits = traitsOf(F, LI, TLI);
      if (!Traits)
        continue;
      SmallVector<bool> Spare = spareTailCalls(F, TLI);
      Plan &One =
          Plans.emplace_back(Plan{&F, {}, shapeOf(F, LI, Spare), Spare});
      One.Offered = allowedWith(*Traits) & Usable;
      if (Own && !Guess)
        Guess.emplace(*Own, One.Features, M);
      if (Shared && AsksAll && !Guide)
        Guide.emplace(*Shared, One.Features, M);
      if (Guess) {
        Guess->ask(One, One.Offered & Guessed);
        for (auto [Index, Logit] : std::exchange(One.Odds, {}))
          One.Chosen |= Logit > 0 ? only(Index) : 0;
      }
      if (Guide)
        Guide->ask(One, One.Offered);
      if (!Skips)
        continue;
      EarlySkips::Record Early = Skips->of(F);
      One.Key = {Ids->of(F).Name, Early.Body};
      if (std::optional<ChoiceSet> Fixed = fixedChoices(One.Key))
        One.Chosen = (*Fixed & One.Offered) | Early.Skipped;
      One.Offered |= Early.Offered;
    }
    return Plans;
  }

  const Network *network(StringRef First, StringRef Second) const {
    for (StringRef Key : {First, Second})
      if (auto Found = P.Networks.find(Key.str()); Found != P.Networks.end())
        return &Found->second;
    return nullptr;
  }

  /// compiler_opt.advisor.plugin_route reads this.
  Error writeTrace(const Module &M, ArrayRef<Plan> Plans) const {
    json::Array Names, Functions;
    for (const Plan &One : Plans) {
      if (Names.empty())
        Names = json::Array(make_first_range(One.Features));
      Functions.push_back(json::Array{
          asUTF8(One.Key.first), One.Key.second, One.Offered, One.Chosen,
          json::Array(make_second_range(One.Features)), One.Sizes});
    }
    json::Value Trace =
        json::Object{{"module", asUTF8(M.getModuleIdentifier())},
                     {"features", std::move(Names)},
                     {"functions", std::move(Functions)}};
    static std::atomic<unsigned> Count;
    std::string Path = (Job.TraceFolder + "/passes." + Twine(Count++)).str();
    return writeToOutput(Path, [&](raw_ostream &OS) {
      OS << Trace;
      return Error::success();
    });
  }

  const Request &Job;
  const PassPolicy &P;
  const Limits &Bounds;
  TargetMachine &Machine;
  /// Is set from the first inliner until the choices are made.
  std::optional<StringRef> Stage;
  std::optional<Identities> Ids;
  std::optional<EarlySkips> Skips;
};

thread_local std::shared_ptr<Chooser> ThisPipeline;

struct ChoosingPass : PassInfoMixin<ChoosingPass> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    return State->run(M, MAM);
  }
  std::shared_ptr<Chooser> State;
};

} // namespace

void registerChooser(PassBuilder &Builder, const Request &Job) {
  releaseOptions(); // ThinLTO may follow a full LTO in one link.
  ThisPipeline = nullptr;
  TargetMachine *Machine = machineOf(Builder);
  if (!Job.ThePolicy.Passes || LLVM_VERSION_MAJOR > LastCheckedRelease ||
      !Machine || !isKnownTarget(Machine->getTargetTriple()) ||
      Machine->getOptLevel() == CodeGenOptLevel::None)
    return;
  auto State = ThisPipeline = std::make_shared<Chooser>(Job, *Machine);
  auto Add = [State](ModulePassManager &Passes, auto...) {
    Passes.addPass(ChoosingPass{{}, State});
  };
  Builder.registerOptimizerLastEPCallback(Add);
  Builder.registerFullLinkTimeOptimizationLastEPCallback(Add);
  if (auto *Hooks = Builder.getPassInstrumentationCallbacks();
      Hooks && State->needsKeys())
    Hooks->registerShouldRunOptionalPassCallback(
        [State](StringRef Pass, llvm::Any Unit) {
          return State->allows(Pass, std::move(Unit));
        });
}

void noteInliner(Module &M, FunctionAnalysisManager &FAM, StringRef Stage) {
  if (ThisPipeline)
    ThisPipeline->noteInliner(M, FAM, Stage);
}

} // namespace compiler_opt::passes
