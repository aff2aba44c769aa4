//===- Safety.cpp - The rules that bind every inliner of ours -------------===//

#include "Safety.h"
#include "Folding.h"
#include "Queries.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace compiler_opt {

static constexpr StringLiteral KeepAttribute = "compiler-opt-keep";
static constexpr StringLiteral StaysMetadata = "compiler-opt.stays";
/// The most bytes of locals that may move into a function on a call cycle.
static constexpr uint64_t MaxGrowthOnCycle = 64;
/// Spills and saved registers are not known before code generation. They are
/// given this many bytes, and a quarter of the limit, below
/// -Wframe-larger-than.
static constexpr uint64_t SpillBytes = 128;
static constexpr unsigned ManyCalls = 32, LargeCalleeInstructions = 1000;

uint64_t bytesOfLocals(const Function &F) {
  uint64_t Bytes = 0;
  for (const Instruction &I : F.getEntryBlock()) {
    if (isa<CallBase>(I) && !isa<IntrinsicInst>(I))
      break; // Locals come first, and the block may be very long.
    if (const auto *Local = dyn_cast<AllocaInst>(&I))
      if (auto Size = Local->getAllocationSize(F.getDataLayout()))
        Bytes += alignTo(Size->getKnownMinValue(), Local->getAlign());
  }
  return Bytes;
}

bool isNearFrameWarning(const Function &F, uint64_t More) {
  uint64_t Limit = F.getFnAttributeAsParsedInteger("warn-stack-size");
  return Limit && bytesOfLocals(F) + More + SpillBytes + Limit / 4 > Limit;
}

/// Returns a reason to keep F that only the compile stage can see. At the link,
/// files are merged, and every imported function is available_externally.
static StringRef reasonInSource(const Function &F, StringRef ForFile) {
  if (!ForFile.empty())
    return ForFile;
  return mayLackDefinition(F) ? "inline-only definitions" : "";
}

void Safety::prepareForLink(Module &M, const Limits &Bounds) {
  StringRef ForFile = Bounds.reasonToKeep(M);
  for (Function &F : M)
    if (!F.isDeclaration() && Bounds.isAtLevel(F))
      if (StringRef Why = reasonInSource(F, ForFile); !Why.empty())
        F.addFnAttr(KeepAttribute, Why);
}

Safety::Safety(Module &M, FunctionAnalysisManager &FAM, const Limits &Bounds,
               bool AtLink)
    : FAM(FAM), Bounds(Bounds), AtLink(AtLink),
      MaxFrameGrowth(Bounds.maxFrameGrowth(M)) {
  StringRef ForFile = Bounds.reasonToKeep(M);
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    if (F.hasFnAttribute(KeepAttribute))
      Kept.add(F, F.getFnAttribute(KeepAttribute).getValueAsString());
    else if (Bounds.excludes(F))
      Kept.add(F, "excluded functions");
    else if (F.hasFnAttribute(Attribute::Hot))
      Kept.add(F, "hot code");
    else if (!AtLink || !ForFile.empty())
      if (StringRef Why = reasonInSource(F, ForFile); !Why.empty())
        Kept.add(F, Why);
  }
  Kept.addSpecial(M);
  Bounds.Link.addTo(Kept, M, AtLink);
  KeptWhole = Kept;
  Kept.addDependences(M, FAM);
  if (!AtLink)
    Decisive = Bounds.Link.decisiveBodies(M);

  CallGraph Graph(M);
  for (auto SCC = scc_begin(&Graph); !SCC.isAtEnd(); ++SCC)
    if (SCC.hasCycle())
      for (const CallGraphNode *Node : *SCC)
        if (const Function *F = Node->getFunction())
          OnCycle.insert(F->getName());
}

StringRef Safety::protects(const Function &F) const {
  return Bounds.isAtLevel(F) ? Kept.reason(F) : "other optimisation levels";
}

bool Safety::isCostlyToRead(const Function &F) const {
  // It stays so. If clang inlines most calls, the last must not keep the body.
  if (CostlyToRead.contains(F.getName()))
    return true;
  return F.hasNUsesOrMore(ManyCalls) &&
         !hasAtMost(F, LargeCalleeInstructions) &&
         CostlyToRead.insert(F.getName()).second;
}

bool Safety::mayBeRedirected(const Function &F) const {
  return !AtLink && Bounds.Link.mayRedirect(F);
}

/// Clang has kept the calls in CB's callee. If we alone inline CB, their copies
/// must stay too, though they may now have constant arguments.
void Safety::markCallsThatStay(const CallBase &CB, bool ClangInlines) {
  for (Value *Original : std::exchange(Marked, {}))
    if (auto *Call = dyn_cast_or_null<CallBase>(Original))
      Call->setMetadata(StaysMetadata, nullptr);
  if (ClangInlines)
    return;
  for (Instruction &I : instructions(CB.getCalledFunction()))
    if (const Function *Callee = definedCallee(I))
      if (mayBeRedirected(*Callee) && !I.getMetadata(StaysMetadata)) {
        I.setMetadata(StaysMetadata, MDNode::get(I.getContext(), {}));
        Marked.emplace_back(&I);
      }
}

bool Safety::isHot(CallBase &CB) const {
  Function &Caller = *CB.getCaller();
  auto *PSI = FAM.getResult<ModuleAnalysisManagerFunctionProxy>(Caller)
                  .getCachedResult<ProfileSummaryAnalysis>(*Caller.getParent());
  return PSI && PSI->hasProfileSummary() &&
         PSI->isHotCallSite(CB, &FAM.getResult<BlockFrequencyAnalysis>(Caller));
}

std::optional<Ruling> Safety::rule(CallBase &CB, bool ClangInlines) const {
  Function &Caller = *CB.getCaller(), &Callee = *CB.getCalledFunction();
  if (mayBeRedirected(Callee) && CB.getMetadata(StaysMetadata))
    return Ruling{false, RedirectedReason};
  for (StringRef Why : {protects(Caller), protects(Callee)})
    if (!Why.empty())
      return Ruling{ClangInlines, Why};
  if (std::optional<Ruling> Made = ruleOnFrames(CB, ClangInlines))
    return Made;
  // Clang's answer for a static function depends on its other calls.
  if (mayBeRedirected(Callee) || !Decisive.reason(Caller).empty() ||
      (Callee.hasLocalLinkage() && !Decisive.reason(Callee).empty()))
    return Ruling{ClangInlines, RedirectedReason};
  if (isCostlyToRead(Callee))
    return Ruling{ClangInlines, "large functions with many calls"};
  if (StringRef Why = dependenceInBody(Callee); !Why.empty())
    return Ruling{ClangInlines, Why};
  if (ClangInlines &&
      foldsCodeAway(CB, FAM.getResult<TargetLibraryAnalysis>(Caller)))
    return Ruling{true, "code that constants remove"};
  if (isHot(CB))
    return Ruling{ClangInlines, "hot code"};
  return std::nullopt;
}

/// Where clang inlines too, only what we have caused is new.
uint64_t Safety::bytesBrought(const CallBase &CB, bool ClangInlines) const {
  const Function &Callee = *CB.getCalledFunction();
  uint64_t Bytes = bytesOfLocals(Callee);
  return ClangInlines ? std::min(Bytes, Added.lookup(Callee.getName())) : Bytes;
}

std::optional<Ruling> Safety::ruleOnFrames(const CallBase &CB,
                                           bool ClangInlines) const {
  const Function &Caller = *CB.getCaller(), &Callee = *CB.getCalledFunction();
  uint64_t Brought = bytesBrought(CB, ClangInlines);
  uint64_t Before = Added.lookup(Caller.getName());
  if (OnCycle.contains(Caller.getName()) && Brought > MaxGrowthOnCycle)
    return Ruling{false, "frames in recursion", /*IsForGood=*/ClangInlines};
  if (MaxFrameGrowth && static_cast<int64_t>(Brought) > *MaxFrameGrowth)
    return Ruling{false, "large frames"};
  // Declining can grow a frame too, as the arguments then stay in memory.
  if (uint64_t Locals = bytesOfLocals(Callee);
      isNearFrameWarning(Caller, Locals)) {
    bool Inline = ClangInlines && !Brought && !(Before && Locals);
    return Ruling{Inline, "-Wframe-larger-than", ClangInlines && !Inline};
  }
  return std::nullopt;
}

void Safety::noteInlining(const CallBase &CB, bool ClangInlines) {
  markCallsThatStay(CB, ClangInlines);
  uint64_t Brought = bytesBrought(CB, ClangInlines);
  if (!Brought)
    return;
  // The link stage of LTO knows nothing of this, so tell it which of the other
  // calls must stay even if they become the last.
  if (!Added.contains(CB.getCalledFunction()->getName()))
    for (User *U : CB.getCalledFunction()->users())
      if (U != &CB && definedCallee(*U) == CB.getCalledFunction())
        if (auto &Other = cast<CallBase>(*U);
            protects(*Other.getCaller()).empty() && ruleOnFrames(Other, false))
          Other.setIsNoInline();
  // The locals of two inlined calls are not live together, and share a place.
  // The callee counts too: clang inlines the last call of a static function,
  // and without us that call would not have become the last.
  for (StringRef Name :
       {CB.getCaller()->getName(), CB.getCalledFunction()->getName()}) {
    uint64_t &Bytes = Added[Name];
    Bytes = std::max(Bytes, Brought);
  }
}

} // namespace compiler_opt
