//===- Engine.cpp - What an inlining costs, in bytes ----------------------===//

#include "Engine.h"
#include "BodyHash.h"
#include "Scratch.h"
#include "common/Compat.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace compiler_opt::measure {

/// What -Oz does to a function last, after its simplification pipeline.
static constexpr char LatePasses[] =
    "div-rem-pairs,tailcallelim,simplifycfg<no-keep-loops>";

/// The passes of full LTO's pipeline that follow its inliner and matter to
/// size.
static constexpr char FullLinkPasses[] =
    "instcombine<no-verify-fixpoint>,constraint-elimination,jump-threading,"
    "sroa<modify-cfg>,tailcallelim,loop-mssa(licm),gvn,memcpyopt,dse,"
    "mldst-motion,loop(indvars,loop-deletion),sroa<preserve-cfg>,"
    "instcombine<no-verify-fixpoint>,"
    "simplifycfg<forward-switch-cond;switch-range-to-icmp;switch-to-lookup;"
    "no-keep-loops;hoist-common-insts;sink-common-insts>,"
    "sccp,instcombine<no-verify-fixpoint>,bdce,vector-combine,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),jump-threading,"
    "div-rem-pairs,simplifycfg<switch-range-to-icmp;hoist-common-insts>";

/// An empty function takes the code generator as long as so many instructions.
static constexpr int64_t WorkOfEmptyFunction = 20;

static int64_t workOfOne(const Function &F) {
  return WorkOfEmptyFunction + F.getInstructionCount();
}

Engine::Engine(const TargetMachine &Real, bool AsFullLink)
    : TheMeter(Real), Runner(TheMeter.machine()),
      Simplify(AsFullLink ? Runner.parse(FullLinkPasses)
                          : Runner.parse(LatePasses, Runner.simplification())) {
}

std::optional<Size> Engine::sizeOf(const Function &F) {
  auto [Entry, IsNew] = answersOn(F).Sizes.try_emplace(std::nullopt);
  if (IsNew && Scratch::canCopy(F))
    Entry->second = measureCopy(Scratch(*F.getParent()).define(F));
  return Entry->second;
}

std::optional<Size> Engine::sizeAfter(const Function &F, Calls Inlined) {
  Question Asked;
  for (const CallBase *Call : Inlined)
    Asked.emplace_back(Call, answersOn(*Call->getCalledFunction()).Version);
  sort(Asked);
  auto [Entry, IsNew] = answersOn(F).Sizes.try_emplace(std::move(Asked));
  if (IsNew)
    Entry->second = tryOnCopy(F, Inlined);
  return Entry->second;
}

void Engine::measureTogether(ArrayRef<const Function *> Bodies,
                             bool Simplified) {
  if (Bodies.empty())
    return;
  auto Asked = Simplified ? std::optional(Question()) : std::nullopt;
  Scratch Place(*Bodies[0]->getParent());
  Silence Quiet(Bodies[0]->getContext());
  std::vector<std::pair<const Function *, uint64_t>> Hashes;
  MapVector<uint64_t, Function *> Copies;
  for (const Function *F : Bodies) {
    if (answersOn(*F).Sizes.count(Asked) || !Scratch::canCopy(*F) ||
        goesAlone(*F))
      continue;
    Function &Copy = Place.define(*F);
    if (Simplified)
      inlineAndSimplify(Copy, {});
    uint64_t Hash =
        hashBody(Copy, TargetLibraryInfo(TheMeter.library(), &Copy));
    Hashes.emplace_back(F, Hash);
    Copy.setName("variant-" + Twine(Hashes.size()));
    forbidOutlining(Copy);
    if (ByBody.count(Hash) || !Copies.insert({Hash, &Copy}).second)
      Copy.deleteBody();
  }
  std::vector<Size> Sizes;
  if (!Copies.empty() && !Quiet.heardComplaint() && !Place.needsNewSymbol())
    Sizes = TheMeter.measure(to_vector(make_second_range(Copies)));
  if (Sizes.size() < Copies.size()) { // One has spoilt it for all.
    if (Bodies.size() > 1) {
      measureTogether(Bodies.take_front(Bodies.size() / 2), Simplified);
      measureTogether(Bodies.drop_front(Bodies.size() / 2), Simplified);
    }
    return;
  }
  for (auto [Copy, Found] : zip(Copies, Sizes))
    ByBody[Copy.first] = std::move(Found);
  for (auto [F, Hash] : Hashes)
    answersOn(*F).Sizes[Asked] = ByBody[Hash];
}

void Engine::apply(Function &F, Calls Inlined) {
  inlineAndSimplify(F, Inlined);
  forget(F);
}

Engine::Answers &Engine::answersOn(const Function &F) {
  auto [Entry, IsNew] = Functions.try_emplace(&F);
  if (IsNew)
    Entry->second = {++Versions, workOfOne(F), {}};
  return Entry->second;
}

std::optional<Size> Engine::tryOnCopy(const Function &F, Calls Inlined) {
  if (!Scratch::canCopy(F))
    return std::nullopt;
  Scratch Place(*F.getParent());
  Function &Copy = Place.define(F);
  SmallVector<CallBase *> CopiedCalls;
  SmallPtrSet<Function *, 2> Callees;
  for (const CallBase *Call : Inlined) {
    const Function &Callee = *Call->getCalledFunction();
    if (&Callee == &F || !Scratch::canCopy(Callee))
      return std::nullopt;
    Callees.insert(&Place.define(Callee));
    CopiedCalls.push_back(&Place.copyOf(*Call));
  }
  Silence Quiet(F.getContext());
  bool IsDone = inlineAndSimplify(Copy, CopiedCalls);
  Spent.Work += workOfOne(Copy);
  if (!IsDone || Quiet.heardComplaint() || Place.needsNewSymbol())
    return std::nullopt;
  for (Function *Callee : Callees)
    Callee->deleteBody();
  return measureCopy(Copy);
}

std::optional<Size> Engine::measureCopy(Function &Copy) {
  auto [Entry, IsNew] = ByBody.try_emplace(
      hashBody(Copy, TargetLibraryInfo(TheMeter.library(), &Copy)));
  if (IsNew) {
    ++Spent.Measurements;
    Spent.Work += workOfOne(Copy);
    Entry->second = TheMeter.measure(Copy);
  } else {
    ++Spent.Reused;
  }
  return Entry->second;
}

bool Engine::inlineAndSimplify(Function &F, Calls Inlined) {
  // In the order of the code, whatever order the calls came in.
  SmallPtrSet<const Instruction *, 8> Wanted(Inlined.begin(), Inlined.end());
  SmallVector<CallBase *> Ordered;
  for (Instruction &I : instructions(F))
    if (Wanted.contains(&I))
      Ordered.push_back(cast<CallBase>(&I));
  bool IsDone = true;
  for (CallBase *Call : Ordered) {
    InlineFunctionInfo Info;
    IsDone &= InlineFunction(*Call, Info, /*MergeAttributes=*/true).isSuccess();
  }
  Runner.run(Simplify, F);
  return IsDone;
}

} // namespace compiler_opt::measure
