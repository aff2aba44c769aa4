//===- Options.h - A policy's options for a whole build ---------*- C++ -*-===//

#ifndef COMPILER_OPT_OPTIONS_H
#define COMPILER_OPT_OPTIONS_H

#include "Policy.h"
#include "llvm/Passes/PassBuilder.h"

namespace compiler_opt {

/// Has a pipeline apply P's options. It goes before the choice of passes, which
/// is made for the code that they leave.
void registerOptions(llvm::PassBuilder &Builder, const Policy &P);

/// Tells that pipeline that an inliner starts. Stage is the stage of an LTO
/// build, or "".
void startOptions(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
                  const Policy &P, llvm::StringRef Stage);

} // namespace compiler_opt

#endif // COMPILER_OPT_OPTIONS_H
