//===- Network.cpp - A stored network, and inference ----------------------===//

#include "Network.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Endian.h"
#include <algorithm>
#include <cmath>

using namespace llvm;

namespace compiler_opt {

/// Normalised inputs are clipped to this many standard deviations.
static constexpr float InputLimit = 6.0f;

static void addRow(const Layer &L, size_t Input, float X, Network::Sums &Out) {
  const float *Row = L.Weights.data() + Input * Out.size();
  float *Sums = Out.data();
  if (X != 0.0f)
    for (size_t J = 0, E = Out.size(); J < E; ++J)
      Sums[J] += X * Row[J];
}

float Network::normalised(size_t Input, int64_t Value) const {
  float X = static_cast<float>(Value);
  X = std::copysign(std::log(1.0f + std::fabs(X)), X);
  return std::clamp((X - Mean[Input]) * Scale[Input], -InputLimit, InputLimit);
}

Network::Sums Network::firstSums(ArrayRef<int64_t> Values) const {
  Sums Out(Layers.front().Bias.begin(), Layers.front().Bias.end());
  for (size_t I = 0; I < Values.size(); ++I)
    addRow(Layers.front(), I, normalised(I, Values[I]), Out);
  return Out;
}

float Network::logitWithOne(Sums First, size_t Input) const {
  addRow(Layers.front(), Input, normalised(Input, 1) - normalised(Input, 0),
         First);
  return finish(std::move(First));
}

float Network::finish(Sums In) const {
  for (const Layer &L : drop_begin(Layers)) {
    Sums Out(L.Bias.begin(), L.Bias.end());
    for (size_t I = 0; I < In.size(); ++I)
      addRow(L, I, std::max(In[I], 0.0f), Out);
    In = Out;
  }
  return In.front();
}

/// Reads the field Name: little-endian float32 values, in base64.
static bool mapFloats(json::ObjectMapper &O, StringLiteral Name,
                      std::vector<float> &Out, json::Path P) {
  std::string Text;
  std::vector<char> Bytes;
  if (!O.map(Name, Text))
    return false;
  if (errorToBool(decodeBase64(Text, Bytes))) {
    P.field(Name).report("expected base64");
    return false;
  }
  for (size_t I = 0; I + 4 <= Bytes.size(); I += 4)
    Out.push_back(bit_cast<float>(support::endian::read32le(&Bytes[I])));
  return true;
}

static bool fromJSON(const json::Value &V, Layer &L, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && mapFloats(O, "weights", L.Weights, P) &&
         mapFloats(O, "bias", L.Bias, P);
}

bool fromJSON(const json::Value &V, Network &N, json::Path P) {
  json::ObjectMapper O(V, P);
  if (!O || !O.map("features", N.Features) || !O.map("layers", N.Layers) ||
      !mapFloats(O, "mean", N.Mean, P) || !mapFloats(O, "scale", N.Scale, P))
    return false;
  size_t Width = N.Features.size();
  bool Fits = N.Mean.size() == Width && N.Scale.size() == Width;
  for (const Layer &L : N.Layers) {
    Fits &= L.Weights.size() == Width * L.Bias.size();
    Width = L.Bias.size();
  }
  if (Fits && Width == 1 && !N.Layers.empty())
    return true;
  P.report("the shapes of the weights do not fit");
  return false;
}

} // namespace compiler_opt
