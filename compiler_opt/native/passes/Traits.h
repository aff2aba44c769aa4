//===- Traits.h - What a choice may ask of a function -----------*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_TRAITS_H
#define COMPILER_OPT_PASSES_TRAITS_H

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Instructions.h"

namespace compiler_opt::passes {

enum Trait : unsigned {
  Any = 0,

  // Without these, a choice would only waste a measurement.
  Branches = 1 << 0,
  Loops = 1 << 1,
  Switches = 1 << 2,
  /// It is built with -Oz, and that does not bring the machine outliner.
  MinSize = 1 << 3,
  /// The target has them, as WebAssembly has not.
  Registers = 1 << 4,

  // Without these, a choice could do harm.
  /// An operand of an asm statement may be a constant only in the form that it
  /// has now.
  NoAssembly = 1 << 5,
  /// It is not cold and has no profile, by which its section would be named.
  NoProfile = 1 << 6,
  /// It has no arithmetic for which another form could call the runtime.
  PlainArithmetic = 1 << 7,
  /// None of its last calls may lead back to it. Such a chain runs in constant
  /// stack only as long as each stays a tail call.
  EndsPlainly = 1 << 8,
  /// Any that may is followed by a return, and not by a branch to one.
  EndsInReturns = 1 << 9,
  /// spareTailCalls gives some.
  SpareTailCalls = 1 << 10,
  /// It is small enough for a pass that takes quadratic time in its blocks.
  FewBlocks = 1 << 11,
};

/// Returns F's traits; or nothing if F must come out as clang makes it.
std::optional<unsigned> traitsOf(const llvm::Function &F,
                                 const llvm::LoopInfo &LI,
                                 const llvm::TargetLibraryInfo &TLI);

/// Returns, for each call of F in turn, whether it is a tail call that need
/// not be one.
llvm::SmallVector<bool> spareTailCalls(const llvm::Function &F,
                                       const llvm::TargetLibraryInfo &TLI);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_TRAITS_H
