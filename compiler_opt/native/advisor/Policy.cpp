//===- Policy.cpp - A policy file, and a request --------------------------===//

#include "Policy.h"
#include "common/Messages.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <dlfcn.h>

using namespace llvm;

namespace compiler_opt {

static bool fromJSON(const json::Value &V, Guard &G, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("max_cost", G.MaxCost) &&
         O.map("max_growth", G.MaxGrowth) &&
         O.map("max_callee_cost", G.MaxCalleeCost) &&
         O.map("max_soft_float_growth", G.MaxSoftFloatGrowth);
}

static bool fromJSON(const json::Value &V, Policy &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  if (const json::Object *Options =
          O ? V.getAsObject()->getObject("options") : nullptr)
    if (const json::Value *Chosen = Options->get("chosen");
        Chosen && !fromJSON(*Chosen, Out.Options, P.field("options")))
      return false;
  return O && O.map("network", Out.Net) && O.map("guard", Out.GrowthGuard) &&
         O.map("tuning", Out.Tuned) && O.map("passes", Out.Passes) &&
         fromJSON(V, Out.Bounds, P);
}

static bool fromJSON(const json::Value &V, Question &Q, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("overrides", Q.Changes) && O.map("functions", Q.Functions);
}

static bool fromJSON(const json::Value &V, Request &R, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("policy", R.ThePolicy) && O.map("overrides", R.Forced) &&
         O.mapOptional("questions", R.Questions) &&
         O.mapOptional("in_binary", R.InBinary) &&
         O.mapOptional("pass_questions", R.PassQuestions) &&
         O.map("seed", R.Seed) && O.map("traces", R.TraceFolder) &&
         O.map("vocabulary", R.VocabularyPath);
}

Expected<Request> Request::load() {
  Dl_info Self;
  if (!dladdr(reinterpret_cast<void *>(&Request::load), &Self))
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
