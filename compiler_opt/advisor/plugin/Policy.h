//===- Policy.h - A policy file, and inference ------------------*- C++ -*-===//
//
// The twin of the Python package compiler_opt.policy. docs/formats.md describes
// the file.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_POLICY_H
#define COMPILER_OPT_POLICY_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"
#include <map>
#include <optional>
#include <string>
#include <tuple>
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

  bool refuses(int64_t CostEstimate, int64_t CalleeUsers) const {
    return CostEstimate > MaxCost &&
           CostEstimate * (CalleeUsers - 2) > MaxGrowth;
  }
};

/// Fixed answers for particular calls.
class Overrides {
public:
  std::optional<bool> find(llvm::StringRef Caller, llvm::StringRef Callee,
                           int64_t Occurrence) const;

  friend bool fromJSON(const llvm::json::Value &, Overrides &,
                       llvm::json::Path);

private:
  /// By callee, caller and occurrence; ("", -1) stands for every call.
  std::map<std::tuple<std::string, std::string, int64_t>, bool> Answers;
};

struct Policy {
  /// Without a network, the policy follows clang's heuristic.
  std::optional<Network> Net;
  std::optional<Guard> GrowthGuard;
};

/// What the plugin is to do in this process.
struct Request {
  Policy ThePolicy;
  Overrides Forced;
  /// If set, decisions are drawn at random with the network's odds.
  std::optional<int64_t> Seed;
  /// If not empty, the file that gets every decision and its features.
  std::string TracePath;

  /// Reads the policy that lies beside the plugin. Without one, reads the
  /// request that $COMPILER_OPT_REQUEST names, which is how training calls.
  static llvm::Expected<Request> load();
};

} // namespace compiler_opt

#endif // COMPILER_OPT_POLICY_H
