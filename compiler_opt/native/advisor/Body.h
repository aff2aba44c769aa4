//===- Body.h - The features of a function's instructions -------*- C++ -*-===//

#ifndef COMPILER_OPT_BODY_H
#define COMPILER_OPT_BODY_H

#include "Features.h"
#include "llvm/Analysis/TargetTransformInfo.h"

namespace compiler_opt {

/// Returns a rough guess at the size of I's machine code.
int64_t guessBytes(const llvm::Instruction &I);

/// Counts what F's first instructions do.
void describeBody(const llvm::Function &F, const llvm::TargetTransformInfo &TTI,
                  FunctionFeatures &Out);

/// Describes what inlining Callee spares: saving registers, and returning.
void describeEdges(const llvm::Function &Callee, CallFeatures &Out);

} // namespace compiler_opt

#endif // COMPILER_OPT_BODY_H
