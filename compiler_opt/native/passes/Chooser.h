//===- Chooser.h - Which passes each function gets --------------*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_CHOOSER_H
#define COMPILER_OPT_PASSES_CHOOSER_H

#include "advisor/Policy.h"
#include "llvm/Passes/PassBuilder.h"

namespace compiler_opt::passes {

/// Puts the chooser last in this thread's pipeline, if Job's policy has passes.
void registerChooser(llvm::PassBuilder &Builder, const Request &Job);

/// Says that the pipeline has reached an inliner. Stage is as stageName gives
/// it. A pipeline that has none keeps clang's passes.
void noteInliner(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
                 llvm::StringRef Stage);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_CHOOSER_H
