//===- EarlySkips.h - Skipping IR passes for one function -------*- C++ -*-===//
//
// A function's turn starts once the inliner has done with it. That is also when
// its body gets the name by which overrides know it.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_PASSES_EARLYSKIPS_H
#define COMPILER_OPT_PASSES_EARLYSKIPS_H

#include "PassPolicy.h"
#include "common/LocalPasses.h"

namespace compiler_opt::passes {

class EarlySkips {
public:
  struct Record {
    std::string Body;
    ChoiceSet Offered = 0, Skipped = 0;
  };
  /// Returns the choices that are wanted for a function with some body.
  using Wishes =
      std::function<ChoiceSet(const llvm::Function &, const std::string &)>;

  EarlySkips(llvm::FunctionAnalysisManager &FAM, Wishes Wanted)
      : FAM(FAM), Wanted(std::move(Wanted)) {}

  /// Returns whether the pass of this class is to run on a function or a loop.
  bool allows(llvm::StringRef Pass, llvm::Any Unit);

  /// Returns what became of F, to which no pass need have come.
  Record of(const llvm::Function &F) const;

private:
  llvm::FunctionAnalysisManager &FAM;
  Wishes Wanted;
  llvm::StringMap<Record> BySymbol;
};

/// Simplifies F in full if that takes away a use of a symbol which might be
/// undefined, as a skipped pass would have. Returns whether it did.
bool makeUpForSkips(llvm::Function &F, const llvm::TargetLibraryInfo &TLI,
                    LocalPasses &Runner);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_EARLYSKIPS_H
