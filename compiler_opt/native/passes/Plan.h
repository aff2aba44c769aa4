//===- Plan.h - One function's choices, as they are made --------*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_PLAN_H
#define COMPILER_OPT_PASSES_PLAN_H

#include "PassPolicy.h"
#include "Shape.h"

namespace compiler_opt::passes {

struct Plan {
  llvm::Function *F;
  /// Both are empty unless the policy has overrides, or a trace is wanted.
  BodyKey Key;
  Shape Features;
  llvm::SmallVector<bool> SpareTailCalls;
  ChoiceSet Offered = 0, Chosen = 0;
  /// The network's log-odds of each choice that it was asked about.
  llvm::SmallVector<std::pair<unsigned, float>> Odds = {};
  /// For a question, the bytes at its start and after each tweak.
  std::vector<std::optional<int64_t>> Sizes = {};
};

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_PLAN_H
