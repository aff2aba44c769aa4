//===- Rehearsal.cpp - Functions as other answers would make them ---------===//

#include "Rehearsal.h"
#include "common/Queries.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace compiler_opt::measure {

/// Nothing more is inlined into a function after so many calls.
static constexpr size_t MaxCallsMet = 20000;

Rehearsal::Rehearsal(const Module &M, const TargetMachine &Machine,
                     Identities &Ids, bool IsFullLink)
    : Copy(CloneModule(M)), Ids(Ids), IsFullLink(IsFullLink),
      TheEngine(Machine, IsFullLink) {
  StripDebugInfo(*Copy);
  for (Function &F : *Copy)
    if (!F.isDeclarationForLinker())
      ByName[Ids.of(F).Name] = &F;
}

/// Returns null for a function that is new, or that has got other arguments.
Function *Rehearsal::copyOf(const Function &Real) const {
  Function *F = Copy->getFunction(Real.getName());
  return F && F->getFunctionType() == Real.getFunctionType() ? F : nullptr;
}

void Rehearsal::note(const CallBase &CB, Answer Given) {
  Function *Caller = copyOf(*CB.getCaller());
  Function *Callee = copyOf(*CB.getCalledFunction());
  if (!Caller || !Callee)
    return;
  // By now LLVM has inferred whether the callee throws, and what it touches.
  Callee->setAttributes(CB.getCalledFunction()->getAttributes());
  Record &Past =
      Records.try_emplace(Caller, Record{Records.size()}).first->second;
  Past.Given[Callee].push_back(Given);
  Latest[Callee] = Given;
}

std::vector<json::Object> Rehearsal::answer(ArrayRef<Question> Asked,
                                            const StringSet<> &InBinary) {
  Silence Quiet(Copy->getContext());
  std::vector<json::Object> Answers;
  while (!Asked.empty()) {
    std::vector<Draft> Drafts;
    SetVector<const Function *> Bodies;
    for (; !Asked.empty() && Bodies.size() < MaxCompany;
         Asked = Asked.drop_front())
      for (auto [Subject, Old, New] :
           Drafts.emplace_back(draft(Asked.front(), InBinary)).Changes) {
        Bodies.insert(New);
        Bodies.insert(Old ? Old : New);
      }
    TheEngine.measureTogether(Bodies.getArrayRef(), IsFullLink);
    for (Draft &Done : Drafts)
      Answers.push_back(finish(Done));
  }
  return Answers;
}

Rehearsal::Draft Rehearsal::draft(const Question &Asked,
                                  const StringSet<> &InBinary) {
  Draft Made{{&Asked.Changes, {}}, {}};
  SetVector<Function *> Wanted;
  for (const std::string &Name : Asked.Functions)
    if (Function *F = ByName.lookup(Name))
      Wanted.insert(F);
  size_t Named = Wanted.size();
  for (size_t Next = 0; Next < Wanted.size(); ++Next) {
    Function &F = *Wanted[Next];
    Function &Old = bodyOf(F, AsGiven), &New = bodyOf(F, Made.Changed);
    bool IsNew = Next >= Named;
    Callees Had = IsNew ? Callees() : calleesOf(Old);
    for (Function *Callee : calleesOf(New))
      if (!Had.contains(Callee) && !Callee->isDeclarationForLinker() &&
          Callee->isDiscardableIfUnused() &&
          !InBinary.contains(Ids.of(*Callee).Name))
        Wanted.insert(Callee);
    Made.Changes.push_back({&F, IsNew ? nullptr : &Old, &New});
  }
  return Made;
}

json::Object Rehearsal::finish(Draft &Done) {
  json::Object Sizes;
  for (auto [Subject, Old, New] : Done.Changes) {
    std::optional<Size> Before = Old ? sizeOf(*Old) : Size();
    std::optional<Size> After = sizeOf(*New);
    Callees Had = Old ? calleesOf(*Old) : Callees(), Has = calleesOf(*New);
    Had.set_subtract(Has);
    if (Before && After)
      Sizes[Ids.of(*Subject).Name] =
          json::Array{Before->Bytes, After->Bytes, After->Checksum,
                      namesOf(Has), namesOf(Had)};
  }
  for (auto &[F, Made] : Done.Changed.Functions)
    if (Made.Body != AsGiven.Functions.at(F).Body) {
      TheEngine.forget(*Made.Body);
      Made.Body->eraseFromParent();
    }
  return Sizes;
}

Rehearsal::Callees Rehearsal::calleesOf(Function &Body) {
  Callees Found;
  for (Instruction &I : instructions(Body))
    if (auto *CB = dyn_cast<CallBase>(&I))
      if (Function *F = CB->getCalledFunction(); F && !F->isIntrinsic())
        Found.insert(F);
  return Found;
}

json::Array Rehearsal::namesOf(const Callees &Functions) {
  return json::Array(
      map_range(Functions, [&](Function *F) { return Ids.of(*F).Name; }));
}

std::optional<Size> Rehearsal::sizeOf(Function &Body) {
  return IsFullLink ? TheEngine.sizeAfter(Body, {}) : TheEngine.sizeOf(Body);
}

Function &Rehearsal::bodyOf(Function &F, Variant &V) {
  if (auto Known = V.Functions.find(&F); Known != V.Functions.end())
    return *Known->second.Body;
  Built Made = !V.Changes || differs(F, V) ? build(F, V)
                                           : Built{&bodyOf(F, AsGiven), {}};
  return *V.Functions.emplace(&F, std::move(Made)).first->second.Body;
}

/// Returns whether V changes an answer in F, or a body that F has taken in.
bool Rehearsal::differs(Function &F, Variant &V) {
  bodyOf(F, AsGiven);
  return any_of(AsGiven.Functions.at(&F).Calls, [&](const Met &Call) {
    if (inlines(F, Call, V) != Call.WasInlined)
      return true;
    return Call.WasInlined &&
           &bodyOf(*Call.Callee, V) != &bodyOf(*Call.Callee, AsGiven);
  });
}

Rehearsal::Built Rehearsal::build(Function &F, Variant &V) {
  ValueToValueMapTy Copies;
  Built Made{CloneFunction(&F, Copies), {}};
  inlineCalls(F, Made, V, /*IsFirst=*/true);
  if (IsFullLink)
    return Made;
  TheEngine.apply(*Made.Body, {});
  // The inliner comes back if simplifying has made an indirect call direct.
  if (inlineCalls(F, Made, V, /*IsFirst=*/false))
    TheEngine.apply(*Made.Body, {});
  return Made;
}

/// Goes through the calls in the inliner's order, and returns whether it
/// inlined any.
bool Rehearsal::inlineCalls(Function &F, Built &Made, Variant &V,
                            bool IsFirst) {
  DenseMap<const Function *, size_t> Occurrences;
  for (const Met &Call : Made.Calls)
    ++Occurrences[Call.Callee];
  // Each call, with the functions that it came through.
  std::vector<std::pair<CallBase *, SmallVector<const Function *, 4>>> Pending;
  for (Instruction &I : instructions(*Made.Body))
    if (definedCallee(I))
      Pending.push_back({cast<CallBase>(&I), {&F}});

  bool HasInlined = false;
  for (size_t Next = 0; Next < Pending.size() && Next < MaxCallsMet; ++Next) {
    auto [CB, Path] = Pending[Next];
    Function *Callee = CB->getCalledFunction();
    size_t &Count = Occurrences[Callee];
    if (is_contained(Path, Callee) ||
        (!IsFirst && Path.size() == 1 && Count >= given(F, *Callee).size()))
      continue;
    Met Call{Callee, Path.back(), Count++, false};
    Call.WasInlined = inlines(F, Call, V);
    Made.Calls.push_back(Call);
    if (!Call.WasInlined)
      continue;
    InlineFunctionInfo Info;
    CB->setCalledFunction(&bodyOf(*Callee, V));
    if (!InlineFunction(*CB, Info, /*MergeAttributes=*/true).isSuccess()) {
      CB->setCalledFunction(Callee);
      continue;
    }
    HasInlined = true;
    Path.push_back(Callee);
    for (CallBase *New : reverse(Info.InlinedCallSites))
      if (definedCallee(*New))
        Pending.emplace_back(New, Path);
  }
  return HasInlined;
}

bool Rehearsal::inlines(const Function &F, const Met &Call, const Variant &V) {
  auto Ours = Records.find(&F), Theirs = Records.find(Call.Callee);
  if (Ours == Records.end() ||
      (Theirs != Records.end() && Theirs->second.Turn >= Ours->second.Turn))
    return false;
  // A call that F never had stays a call, as it did where it comes from.
  Answer Made = Latest.lookup(Call.Callee);
  if (ArrayRef<Answer> Here = given(F, *Call.Callee); !Here.empty()) {
    Made = Here[std::min(Call.Occurrence, Here.size() - 1)];
  } else if (auto There = given(*Call.Origin, *Call.Callee); !There.empty()) {
    Made = There.back();
    Made.Inline &= !Made.IsOpen;
  }
  if (!V.Changes || !Made.IsOpen)
    return Made.Inline;
  std::optional<size_t> Index =
      V.Changes->find({Ids.of(F), Ids.of(*Call.Callee),
                       static_cast<int64_t>(Call.Occurrence), Made.AtLink});
  return Index ? V.Changes->All[*Index].Inline : Made.Inline;
}

ArrayRef<Witness::Answer> Rehearsal::given(const Function &Caller,
                                           const Function &Callee) const {
  auto Past = Records.find(&Caller);
  if (Past == Records.end())
    return {};
  auto Found = Past->second.Given.find(&Callee);
  return Found == Past->second.Given.end() ? ArrayRef<Answer>() : Found->second;
}

} // namespace compiler_opt::measure
