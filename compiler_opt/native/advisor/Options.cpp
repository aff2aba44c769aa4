//===- Options.cpp - A policy's options for a whole build -----------------===//
//
// compiler_opt.policy.options has the list. They act only in the stage that
// generates the code, so under LTO each can be tried with a link alone.
//
//===----------------------------------------------------------------------===//

#include "Options.h"
#include "Unaligned.h"
#include "passes/Protection.h"
#include "passes/Traits.h"
#include "llvm/Support/CommandLine.h"
#include <mutex>

using namespace llvm;

namespace compiler_opt {
namespace {

/// Whether this thread's module has reached an inliner, in a stage that
/// generates its code; and whether that stage is a link.
thread_local bool HasStarted = false, StartedAtLink = false;

/// One that this LLVM lacks, or that the build sets itself, is left alone.
void setSwitches(const Policy &P) {
  static std::once_flag Once;
  std::call_once(Once, [&] {
    for (StringRef Word : P.Options) {
      if (!Word.consume_front("-"))
        continue;
      auto [Name, Value] = Word.split('=');
      if (cl::Option *Known = cl::getRegisteredOptions().lookup(Name);
          Known && !Known->getNumOccurrences())
        Known->addOccurrence(0, Name, Value);
    }
  });
}

/// A switch reaches all of a module, so all of it must be ours.
bool takesSwitches(const Module &M, const Limits &Bounds) {
  return Bounds.reasonToKeep(M).empty() && all_of(M, [&](const Function &F) {
           return F.isDeclarationForLinker() || F.hasOptNone() ||
                  (Bounds.isAtLevel(F) && !Bounds.excludes(F));
         });
}

bool hasExclusions(const Limits &Bounds) {
  return !Bounds.ExcludedFiles.empty() || !Bounds.ExcludedFunctions.empty();
}

SmallVector<unsigned> sharedWidths(const Policy &P) {
  SmallVector<unsigned> Widths;
  for (StringRef Word : P.Options)
    if (unsigned Bits;
        Word.consume_front("share-unaligned-") && !Word.getAsInteger(10, Bits))
      Widths.push_back(Bits);
  return Widths;
}

struct SharingPass : PassInfoMixin<SharingPass> {
  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    if (!std::exchange(HasStarted, false))
      return PreservedAnalyses::all();
    auto &FAM =
        MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    for (Function *F : to_vector(make_pointer_range(M)))
      if (!F->isDeclarationForLinker() && P->Bounds.isAtLevel(*F) &&
          !passes::isProtected(*F) &&
          passes::traitsOf(*F, FAM.getResult<LoopAnalysis>(*F),
                           FAM.getResult<TargetLibraryAnalysis>(*F)))
        shareUnalignedAccesses(*F, FAM.getResult<TargetIRAnalysis>(*F),
                               sharedWidths(*P), StartedAtLink);
    return PreservedAnalyses::none();
  }
  const Policy *P;
};

} // namespace

void registerOptions(PassBuilder &Builder, const Policy &P) {
  HasStarted = false;
  if (P.Options.empty() || LLVM_VERSION_MAJOR > passes::LastCheckedRelease)
    return;
  // ThinLTO's threads share the switches, so each sets them before its first
  // pass. Only that pipeline has the second of these points without the first.
  auto IsCompile = std::make_shared<bool>(false);
  Builder.registerPipelineStartEPCallback(
      [IsCompile](auto &&...) { *IsCompile = true; });
  Builder.registerPipelineEarlySimplificationEPCallback(
      [IsCompile, &P](auto &&...) {
        if (!*IsCompile && !hasExclusions(P.Bounds))
          setSwitches(P);
      });
  auto Add = [&P](ModulePassManager &Passes, auto...) {
    if (!sharedWidths(P).empty())
      Passes.addPass(SharingPass{{}, &P});
  };
  Builder.registerOptimizerLastEPCallback(Add);
  Builder.registerFullLinkTimeOptimizationLastEPCallback(Add);
}

void startOptions(Module &M, FunctionAnalysisManager &FAM, const Policy &P,
                  StringRef Stage) {
  if (P.Options.empty() || LLVM_VERSION_MAJOR > passes::LastCheckedRelease ||
      Stage.ends_with("compile") || HasStarted || !P.Bounds.isAtLevel(M))
    return;
  HasStarted = true;
  StartedAtLink = Stage.ends_with("link");
  if (!P.Passes) // Else the choice of passes does.
    passes::markProtected(M, FAM, P.Bounds, StartedAtLink);
  if (Stage != "thin-link" && takesSwitches(M, P.Bounds) &&
      !(StartedAtLink && hasExclusions(P.Bounds)))
    setSwitches(P);
}

} // namespace compiler_opt
