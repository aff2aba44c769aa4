//===- Policy.h - A policy file, and a request ------------------*- C++ -*-===//
//
// The twin of the Python package compiler_opt.policy. docs/formats.md describes
// the file.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_POLICY_H
#define COMPILER_OPT_POLICY_H

#include "Network.h"
#include "Tuning.h"
#include "common/Limits.h"
#include "passes/PassPolicy.h"
#include "llvm/Support/JSON.h"
#include <optional>
#include <string>
#include <vector>

namespace compiler_opt {

/// Refuses to copy a large callee into many callers.
struct Guard {
  int64_t MaxCost = 0;
  int64_t MaxGrowth = 0;
  std::optional<int64_t> MaxCalleeCost;
  std::optional<int64_t> MaxSoftFloatGrowth;

  bool refuses(int64_t CostEstimate, int64_t CalleeUsers,
               int64_t SoftFloatGrowth) const {
    if (MaxCalleeCost && CostEstimate > *MaxCalleeCost)
      return true;
    if (MaxSoftFloatGrowth && SoftFloatGrowth > *MaxSoftFloatGrowth)
      return true;
    return CostEstimate > MaxCost &&
           CostEstimate * (CalleeUsers - 2) > MaxGrowth;
  }
};

struct Policy {
  /// Without a network, the policy follows clang's heuristic.
  std::optional<Network> Net;
  std::optional<Guard> GrowthGuard;
  std::optional<Tuning> Tuned;
  /// Without these, every function gets clang's passes.
  std::optional<passes::PassPolicy> Passes;
  /// Words for the whole build, as compiler_opt.policy.options describes them.
  std::vector<std::string> Options;
  Limits Bounds;
};

/// Asks how large some functions would be if some calls had other answers.
struct Question {
  Overrides Changes;
  std::vector<std::string> Functions;
};

/// What the plugin is to do in this process.
struct Request {
  Policy ThePolicy;
  /// Answers that go before all of the policy's.
  Overrides Forced;
  /// The measuring plugin answers these in the trace, and makes no code.
  std::vector<Question> Questions;
  /// For those, the functions that the linker keeps as things are.
  std::vector<std::string> InBinary;
  /// Likewise, for the passes of the functions with these names.
  std::map<std::string, passes::PassQuestion> PassQuestions;
  /// If set, decisions are drawn at random with the network's odds.
  std::optional<int64_t> Seed;
  /// If not empty, the folder that gets every decision and its features.
  std::string TraceFolder;
  /// If not empty, the IR2Vec vocabulary.
  std::string VocabularyPath;

  /// In a compiler that has its policy inside, the text of that policy.
  static inline llvm::StringRef Builtin;

  /// Reads that policy, or the one that lies beside the plugin. Without either,
  /// reads the request that $COMPILER_OPT_REQUEST names, as training calls.
  static llvm::Expected<Request> load();
};

} // namespace compiler_opt

#endif // COMPILER_OPT_POLICY_H
