// Puts an ahead-of-time model behind LLVM's own ReleaseModeModelRunner, as an
// LLVM that was built with the model does.

#include "InlinerSizeModel.h"
#include "llvm/Analysis/InlineModelFeatureMaps.h"
#include "llvm/Analysis/MLInlineAdvisor.h"
#include "llvm/Analysis/ReleaseModeModelRunner.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

static ModuleAnalysisManager *Manager;

static InlineAdvisor *create(Module &M, FunctionAnalysisManager &, InlineParams,
                             InlineContext) {
  auto Runner = [&M](const std::vector<TensorSpec> &Features) {
    return std::make_unique<ReleaseModeModelRunner<InlinerSizeModel>>(
        M.getContext(), Features, DecisionName);
  };
  return new MLInlineAdvisor(M, *Manager, Runner,
                             [](CallBase &) { return false; });
}

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "aot", "", [](PassBuilder &Builder) {
            Builder.registerAnalysisRegistrationCallback(
                [](ModuleAnalysisManager &MAM) {
                  Manager = &MAM;
                  MAM.registerPass(
                      [] { return PluginInlineAdvisorAnalysis(create); });
                });
          }};
}
