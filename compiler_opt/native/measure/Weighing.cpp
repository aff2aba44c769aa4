//===- Weighing.cpp - What a function's choices cost, in bytes ------------===//
//
// All walks go abreast, so that one run of the code generator serves many
// functions.
//
//===----------------------------------------------------------------------===//

#include "Weighing.h"
#include "Scratch.h"
#include "common/Compat.h"
#include "passes/Applying.h"
#include "passes/Gate.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace compiler_opt::measure {

using passes::ChoiceSet;
using passes::Tweak;

/// How many choices --measure tries in a function.
static constexpr size_t GuessesForC = 8, GuessesForCxx = 1;
/// A try that promises fewer tenths of a byte is not worth its time.
static constexpr float LeastPromise = 1;

Walk checking(passes::Plan &One) {
  constexpr ChoiceSet Done = passes::doing(passes::Action::SkipIR);
  std::vector<Tweak> Tweaks;
  if (ChoiceSet Guess = One.Chosen & ~Done)
    Tweaks.push_back({Guess, Tweak::KeptIfSmaller});
  SmallVector<std::pair<float, unsigned>> Promises;
  for (auto [Index, Logit] : One.Odds) {
    float Against = One.Chosen & passes::only(Index) ? Logit : -Logit;
    Promises.emplace_back(
        passes::Choices[Index].Stake / (1 + std::exp(Against)), Index);
  }
  sort(Promises, std::greater());
  bool IsCxx = One.F->getName().starts_with("_Z");
  for (auto [Promise, Index] :
       ArrayRef(Promises).take_front(IsCxx ? GuessesForCxx : GuessesForC))
    if (Promise >= LeastPromise)
      Tweaks.push_back({passes::only(Index), Tweak::KeptIfSmaller});
  One.Chosen &= Done;
  return {&One, std::move(Tweaks)};
}

Scales::Scales(const TargetMachine &Real, std::optional<int64_t> MaxFrameGrowth)
    : TheMeter(Real), Runner(TheMeter.machine()),
      MaxFrameGrowth(MaxFrameGrowth) {}

void Scales::measureTogether(MutableArrayRef<Variant> Variants) {
  Module &M = *Variants[0].Subject->F->getParent();
  Scratch Place(M);
  SmallVector<Function *> Patterns, Copies;
  StringMap<ChoiceSet> Chosen;
  for (auto [Index, One] : enumerate(Variants)) {
    Patterns.push_back(&Place.define(*One.Subject->F));
    ValueToValueMapTy Unused;
    Function &Copy =
        *Copies.emplace_back(CloneFunction(Patterns.back(), Unused));
    matchUseOrder(*One.Subject->F, Copy);
    Copy.setName("variant-" + Twine(Index));
    if (!goesAlone(*One.Subject->F))
      forbidOutlining(Copy);
    Chosen[Copy.getName()] = One.Set;
  }
  for (Function *Pattern : Patterns)
    Pattern->deleteBody();
  {
    Silence Quiet(M.getContext());
    for (auto [One, Copy] : zip(Variants, Copies))
      passes::applyToIR(*Copy, One.Set, One.Subject->SpareTailCalls, Runner);
  }
  passes::gateCodeGen(*Copies[0]->getParent(), std::move(Chosen));
  std::vector<Size> Sizes = TheMeter.measure(Copies);
  passes::gateCodeGen(M, {});
  for (auto [Found, One] : zip(Sizes, Variants))
    One.Found = std::move(Found);
  if (Sizes.empty() && Variants.size() > 1) { // One has spoilt it for all.
    measureTogether(Variants.take_front(Variants.size() / 2));
    measureTogether(Variants.drop_front(Variants.size() / 2));
  }
}

void Scales::measureAll(MutableArrayRef<Variant> Variants) {
  while (!Variants.empty()) {
    size_t Count = Variants.take_front(MaxCompany)
                       .take_until([](const Variant &One) {
                         return goesAlone(*One.Subject->F);
                       })
                       .size();
    Count = std::max<size_t>(Count, 1);
    measureTogether(Variants.take_front(Count));
    Variants = Variants.drop_front(Count);
  }
}

void Scales::take(ArrayRef<Walk> Walks) {
  struct Walker {
    passes::Plan &One;
    ArrayRef<Tweak> Left;
    std::optional<Size> Start = std::nullopt;
    int64_t Now = 0;

    /// The tweaks that do not wait for one another.
    ArrayRef<Tweak> next() const {
      auto IsUndone = [](const Tweak &T) { return T.After == Tweak::Undone; };
      return Left.take_front(Left.take_while(IsUndone).size() + 1);
    }
  };
  std::list<Walker> Going;
  for (const Walk &W : Walks)
    if (Scratch::canCopy(*W.Subject->F))
      Going.insert(goesAlone(*W.Subject->F) ? Going.begin() : Going.end(),
                   {*W.Subject, W.Tweaks});
  while (!Going.empty()) {
    std::vector<Variant> Variants;
    for (const Walker &W : Going) {
      if (!W.Start)
        Variants.push_back({&W.One, W.One.Chosen});
      for (const Tweak &T : W.next())
        Variants.push_back({&W.One, W.One.Chosen ^ (T.Flips & W.One.Offered)});
    }
    measureAll(Variants);
    const Variant *Result = Variants.data();
    for (Walker &W : Going) {
      if (!W.Start && (W.Start = Result++->Found))
        W.One.Sizes = {W.Now = W.Start->Bytes};
      for (const Tweak &T : W.next()) {
        const auto &[Subject, Set, Found] = *Result++;
        if (!W.Start)
          continue;
        bool IsHarmless =
            Found && set_is_subset(Found->Undefined, W.Start->Undefined) &&
            Found->Frame - W.Start->Frame <= MaxFrameGrowth.value_or(INT64_MAX);
        W.One.Sizes.push_back(IsHarmless ? std::optional(Found->Bytes)
                                         : std::nullopt);
        if (IsHarmless && T.After != Tweak::Undone &&
            (T.After == Tweak::Kept || Found->Bytes < W.Now)) {
          W.One.Chosen = Set;
          W.Now = Found->Bytes;
        }
      }
      W.Left = W.Left.drop_front(W.next().size());
    }
    Going.remove_if([](const Walker &W) { return !W.Start || W.Left.empty(); });
  }
}

} // namespace compiler_opt::measure
