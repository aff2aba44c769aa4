//===- Safety.h - The rules that bind every inliner of ours -----*- C++ -*-===//
//
// A build that works with clang must work with us. Whatever wants to depart
// from clang's own decision about a call asks here first. docs/safety.md states
// the rules.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_SAFETY_H
#define COMPILER_OPT_SAFETY_H

#include "Dependence.h"
#include "Limits.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/PassManager.h"
#include "llvm/IR/ValueHandle.h"

namespace compiler_opt {

/// An answer that no policy, override or measurement may change.
struct Ruling {
  bool Inline;
  /// Completes "... by compiler-opt's rule for", such as "named sections".
  llvm::StringRef Reason;
  /// Whether clang is overruled, and must be in a later stage of LTO too.
  bool IsForGood = false;
};

/// Returns the bytes of F's local variables that are in memory.
uint64_t bytesOfLocals(const llvm::Function &F);

/// Returns whether -Wframe-larger-than might warn of F, given More bytes.
bool isNearFrameWarning(const llvm::Function &F, uint64_t More = 0);

/// The rules, as they apply to one module. Functions are known by name, so ask
/// about the module's own calls and not about those of a clone.
class Safety {
public:
  /// Reads M as it is now. AtLink is true in the link stage of LTO.
  Safety(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
         const Limits &Bounds, bool AtLink);

  /// Returns why F must stay as clang makes it, or "" if it need not.
  llvm::StringRef protects(const llvm::Function &F) const;

  /// Returns whether that is so of its machine code too, and not only of what
  /// is inlined and folded in it.
  bool protectsCode(const llvm::Function &F) const {
    return !KeptWhole.reason(F).empty();
  }

  /// Returns whether F is so large, and has or had so many calls, that reading
  /// it for each of them would take quadratic time. All of them get a ruling.
  bool isCostlyToRead(const llvm::Function &F) const;

  /// Returns the answer for a direct call of a defined function, if a rule
  /// fixes it. A pass that runs after clang's inliner gives false for
  /// ClangInlines, and leaves alone every call that gets a ruling.
  std::optional<Ruling> rule(llvm::CallBase &CB, bool ClangInlines) const;

  /// Says that clang's inliner has finished with the module.
  void noteClangHasDecided() { Decisive = {}; }

  /// Must be called just before CB is inlined, to keep track of frames.
  void noteInlining(const llvm::CallBase &CB, bool ClangInlines);

  /// In the compile stage of LTO, writes into M what the link stage cannot find
  /// out for itself. It leaves code of another level untouched.
  static void prepareForLink(llvm::Module &M, const Limits &Bounds);

private:
  bool mayBeRedirected(const llvm::Function &F) const;
  void markCallsThatStay(const llvm::CallBase &CB, bool ClangInlines);
  bool isHot(llvm::CallBase &CB) const;
  std::optional<Ruling> ruleOnFrames(const llvm::CallBase &CB,
                                     bool ClangInlines) const;
  uint64_t bytesBrought(const llvm::CallBase &CB, bool ClangInlines) const;

  llvm::FunctionAnalysisManager &FAM;
  const Limits &Bounds;
  const bool AtLink;
  std::optional<int64_t> MaxFrameGrowth;
  KeptFunctions Kept, KeptWhole;
  /// Clang decides within these, but others may inline them as they like.
  KeptFunctions Decisive;
  llvm::StringSet<> OnCycle;
  mutable llvm::StringSet<> CostlyToRead;
  /// The bytes of each function's locals that are where they are through us.
  llvm::StringMap<uint64_t> Added;
  /// The calls that were marked for the sake of their latest copies.
  llvm::SmallVector<llvm::WeakVH> Marked;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_SAFETY_H
