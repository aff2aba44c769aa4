//===- Network.h - A stored network, and inference --------------*- C++ -*-===//

#ifndef COMPILER_OPT_NETWORK_H
#define COMPILER_OPT_NETWORK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"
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
  using Sums = llvm::SmallVector<float, 256>;

  std::vector<std::string> Features;
  std::vector<float> Mean;
  std::vector<float> Scale;
  std::vector<Layer> Layers;

  /// Returns the log-odds of yes, given values in the order of Features.
  float logit(llvm::ArrayRef<int64_t> Values) const {
    return finish(firstSums(Values));
  }

  /// Returns what the first layer makes of the values.
  Sums firstSums(llvm::ArrayRef<int64_t> Values) const;
  /// Returns the log-odds if an input that was 0 in First is 1.
  float logitWithOne(Sums First, size_t Input) const;

private:
  float normalised(size_t Input, int64_t Value) const;
  float finish(Sums First) const;
};

bool fromJSON(const llvm::json::Value &, Network &, llvm::json::Path);

} // namespace compiler_opt

#endif // COMPILER_OPT_NETWORK_H
