//===- Policy.h - A policy file, and inference ------------------*- C++ -*-===//
//
// The twin of the Python package compiler_opt.policy. docs/formats.md describes
// the file.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_POLICY_H
#define COMPILER_OPT_POLICY_H

#include "Tuning.h"
#include "common/Limits.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"
#include <optional>
#include <string>
#include <vector>

namespace compiler_opt {

/// A dense layer. Weights has one row for each input.
struct Layer {
  std::vector<float> Weights;
  std::vector<float> Bias;
};

/// A multi-layer perceptron over named features.
struct Network {
  std::vector<std::string> Features;
  std::vector<float> Mean;
  std::vector<float> Scale;
  std::vector<Layer> Layers;

  /// Returns the log-odds of inlining, given values in the order of Features.
  float logit(llvm::ArrayRef<int64_t> Values) const;
};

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
