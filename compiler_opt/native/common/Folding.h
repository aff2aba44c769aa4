//===- Folding.h - Code that only inlining removes --------------*- C++ -*-===//

#ifndef COMPILER_OPT_FOLDING_H
#define COMPILER_OPT_FOLDING_H

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstrTypes.h"

namespace compiler_opt {

/// Returns whether inlining CB may remove a use of a symbol that nothing
/// defines, as in `if (size == 3) bad_size();` or `if (has_usb()) usb_init();`.
bool foldsCodeAway(llvm::CallBase &CB, const llvm::TargetLibraryInfo &TLI);

/// Returns whether F is small, and each of its calls removes such a use.
bool alwaysFoldsCodeAway(llvm::Function &F, const llvm::TargetLibraryInfo &TLI);

} // namespace compiler_opt

#endif // COMPILER_OPT_FOLDING_H
