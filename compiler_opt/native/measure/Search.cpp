//===- Search.cpp - Inlining what measures smaller ------------------------===//

#include "Search.h"
#include "common/Queries.h"

using namespace llvm;

namespace compiler_opt::measure {

/// The work allowed, as a multiple of generating the module's code once. C++
/// takes much longer to compile for the same code, so it can afford more.
static constexpr int64_t EffortForC = 5;
static constexpr int64_t EffortForCxx = 16;
/// After so many callers in a row that did not shrink, the rest are not tried.
static constexpr unsigned MaxMisses = 6;

Search::Search(Module &M, FunctionAnalysisManager &FAM,
               const TargetMachine &Machine, const Limits &Bounds, bool AtLink,
               Link TheLink, const Chances &Odds)
    : M(M), FAM(FAM), MaxFrameGrowth(Bounds.maxFrameGrowth(M)),
      Rules(M, FAM, Bounds, AtLink), TheLink(TheLink), TheEngine(Machine),
      Finder(M, FAM, Rules, this->TheLink, Odds, TheEngine) {
  Rules.noteClangHasDecided();
}

bool Search::run() {
  for (Function &F : M)
    if (Finder.isOpen(F)) {
      Pending.insert(&F);
      bool IsCxx = F.getName().starts_with("_Z");
      Budget += TheEngine.workOf(F) * (IsCxx ? EffortForCxx : EffortForC);
    }
  while (!Pending.empty() && !isSpent())
    runRound();
  for (Function *F : Dropped)
    F->eraseFromParent();
  auto First = find_if(M, [](Function &F) { return !F.isDeclaration(); });
  if (First != M.end())
    remarkOnTotals(*First, Saved, TheEngine.effort(), Budget);
  return HasChanged;
}

void Search::runRound() {
  std::vector<std::pair<double, Function *>> Ranked;
  for (Function *F : Pending.takeVector())
    if (!dropIfUnused(*F))
      if (std::optional<Candidate> Found = Finder.find(*F))
        Ranked.emplace_back(-Found->Rank, F);
  stable_sort(Ranked, less_first());
  for (Function *F : make_second_range(Ranked)) {
    if (isSpent())
      return;
    if (std::optional<Candidate> Found =
            Finder.find(*F)) // It may have changed.
      attempt(*Found);
  }
}

/// Inlines every call if the callee's body pays for the callers that grow, and
/// otherwise only where the caller does not grow. A tie is worth taking, as it
/// often opens the way for a gain.
void Search::attempt(const Candidate &Next) {
  Function &Callee = *Next.Callee;
  std::optional<Size> Body =
      Next.MayVanish ? TheEngine.sizeOf(Callee) : std::nullopt;
  double Credit = Body ? TheLink.shareOfRemoval(Callee) * Body->Bytes : 0;
  bool Vanishes = Credit > 0;
  double Growth = 0;
  unsigned Misses = 0;
  SmallVector<Trial> Trials;
  for (const CallGroup &Group : Next.Groups) {
    if (!Vanishes && (Group.Promising.empty() || Misses >= MaxMisses))
      continue;
    std::optional<Trial> Tried =
        measure(*Group.Caller, Vanishes ? Group.All : Group.Promising);
    if (Tried) {
      Trials.push_back(*Tried);
      Growth += std::max(growthOf(*Tried), 0.0);
    }
    Misses = Tried && growthOf(*Tried) < 0 ? 0 : Misses + 1;
    Vanishes &= Tried && Growth <= Credit;
  }

  for (const Trial &Tried : Trials) {
    if (Vanishes || growthOf(Tried) <= 0) {
      remarkOn<OptimizationRemark>(Tried, "Inlined", "' inlined into '",
                                   Vanishes ? Body->Bytes : 0);
      keep(Tried);
      Pending.insert(&Callee); // With fewer calls, it may now vanish.
    } else {
      remarkOn<OptimizationRemarkMissed>(Tried, "NotInlined",
                                         "' not inlined into '");
    }
  }
  if (Pending.contains(&Callee))
    revisitCalleesOf(Callee);
  if (dropIfUnused(Callee) && Vanishes)
    Saved += Credit;
}

/// Returns nothing for a trial that is not to be kept, whatever its size.
std::optional<Trial> Search::measure(Function &Caller, Calls Inlined) {
  if (isSpent())
    return std::nullopt;
  std::optional<Size> Before = TheEngine.sizeOf(Caller);
  std::optional<Size> After =
      Before ? TheEngine.sizeAfter(Caller, Inlined) : std::nullopt;
  if (!After)
    return std::nullopt;
  // The rules see only local variables. Here the spills are known as well.
  int64_t First = FirstFrames.try_emplace(&Caller, Before->Frame).first->second;
  if (MaxFrameGrowth && After->Frame - First > *MaxFrameGrowth)
    return std::nullopt;
  return Trial{&Caller, Inlined, Before->Bytes, After->Bytes};
}

double Search::growthOf(const Trial &Tried) const {
  return TheLink.growth(*Tried.Caller, Tried.BytesBefore, Tried.BytesAfter);
}

void Search::keep(const Trial &Tried) {
  for (const CallBase *Call : Tried.Inlined)
    Rules.noteInlining(*Call, /*ClangInlines=*/false);
  TheEngine.apply(*Tried.Caller, Tried.Inlined);
  FAM.invalidate(*Tried.Caller, PreservedAnalyses::none());
  Pending.insert(Tried.Caller);
  Saved -= growthOf(Tried);
  HasChanged = true;
}

void Search::revisitCalleesOf(Function &F) {
  for (Instruction &I : instructions(F))
    if (Function *Callee = definedCallee(I); Callee && Finder.isOpen(*Callee))
      Pending.insert(Callee);
}

/// Returns whether F is gone. Its calls must go at once, as they keep their own
/// callees from vanishing.
bool Search::dropIfUnused(Function &F) {
  if (F.isDeclaration())
    return true;
  F.removeDeadConstantUsers();
  if (!F.use_empty() || !Link::isDiscardable(F))
    return false;
  revisitCalleesOf(F);
  TheEngine.forget(F);
  FAM.clear(F, F.getName());
  F.dropAllReferences();
  Dropped.push_back(&F);
  HasChanged = true;
  return true;
}

} // namespace compiler_opt::measure
