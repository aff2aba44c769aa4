//===- Gate.h - Choices in the code generator -------------------*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_GATE_H
#define COMPILER_OPT_PASSES_GATE_H

#include "Choices.h"
#include "llvm/IR/Module.h"

namespace compiler_opt::passes {

/// Has this thread's next run of the code generator, which must be on M, follow
/// the choices for each symbol.
void gateCodeGen(llvm::Module &M, llvm::StringMap<ChoiceSet> Chosen);

/// Puts LLVM's options back as the build gave them.
void releaseOptions();

/// Returns the choices that cannot be made with the build's options. All of a
/// process shares them, so if it HasThreads, that is all which set one.
ChoiceSet barredByOptions(bool HasThreads);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_GATE_H
