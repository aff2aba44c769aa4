//===- PassPolicy.cpp - What a policy and a request say of passes ---------===//

#include "PassPolicy.h"

using namespace llvm;

namespace compiler_opt::passes {
namespace {

struct StoredOverride {
  BodyKey Key;
  NamedSet Chosen;
};

bool fromJSON(const json::Value &V, StoredOverride &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("function", Out.Key.first) &&
         O.map("body", Out.Key.second) && O.map("choices", Out.Chosen);
}

} // namespace

bool fromJSON(const json::Value &V, PassPolicy &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  std::vector<StoredOverride> Stored;
  if (!O || !O.map("networks", Out.Networks) || !O.map("overrides", Stored) ||
      !O.mapOptional("is_alone", Out.IsAlone))
    return false;
  for (StoredOverride &One : Stored)
    Out.Overrides[std::move(One.Key)] = One.Chosen.Set;
  return true;
}

static bool fromJSON(const json::Value &V, Tweak &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  NamedSet Flips;
  int After = 0;
  if (!O || !O.map("flips", Flips) || !O.map("fate", After))
    return false;
  Out = {Flips.Set, static_cast<Tweak::Fate>(After)};
  return true;
}

bool fromJSON(const json::Value &V, PassQuestion &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("start", Out.Start) && O.map("tweaks", Out.Tweaks);
}

} // namespace compiler_opt::passes
