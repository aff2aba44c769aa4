//===- LinkFacts.cpp - What the link does with a function -----------------===//

#include "LinkFacts.h"
#include "Compat.h"
#include "Queries.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/CRC.h"
#include <fnmatch.h>

using namespace llvm;

namespace compiler_opt {

/// About twice the instructions that clang inlines at -Oz, at -Os and above.
static constexpr unsigned MaxWeightAtOz = 16, MaxWeightAtOs = 40,
                          MaxWeight = 140;
static constexpr unsigned WeightOfCall = 6;

/// An `asm("name")` label starts with a mark.
static StringRef symbolOf(const Function &F) {
  return GlobalValue::dropLLVMManglingEscape(F.getName());
}

bool LinkFacts::mayRedirect(const Function &F) const {
  return F.hasExternalLinkage() &&
         !NotRedirected.contains(crc32(arrayRefFromStringRef(symbolOf(F))));
}

bool LinkFacts::places(const Function &F) const {
  // LLVM adds suffixes such as ".llvm.123" to the functions that it moves.
  return PlacedFunctions.contains(symbolOf(F).split('.').first) ||
         (PlacesShared && F.isWeakForLinker()) || placesSection(F);
}

bool LinkFacts::placesSection(const Function &F) const {
  if (PlacedSections.empty())
    return false;
  StringRef Symbol = symbolOf(F);
  SmallVector<std::string> Sections{(".text." + Symbol).str()};
  if (F.hasSection())
    Sections.push_back(F.getSection().str());
  // The code generator sorts functions by how often they run.
  bool HasProfile = F.getEntryCount().has_value();
  for (auto [Kind, Prefix] : {std::pair(Attribute::Cold, ".text.unlikely."),
                              std::pair(Attribute::Hot, ".text.hot.")})
    if (HasProfile || F.hasFnAttribute(Kind))
      Sections.append({Prefix, (Prefix + Symbol).str()});
  return any_of(PlacedSections, [&](const std::string &Pattern) {
    return any_of(Sections, [&](const std::string &Section) {
      return fnmatch(Pattern.c_str(), Section.c_str(), 0) == 0;
    });
  });
}

/// Returns whether clang's answer for some call of F may turn on what has been
/// inlined into F. It does not if F is too large whatever its helpers become.
static bool hangsOnHelpers(const Function &F) {
  bool IsCalled = false, HasConstant = false;
  unsigned Limit = 0;
  for (const User *U : F.users()) {
    if (definedCallee(*U) != &F || cast<CallBase>(U)->isNoInline())
      continue;
    const auto &CB = cast<CallBase>(*U);
    IsCalled = true;
    Limit = std::max(Limit, CB.getCaller()->hasMinSize()   ? MaxWeightAtOz
                            : CB.getCaller()->hasOptSize() ? MaxWeightAtOs
                                                           : MaxWeight);
    for (const Argument &Formal : F.args())
      if (isa<ConstantData>(CB.getArgOperand(Formal.getArgNo()))) {
        HasConstant = true;
        if (any_of(Formal.users(), [](const User *Test) {
              return isa<CmpInst, SwitchInst>(Test) ||
                     conditionOf(*cast<Instruction>(Test)->getParent()) == Test;
            }))
          return true; // Any part of F may be all that is left.
      }
  }
  unsigned Weight = 0;
  for (const Instruction &I : instructions(F))
    if (isa<CallBase>(I))
      Weight += isa<IntrinsicInst>(I) || definedCallee(I) ? 0 : WeightOfCall;
    else if (isa<StoreInst>(I) ||
             (!HasConstant && isa<LoadInst, BinaryOperator, CmpInst>(I)))
      ++Weight;
  return IsCalled && Weight <= Limit + F.arg_size();
}

/// Returns F, its callers, and the functions into which clang might inline
/// those. What they pass on can change clang's answer for a call of F.
static SetVector<const Function *> holdersOfCalls(const Function &F) {
  SetVector<const Function *> Found;
  Found.insert(&F);
  for (size_t I = 0; I < Found.size(); ++I)
    for (const User *U : Found[I]->users())
      if (definedCallee(*U) == Found[I] &&
          (I == 0 || mightClangInline(cast<CallBase>(*U))))
        Found.insert(cast<CallBase>(U)->getCaller());
  return Found;
}

void LinkFacts::addTo(KeptFunctions &Kept, Module &M, bool AtLink) const {
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    if (places(F))
      Kept.add(F, PlacedReason);
    // What the machine outliner cuts out goes to the memory of most code, and
    // what it cuts depends on every other function.
    if (placesSection(F))
      forbidOutlining(F);
    if (!AtLink && Redirected.contains(symbolOf(F)))
      for (const Function *Holder : holdersOfCalls(F))
        Kept.add(*Holder, RedirectedReason);
  }
  // Clang inlines the last call of a static function, however large. So a call
  // out of another memory must not become the last.
  SmallVector<const Function *> Called;
  for (const Function &F : M)
    if (Kept.reason(F) == PlacedReason)
      for (const Instruction &I : instructions(F))
        if (const Function *Callee = definedCallee(I))
          if (Callee->hasLocalLinkage())
            Called.push_back(Callee);
  for (const Function *Callee : Called)
    Kept.add(*Callee, PlacedReason);
}

KeptFunctions LinkFacts::decisiveBodies(const Module &M) const {
  KeptFunctions Found;
  for (const Function &F : M)
    if (!F.isDeclaration() && mayRedirect(F) && hangsOnHelpers(F))
      Found.add(F, RedirectedReason);
  return Found;
}

bool fromJSON(const json::Value &V, LinkFacts &Out, json::Path P) {
  json::ObjectMapper O(V, P);
  std::vector<std::string> Redirected, Placed;
  std::string Checksums;
  if (!O || !O.mapOptional("redirected", Redirected) ||
      !O.mapOptional("not_redirected", Checksums) ||
      !O.mapOptional("placed_functions", Placed) ||
      !O.mapOptional("placed_files", Out.PlacedFiles) ||
      !O.mapOptional("placed_sections", Out.PlacedSections) ||
      !O.mapOptional("places_shared", Out.PlacesShared))
    return false;
  Out.Redirected.insert(Redirected.begin(), Redirected.end());
  Out.PlacedFunctions.insert(Placed.begin(), Placed.end());
  for (StringRef Word : split(Checksums, ' '))
    if (uint32_t One; !Word.getAsInteger(16, One))
      Out.NotRedirected.insert(One);
  return true;
}

} // namespace compiler_opt
