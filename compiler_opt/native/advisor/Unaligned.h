//===- Unaligned.h - Sharing the code of unaligned accesses -----*- C++ -*-===//

#ifndef COMPILER_OPT_UNALIGNED_H
#define COMPILER_OPT_UNALIGNED_H

#include "llvm/Analysis/TargetTransformInfo.h"

namespace compiler_opt {

/// Turns F's loads and stores of these widths into calls of helpers, where the
/// processor would have to take them apart. The linker keeps one copy of each
/// helper, unless it is too late to tell it of them, as it is AtLink.
void shareUnalignedAccesses(llvm::Function &F,
                            const llvm::TargetTransformInfo &TTI,
                            llvm::ArrayRef<unsigned> Widths, bool AtLink);

} // namespace compiler_opt

#endif // COMPILER_OPT_UNALIGNED_H
