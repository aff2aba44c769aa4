//===- PassPolicy.h - What a policy and a request say of passes -*- C++ -*-===//
//
// The twin of compiler_opt.policy.passes, and of advice.PassQuestion.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_PASSES_PASSPOLICY_H
#define COMPILER_OPT_PASSES_PASSPOLICY_H

#include "Choices.h"
#include "advisor/Network.h"
#include <map>

namespace compiler_opt::passes {

/// A function's name, as Identities gives it, and bodyOf it after inlining.
using BodyKey = std::pair<std::string, std::string>;

struct PassPolicy {
  /// By family of processors, or else under "default".
  std::map<std::string, Network> Networks;
  std::map<BodyKey, ChoiceSet> Overrides;
  /// Whether inlining is clang's alone, even under --measure.
  bool IsAlone = false;
};

/// Flips some choices together, and measures the function.
struct Tweak {
  enum Fate { Undone, KeptIfSmaller, Kept };
  ChoiceSet Flips = 0;
  Fate After = Undone;
};

struct PassQuestion {
  NamedSet Start;
  std::vector<Tweak> Tweaks;
};

bool fromJSON(const llvm::json::Value &, PassPolicy &, llvm::json::Path);
bool fromJSON(const llvm::json::Value &, PassQuestion &, llvm::json::Path);

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_PASSPOLICY_H
