//===- BodyHash.h - Telling when two bodies have the same size --*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_BODYHASH_H
#define COMPILER_OPT_MEASURE_BODYHASH_H

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Function.h"

namespace compiler_opt::measure {

/// Returns a hash of what the code generator reads in F. Most names are left
/// out, so the instances of a template often agree. Two hashes can be compared
/// only for equality, and only within one LLVMContext.
uint64_t hashBody(const llvm::Function &F, const llvm::TargetLibraryInfo &TLI);

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_BODYHASH_H
