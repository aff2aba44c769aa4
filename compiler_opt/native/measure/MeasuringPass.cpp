//===- MeasuringPass.cpp - The measuring inliner's place in a build -------===//
//
// Linked with the advisor, this file makes the plugin of `--measure`. The pass
// runs last, when functions are as the code generator will get them. It cannot
// take an inlining back, so it has the advisor leave it the doubtful ones.
//
//===----------------------------------------------------------------------===//

#include "Scratch.h"
#include "Search.h"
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
/// In a whole program, last calls would merge most code into a few functions,
/// too large to measure. So those wait whose callee costs more than this.
constexpr int64_t MaxCostOfEarlyLastCall = 1200;
/// A larger caller takes too long to measure for each of its calls.
constexpr unsigned MaxInstructionsOfDoubtfulCaller = 500;

/// What the advisor has told of the pipeline that this thread is running.
struct Step {
  const Policy *P = nullptr;
  StringRef Stage;
};
thread_local Step Current;

class MeasuringPass : public PassInfoMixin<MeasuringPass> {
public:
  explicit MeasuringPass(const TargetMachine &Machine) : Machine(Machine) {}

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    // Under LTO the link measures. A fat object comes by here a second time, to
    // have machine code as well.
    if (Current.Stage.ends_with("compile") &&
        !M.getNamedMetadata("llvm.embedded.objects"))
      return PreservedAnalyses::all();
    auto [P, Stage] = std::exchange(Current, {});
    if (!P || !P->Bounds.isAtLevel(M))
      return PreservedAnalyses::all();
    MAM.getResult<ProfileSummaryAnalysis>(M); // For the rule on hot calls.
    auto &FAM =
        MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    // Tuning has asked the real link about shared bodies; a guess cannot add.
    Link TheLink(/*SharedBodiesStay=*/P->Tuned.has_value());
    if (!Search(M, FAM, Machine, P->Bounds, Stage.ends_with("link"), TheLink)
             .run())
      return PreservedAnalyses::all();
    MAM.invalidate(M, PreservedAnalyses::none());
    GlobalDCEPass().run(M, MAM);
    return PreservedAnalyses::none();
  }

private:
  const TargetMachine &Machine;
};

/// A plugin is not given the target machine, whose options shape the code. An
/// explicit instantiation may name PassBuilder's, though it is private.
TargetMachine *machineOf(PassBuilder &Builder);
template <TargetMachine *PassBuilder::*Member> struct MachineAccess {
  friend TargetMachine *machineOf(PassBuilder &Builder) {
    return Builder.*Member;
  }
};
template struct MachineAccess<&PassBuilder::TM>;

class Measuring final : public SecondPass {
public:
  Measuring() { Linked = this; }

  void registerWith(PassBuilder &Builder) const override {
    Current = {};
    TargetMachine *Machine = machineOf(Builder);
    if (!Machine)
      return;
    auto Add = [Machine](ModulePassManager &Passes, auto...) {
      Passes.addPass(MeasuringPass(*Machine));
    };
    Builder.registerOptimizerLastEPCallback(Add);
    Builder.registerFullLinkTimeOptimizationLastEPCallback(Add);
  }

  bool begin(const Module &M, StringRef Stage, const Policy &P) const override {
    Triple Target(M.getTargetTriple());
    if (!Meter::knows(Target))
      return false;
    Current = {&P, Stage};
    // Tuned answers are right only beside the policy's other answers. wasm-ld
    // loads no plugin, and a distributed ThinLTO backend none either.
    return !P.Tuned && Stage != "thin-compile" &&
           !(Target.isWasm() && Stage == "full-compile");
  }

  bool defers(CallBase &CB, int64_t Cost, bool ClangInlines,
              const Safety &Rules) const override {
    const Function &Caller = *CB.getCaller(), &Callee = *CB.getCalledFunction();
    // Such a body is gone by the time of the second pass.
    if (Callee.hasAvailableExternallyLinkage() ||
        Caller.hasAvailableExternallyLinkage())
      return false;
    if (Rules.rule(CB, /*ClangInlines=*/false))
      return false;
    // The link asks again, and knows every caller.
    if (Current.Stage == "full-compile")
      return true;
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
};

const Measuring Instance;

} // namespace
} // namespace compiler_opt::measure
