//===- Foreign.cpp - An advisor for someone else's SavedModel -------------===//
//
// This stands in for the advisor plugin where the model is no policy of ours.
// TensorFlow has compiled it ahead of time into InlinerSizeModel, and LLVM's
// ReleaseModeModelRunner asks it, as in an LLVM that was built with it. The
// safety rules stand between them.
//
//===----------------------------------------------------------------------===//

#include "InlinerSizeModel.h"
#include "advisor/SafeAdvisor.h"
#include "llvm/Analysis/ReleaseModeModelRunner.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace compiler_opt {
namespace {

const Limits ForSize;
thread_local ModuleAnalysisManager *CurrentManager = nullptr;

class ForeignAdvisor final : public SafeAdvisor {
public:
  ForeignAdvisor(Module &M, FunctionAnalysisManager &FAM, InlineParams Params,
                 InlineContext Context)
      : SafeAdvisor(M, *CurrentManager, FAM, Params, Context, ForSize) {
    ModelRunner = std::make_unique<ReleaseModeModelRunner<InlinerSizeModel>>(
        M.getContext(), featureSpecs(), DecisionName);
  }

private:
  Decision decide(CallBase &, bool) override {
    return {ModelRunner->evaluate<int64_t>() != 0, "policy"};
  }
};

InlineAdvisor *createAdvisor(Module &M, FunctionAnalysisManager &FAM,
                             InlineParams Params, InlineContext Context) {
  if (Context.Pass == InlinePass::EarlyInliner || !ForSize.isAtLevel(M))
    return new DefaultInlineAdvisor(M, FAM, Params, Context);
  if (stageName(Context.LTOPhase).ends_with("compile"))
    Safety::prepareForLink(M, ForSize);
  return new ForeignAdvisor(M, FAM, Params, Context);
}

void registerAdvisor(PassBuilder &Builder) {
  Builder.registerAnalysisRegistrationCallback([](ModuleAnalysisManager &MAM) {
    CurrentManager = &MAM;
    MAM.registerPass([] { return PluginInlineAdvisorAnalysis(createAdvisor); });
  });
}

} // namespace
} // namespace compiler_opt

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "compiler-opt", LLVM_VERSION_STRING,
          compiler_opt::registerAdvisor};
}
