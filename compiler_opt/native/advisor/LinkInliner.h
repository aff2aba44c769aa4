//===- LinkInliner.h - An inliner for calls that waited ---------*- C++ -*-===//
//
// Full LTO's own inliner simplifies nothing between two inlinings, as it
// expects the compiles to have done most of them. Where those left calls
// to the link, it would see each callee with the locals and dead code of all
// that went into it. So the link gets an inliner like a compile's, ahead of its
// own.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_LINK_INLINER_H
#define COMPILER_OPT_LINK_INLINER_H

#include "common/Compat.h"
#include "common/Limits.h"
#include "common/Queries.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/FunctionAttrs.h"
#include "llvm/Transforms/IPO/GlobalOpt.h"
#include "llvm/Transforms/IPO/Inliner.h"

namespace compiler_opt {

constexpr char AskedAttribute[] = "compiler-opt-asked";

/// Marks the calls that the policy has kept.
struct CloseCallsPass : llvm::PassInfoMixin<CloseCallsPass> {
  /// Whether it has run in this thread's pipeline.
  static inline thread_local bool HasRun = false;

  llvm::PreservedAnalyses run(llvm::Module &M, llvm::ModuleAnalysisManager &) {
    for (llvm::Function &F : M)
      for (llvm::Instruction &I : llvm::instructions(F))
        if (definedCallee(I))
          llvm::cast<llvm::CallBase>(I).addFnAttr(
              llvm::Attribute::get(M.getContext(), AskedAttribute));
    HasRun = true;
    return llvm::PreservedAnalyses::none();
  }
};

/// Advises the link's own inliner, which is left the calls that have only
/// become direct since, as by devirtualisation.
class LateAdvisor final : public llvm::InlineAdvisor {
public:
  LateAdvisor(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
              llvm::InlineParams Params, llvm::InlineContext Context)
      : InlineAdvisor(M, FAM, Context), Clang(M, FAM, Params, Context) {}

private:
  std::unique_ptr<llvm::InlineAdvice>
  getAdviceImpl(llvm::CallBase &CB) override {
    if (!CB.hasFnAttr(AskedAttribute) || !CB.getCaller()->hasOptSize())
      return Clang.getAdvice(CB);
    return std::make_unique<llvm::InlineAdvice>(this, CB, getCallerORE(CB),
                                                false);
  }

  llvm::DefaultInlineAdvisor Clang;
};

/// Runs some passes on the modules or functions for which a condition holds.
template <typename Unit>
struct OnlyIfPass : llvm::PassInfoMixin<OnlyIfPass<Unit>> {
  using Condition = std::function<bool(const Unit &)>;

  OnlyIfPass(Condition Holds, llvm::PassManager<Unit> Passes)
      : Holds(std::move(Holds)), Passes(std::move(Passes)) {}

  llvm::PreservedAnalyses run(Unit &IR, llvm::AnalysisManager<Unit> &AM) {
    return Holds(IR) ? Passes.run(IR, AM) : llvm::PreservedAnalyses::all();
  }

  Condition Holds;
  llvm::PassManager<Unit> Passes;
};

/// Code that Bounds leaves to clang is not simplified again.
inline void addLinkInliner(llvm::PassBuilder &Builder,
                           llvm::ModulePassManager &Passes,
                           llvm::OptimizationLevel Level, const Limits &Bounds,
                           OnlyIfPass<llvm::Module>::Condition IsWanted) {
  using namespace llvm;
  ModuleInlinerWrapperPass Inliner(
      inlineParams(Level),
      /*MandatoryFirst=*/true,
      {ThinOrFullLTOPhase::FullLTOPostLink, InlinePass::CGSCCInliner});
  Inliner.getPM().addPass(createCGSCCToFunctionPassAdaptor(OnlyIfPass<Function>(
      [&Bounds](const Function &F) {
        return Bounds.isAtLevel(F) && !Bounds.excludes(F);
      },
      Builder.buildFunctionSimplificationPipeline(levelOfOz(),
                                                  ThinOrFullLTOPhase::None))));
  Inliner.getPM().addPass(PostOrderFunctionAttrsPass());
  ModulePassManager All;
  All.addPass(GlobalOptPass());
  All.addPass(std::move(Inliner));
  All.addPass(CloseCallsPass());
  Passes.addPass(OnlyIfPass<Module>(std::move(IsWanted), std::move(All)));
}

} // namespace compiler_opt

#endif // COMPILER_OPT_LINK_INLINER_H
