//===- Embedded.cpp - A model for -enable-ml-inliner=release --------------===//
//
// This is linked into libLLVM, with a model that TensorFlow compiled ahead of
// time. LLVM's MLInlineAdvisor asks the model through LLVM's
// ReleaseModeModelRunner, as in an LLVM that was built with it. The plugin's
// safety rules stand between them, so this writes the same code as the plugin.
//
// The linker's --wrap sends LLVM's calls of two of its functions here. The
// build supplies InlinerSizeModel.h and policy.json, and defines TRY_CREATE and
// GET_ADVISOR as the symbols of those functions.
//
//===----------------------------------------------------------------------===//

#include "InlinerSizeModel.h"
#include "advisor/SafeAdvisor.h"
#include "llvm/Analysis/ReleaseModeModelRunner.h"
#include "llvm/Support/Path.h"
#include <dlfcn.h>

using namespace llvm;

namespace compiler_opt {
namespace {

/// What a policy holds beside the network and guard, which are in the model.
struct Settings {
  Limits Bounds;
  std::string Vocabulary;
};

bool fromJSON(const json::Value &V, Settings &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("vocabulary", Out.Vocabulary) &&
         compiler_opt::fromJSON(V, Out.Bounds, P);
}

const Settings &settings() {
  static const char Text[] = {
#embed "policy.json" suffix(, 0)
  };
  static const Settings Parsed = cantFail(json::parse<Settings>(Text));
  return Parsed;
}

/// LLVM reads a vocabulary only from a file, which lies beside this library.
std::string vocabularyPath() {
  Dl_info Self;
  dladdr(reinterpret_cast<void *>(&settings), &Self);
  return (sys::path::parent_path(Self.dli_fname) + "/vocabulary.json").str();
}

class EmbeddedAdvisor final : public SafeAdvisor {
public:
  EmbeddedAdvisor(Module &M, ModuleAnalysisManager &MAM,
                  FunctionAnalysisManager &FAM, InlineParams Params,
                  InlineContext Context)
      : SafeAdvisor(M, MAM, FAM, Params, Context, settings().Bounds),
        OnlyRefuses(settings().Bounds.roles(M).answerer(
                        stageName(Context.LTOPhase)) == Role::Veto) {
    ModelRunner = std::make_unique<ReleaseModeModelRunner<InlinerSizeModel>>(
        M.getContext(), featureSpecs(), DecisionName);
  }

private:
  Decision decide(CallBase &, bool ClangInlines) override {
    if (OnlyRefuses && !ClangInlines)
      return {false, "heuristic"};
    return {ModelRunner->evaluate<int64_t>() != 0, "policy"};
  }

  const bool OnlyRefuses;
};

/// What tryCreate knows and does not tell getReleaseModeAdvisor.
thread_local InlineParams CurrentParams;
thread_local InlineContext CurrentContext;

} // namespace

using TryCreate = bool(InlineAdvisorAnalysis::Result *, InlineParams,
                       InliningAdvisorMode, const ReplayInlinerSettings &,
                       InlineContext);
TryCreate realTryCreate asm("__real_" TRY_CREATE);
TryCreate wrapTryCreate asm("__wrap_" TRY_CREATE);
decltype(getReleaseModeAdvisor) realGetAdvisor asm("__real_" GET_ADVISOR);
decltype(getReleaseModeAdvisor) wrapGetAdvisor asm("__wrap_" GET_ADVISOR);

bool wrapTryCreate(InlineAdvisorAnalysis::Result *This, InlineParams Params,
                   InliningAdvisorMode Mode,
                   const ReplayInlinerSettings &Replay, InlineContext Context) {
  CurrentParams = Params;
  CurrentContext = Context;
  return realTryCreate(This, Params, Mode, Replay, Context);
}

std::unique_ptr<InlineAdvisor>
wrapGetAdvisor(Module &M, ModuleAnalysisManager &MAM,
               std::function<bool(CallBase &)> Heuristic) {
  // As in any LLVM, an interactive channel comes before the model.
  if (std::unique_ptr<InlineAdvisor> Own = realGetAdvisor(M, MAM, Heuristic))
    return Own;
  auto &FAM = MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
  const Settings &S = settings();
  StringRef Stage = stageName(CurrentContext.LTOPhase);
  if (Stage.ends_with("compile"))
    Safety::prepareForLink(M, S.Bounds);
  if (!S.Bounds.isAtLevel(M) ||
      S.Bounds.roles(M).answerer(Stage) == Role::Heuristic)
    return std::make_unique<DefaultInlineAdvisor>(M, FAM, CurrentParams,
                                                  CurrentContext);
  if (!S.Vocabulary.empty())
    loadVocabulary(vocabularyPath(), M, MAM);
  return std::make_unique<EmbeddedAdvisor>(M, MAM, FAM, CurrentParams,
                                           CurrentContext);
}

} // namespace compiler_opt
