//===- Scratch.h - A module in which to try things --------------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_SCRATCH_H
#define COMPILER_OPT_MEASURE_SCRATCH_H

#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

namespace compiler_opt::measure {

/// A module with copies of a few functions, and declarations of what they use.
/// The copies have no debug information, so -g cannot sway a measurement.
class Scratch final : llvm::ValueMaterializer {
public:
  explicit Scratch(const llvm::Module &Original);

  /// Returns whether F's body means the same in another module.
  static bool canCopy(const llvm::Function &F);

  /// Returns the copy of F, with its body.
  llvm::Function &define(const llvm::Function &F);

  /// Returns the copy of a call in a function that was defined.
  llvm::CallBase &copyOf(const llvm::CallBase &Call);

  /// Returns whether a function is called here that the original module has
  /// not heard of, as when printf has become puts.
  bool needsNewSymbol() const;

private:
  llvm::Value *materialize(llvm::Value *V) override;
  llvm::GlobalValue *declare(const llvm::GlobalValue &GV);
  llvm::Constant *map(const llvm::Constant &C);
  void revealConstants();

  const llvm::Module &Original;
  llvm::Module Copy;
  llvm::ValueToValueMapTy Copies;
  /// The constants that were declared since revealConstants last ran.
  llvm::SmallVector<const llvm::GlobalVariable *> Constants;
};

/// Gives each value of a copy its uses in the original's order, by which some
/// passes break ties.
void matchUseOrder(const llvm::Function &Original, llvm::Function &Copy);

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_SCRATCH_H
