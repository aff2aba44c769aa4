//===- Tuning.cpp - Fixed answers for one project's calls -----------------===//

#include "Tuning.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace compiler_opt {

static bool appliesTo(const Override &O, const Site &S) {
  auto IsFresh = [&](const Identity &Id) {
    return O.Bodies.empty() || StringRef(O.Bodies).contains(Id.Body);
  };
  if (O.AtLink && !S.AtLink)
    return false;
  if (O.Occurrence >= 0 &&
      (O.Occurrence != S.Occurrence || O.AtLink != S.AtLink))
    return false;
  return IsFresh(S.Callee) &&
         (O.Caller.empty() || (O.Caller == S.Caller.Name && IsFresh(S.Caller)));
}

std::optional<size_t> Overrides::find(const Site &S) const {
  auto Candidates = ByCallee.find(S.Callee.Name);
  if (Candidates == ByCallee.end())
    return std::nullopt;
  auto Narrowness = [&](size_t I) {
    return !All[I].Caller.empty() + (All[I].Occurrence >= 0);
  };
  std::optional<size_t> Best;
  for (size_t I : Candidates->second)
    if (appliesTo(All[I], S) && (!Best || Narrowness(I) >= Narrowness(*Best)))
      Best = I;
  return Best;
}

TunedFile Tuning::fileAt(StringRef Path) const {
  TunedFile Best{sys::path::filename(Path).str()};
  for (const TunedFile &File : Files)
    if (File.Key.size() >= Best.Key.size() && Path.ends_with(File.Key) &&
        Path.drop_back(File.Key.size()).ends_with("/"))
      Best = File;
  return Best;
}

static bool fromJSON(const json::Value &V, Override &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("callee", Out.Callee) && O.map("inline", Out.Inline) &&
         O.mapOptional("caller", Out.Caller) &&
         O.mapOptional("occurrence", Out.Occurrence) &&
         O.mapOptional("at_link", Out.AtLink) &&
         O.mapOptional("bodies", Out.Bodies);
}

bool fromJSON(const json::Value &V, Overrides &Out, json::Path P) {
  if (!fromJSON(V, Out.All, P))
    return false;
  for (size_t I = 0; I < Out.All.size(); ++I)
    Out.ByCallee[Out.All[I].Callee].push_back(I);
  return true;
}

static bool fromJSON(const json::Value &V, TunedFile &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("key", Out.Key) &&
         O.map("uses_heuristic", Out.UsesHeuristic) &&
         O.mapOptional("unshared", Out.Unshared) &&
         O.mapOptional("folded", Out.Folded);
}

bool fromJSON(const json::Value &V, Tuning &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("files", Out.Files) && O.map("overrides", Out.Answers);
}

} // namespace compiler_opt
