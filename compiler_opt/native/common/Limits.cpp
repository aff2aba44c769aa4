//===- Limits.cpp - Where a policy may act, as its file says --------------===//

#include "Limits.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include <fnmatch.h>

using namespace llvm;

namespace compiler_opt {

bool Limits::isAtLevel(const Function &F) const {
  // Clang gives a cold function optsize at every level.
  bool IsForSize = F.hasFnAttribute(Attribute::OptimizeForSize) &&
                   (F.hasMinSize() || !F.hasFnAttribute(Attribute::Cold));
  return Level == "any" || IsForSize == (Level == "size");
}

bool Limits::isAtLevel(const Module &M) const {
  return any_of(
      M, [&](const Function &F) { return !F.isDeclaration() && isAtLevel(F); });
}

StringRef familyOf(const Module &M) {
  Triple Target(M.getTargetTriple());
  if (Target.isX86())
    return "x86";
  if (Target.isAArch64())
    return "aarch64";
  if (Target.isARM() || Target.isThumb())
    return "arm";
  if (Target.isRISCV())
    return "riscv";
  return Target.isWasm() ? "wasm" : "other";
}

bool isKnownTarget(const Triple &Target) {
  return Target.isWasm() ||
         (Target.isOSBinFormatELF() &&
          (Target.isX86() || Target.isARM() || Target.isThumb() ||
           Target.isAArch64() || Target.isRISCV()));
}

Role Roles::answerer(StringRef Stage) const {
  return StringSwitch<Role>(Stage)
      .Case("thin-compile", ThinCompile)
      .Case("thin-link", ThinLink)
      .Case("full-compile", waitsForLink() ? CannotWait : FullCompile)
      .Case("full-link", FullLink)
      .Default(NoLTO);
}

Roles Limits::roles(const Module &M) const {
  for (StringRef Key : {familyOf(M), StringRef("default")})
    if (auto Row = Table.find(Key.str()); Row != Table.end())
      return Row->second;
  return {};
}

static bool matches(const std::string &Pattern, const std::string &Text) {
  return fnmatch(Pattern.c_str(), Text.c_str(), 0) == 0;
}

/// Returns a name such as "crypto::compare", or Symbol if it is not mangled.
static std::string qualifiedName(const std::string &Symbol) {
  ItaniumPartialDemangler Demangler;
  if (Demangler.partialDemangle(Symbol.c_str()) || !Demangler.isFunction())
    return Symbol;
  std::unique_ptr<char, decltype(&std::free)> Name(
      Demangler.getFunctionName(nullptr, nullptr), std::free);
  return Name ? Name.get() : Symbol;
}

bool Limits::excludes(const Function &F) const {
  if (ExcludedFunctions.empty())
    return false;
  // LLVM adds suffixes such as ".llvm.123" to the functions that it moves.
  std::string Symbol = F.getName().split('.').first.str();
  std::string Name = qualifiedName(Symbol);
  return any_of(ExcludedFunctions, [&](const std::string &Pattern) {
    return matches(Pattern, Symbol) || matches(Pattern, Name);
  });
}

/// As compiler_opt.policy.exclusions.matches_file.
static bool matchesFile(StringRef Pattern, const std::string &Path) {
  if (auto [Before, After] = Pattern.split("**/"); Before != Pattern)
    return matchesFile((Before + After).str(), Path) ||
           matchesFile((Before + "*/" + After).str(), Path);
  SmallString<256> Plain(Pattern);
  sys::path::remove_dots(Plain, /*remove_dot_dot=*/true);
  StringRef Rest = Plain;
  while (Rest.consume_front("../"))
    ;
  std::string Whole = ((Rest.starts_with("/") ? "" : "*/") + Rest).str();
  return matches(Whole, Path) || matches(Whole + "/*", Path);
}

StringRef Limits::reasonToKeep(const Module &M) const {
  auto Fits = [Path = sourcePath(M)](const std::string &Pattern) {
    return matchesFile(Pattern, Path);
  };
  if (any_of(ExcludedFiles, Fits))
    return ExcludedFileReason;
  return any_of(Link.PlacedFiles, Fits) ? StringRef(PlacedReason) : "";
}

std::optional<int64_t> Limits::maxFrameGrowth(const Module &M) const {
  Triple Target(M.getTargetTriple());
  bool IsBareMetal = Target.isOSUnknown() && !Target.isWasm();
  return IsBareMetal && MaxBareMetalFrameGrowth ? MaxBareMetalFrameGrowth
                                                : MaxFrameGrowth;
}

static bool fromJSON(const json::Value &V, Role &Out, json::Path P) {
  constexpr StringLiteral Names[] = {"network", "heuristic", "veto", "link"};
  const auto *Found = find(Names, V.getAsString().value_or(""));
  if (Found == std::end(Names)) {
    P.report("expected a role");
    return false;
  }
  Out = static_cast<Role>(Found - Names);
  return true;
}

static bool fromJSON(const json::Value &V, Roles &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("no-lto", Out.NoLTO) &&
         O.map("thin-compile", Out.ThinCompile) &&
         O.map("thin-link", Out.ThinLink) &&
         O.map("full-compile", Out.FullCompile) &&
         O.map("full-link", Out.FullLink) &&
         O.mapOptional("cannot-wait", Out.CannotWait) &&
         O.mapOptional("early-inliner", Out.EarlyInliner);
}

bool fromJSON(const json::Value &V, Limits &Out, json::Path P) {
  json::ObjectMapper Whole(V, P);
  if (!Whole)
    return false;
  auto Read = [&](StringLiteral Part, StringLiteral Field, auto &Place) {
    const json::Value *Found = V.getAsObject()->get(Part);
    if (!Found || Found->getAsNull())
      return true;
    json::ObjectMapper O(*Found, P.field(Part));
    return O && O.mapOptional(Field, Place);
  };
  return Whole.map("roles", Out.Table) && Whole.mapOptional("link", Out.Link) &&
         Read("origin", "level", Out.Level) &&
         Read("exclude", "functions", Out.ExcludedFunctions) &&
         Read("exclude", "files", Out.ExcludedFiles) &&
         Read("guard", "max_frame_growth", Out.MaxFrameGrowth) &&
         Read("guard", "max_bare_metal_frame_growth",
              Out.MaxBareMetalFrameGrowth);
}

std::string sourcePath(const Module &M) {
  SmallString<256> Path(M.getSourceFileName());
  (void)sys::fs::make_absolute(Path);
  sys::path::remove_dots(Path, /*remove_dot_dot=*/true);
  return Path.str().str();
}

} // namespace compiler_opt
