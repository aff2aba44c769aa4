//===- Shape.h - The features of a function's body --------------*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_SHAPE_H
#define COMPILER_OPT_PASSES_SHAPE_H

#include "llvm/Analysis/LoopInfo.h"

namespace compiler_opt::passes {

/// Names and values. The names are the same for every function.
using Shape = llvm::SmallVector<std::pair<llvm::StringRef, int64_t>, 96>;

/// Describes F as the code generator will get it. Nothing depends on its name
/// or its callers, so that functions which the linker folds stay alike.
Shape shapeOf(const llvm::Function &F, const llvm::LoopInfo &LI,
              llvm::ArrayRef<bool> SpareTailCalls);

/// Returns a name that changes with F's code, but not with its place in a file.
std::string bodyOf(const llvm::Function &F);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_SHAPE_H
