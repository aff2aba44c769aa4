//===- Policy.cpp - A policy file, and inference --------------------------===//

#include "Policy.h"
#include "common/Messages.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <algorithm>
#include <cmath>
#include <dlfcn.h>

using namespace llvm;

namespace compiler_opt {

/// Normalised inputs are clipped to this many standard deviations.
static constexpr float InputLimit = 6.0f;

float Network::logit(ArrayRef<int64_t> Values) const {
  SmallVector<float, 256> In, Out;
  for (size_t I = 0; I < Values.size(); ++I) {
    float X = static_cast<float>(Values[I]);
    X = std::copysign(std::log(1.0f + std::fabs(X)), X);
    In.push_back(std::clamp((X - Mean[I]) * Scale[I], -InputLimit, InputLimit));
  }
  for (const Layer &L : Layers) {
    Out.assign(L.Bias.begin(), L.Bias.end());
    const float *Row = L.Weights.data();
    float *Sums = Out.data();
    for (float X : In) {
      if (X != 0.0f)
        for (size_t J = 0, E = Out.size(); J < E; ++J)
          Sums[J] += X * Row[J];
      Row += Out.size();
    }
    In = Out;
    for (float &X : In)
      X = std::max(X, 0.0f);
  }
  return Out.front();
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

static bool fromJSON(const json::Value &V, Network &N, json::Path P) {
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

static bool fromJSON(const json::Value &V, Guard &G, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("max_cost", G.MaxCost) &&
         O.map("max_growth", G.MaxGrowth) &&
         O.map("max_callee_cost", G.MaxCalleeCost) &&
         O.map("max_soft_float_growth", G.MaxSoftFloatGrowth);
}

static bool fromJSON(const json::Value &V, Policy &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("network", Out.Net) && O.map("guard", Out.GrowthGuard) &&
         O.map("tuning", Out.Tuned) && fromJSON(V, Out.Bounds, P);
}

static bool fromJSON(const json::Value &V, Question &Q, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("overrides", Q.Changes) && O.map("functions", Q.Functions);
}

static bool fromJSON(const json::Value &V, Request &R, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("policy", R.ThePolicy) && O.map("overrides", R.Forced) &&
         O.mapOptional("questions", R.Questions) &&
         O.mapOptional("in_binary", R.InBinary) && O.map("seed", R.Seed) &&
         O.map("traces", R.TraceFolder) &&
         O.map("vocabulary", R.VocabularyPath);
}

Expected<Request> Request::load() {
  Dl_info Self;
  if (!dladdr(reinterpret_cast<void *>(&mapFloats), &Self))
    return createStringError("the plugin cannot find its own file");
  std::string Folder = sys::path::parent_path(Self.dli_fname).str();
  std::string Beside = Folder + "/policy.json";

  const char *RequestPath = std::getenv(RequestVariable);
  if (RequestPath && Builtin.empty() && !sys::fs::exists(Beside))
    return readJSON<Request>(RequestPath);
  Request Deployed;
  Expected<Policy> Read =
      Builtin.empty() ? readJSON<Policy>(Beside) : json::parse<Policy>(Builtin);
  if (Error E = std::move(Read).moveInto(Deployed.ThePolicy))
    return std::move(E);
  if (sys::fs::exists(Folder + "/vocabulary.json"))
    Deployed.VocabularyPath = Folder + "/vocabulary.json";
  return Deployed;
}

} // namespace compiler_opt
