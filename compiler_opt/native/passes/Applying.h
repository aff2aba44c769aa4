//===- Applying.h - The choices that change a function's IR -----*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_APPLYING_H
#define COMPILER_OPT_PASSES_APPLYING_H

#include "Choices.h"
#include "common/LocalPasses.h"

namespace compiler_opt::passes {

/// Makes the edits of Set in F, and runs its late passes. F may be a copy, so
/// Spare is what spareTailCalls gave for the original.
void applyToIR(llvm::Function &F, ChoiceSet Set, llvm::ArrayRef<bool> Spare,
               LocalPasses &Runner);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_APPLYING_H
