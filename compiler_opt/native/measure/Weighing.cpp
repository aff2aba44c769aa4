//===- Weighing.cpp - What a function's choices cost, in bytes ------------===//

#include "Weighing.h"
#include "Scratch.h"
#include "passes/Applying.h"
#include "passes/Gate.h"
#include "llvm/ADT/SetOperations.h"

using namespace llvm;

namespace compiler_opt::measure {

using passes::ChoiceSet;
using passes::Step;

/// How many doubtful choices --measure tries in a function.
static constexpr size_t GuessesForC = 7, GuessesForCxx = 3;
/// Beyond these log-odds, a try is not worth its time.
static constexpr float MostDoubt = 3;

std::optional<Size> Scales::sizeWith(const passes::Plan &One, ChoiceSet Set) {
  if (!Scratch::canCopy(*One.F))
    return std::nullopt;
  Scratch Place(*One.F->getParent());
  Function &Copy = Place.define(*One.F);
  {
    Silence Quiet(Copy.getContext());
    passes::applyToIR(Copy, Set, One.SpareTailCalls, Runner);
  }
  passes::gateCodeGen(*Copy.getParent(), {{Copy.getName(), Set}});
  std::optional<Size> Found = TheMeter.measure(Copy);
  passes::gateCodeGen(*One.F->getParent(), {});
  return Found;
}

void Scales::walk(passes::Plan &One, ArrayRef<Step> Steps) {
  const std::optional<Size> Start = sizeWith(One, One.Chosen);
  if (!Start)
    return;
  int64_t Now = Start->Bytes;
  One.Sizes = {Now};
  for (const Step &Next : Steps) {
    ChoiceSet Set = One.Chosen ^ (Next.Flips & One.Offered);
    std::optional<Size> Found = sizeWith(One, Set);
    if (!Found || !set_is_subset(Found->Undefined, Start->Undefined) ||
        Found->Frame - Start->Frame > MaxFrameGrowth.value_or(INT64_MAX)) {
      One.Sizes.emplace_back();
      continue;
    }
    One.Sizes.push_back(Found->Bytes);
    if (Next.After == Step::Kept ||
        (Next.After == Step::KeptIfSmaller && Found->Bytes < Now)) {
      One.Chosen = Set;
      Now = Found->Bytes;
    }
  }
}

void Scales::check(passes::Plan &One) {
  constexpr ChoiceSet Done = passes::doing(passes::Action::SkipIR);
  SmallVector<Step> Steps;
  if (ChoiceSet Guess = One.Chosen & ~Done)
    Steps.push_back({Guess, Step::KeptIfSmaller});
  stable_sort(One.Odds, [](auto A, auto B) {
    return std::fabs(A.second) < std::fabs(B.second);
  });
  bool IsCxx = One.F->getName().starts_with("_Z");
  for (auto [Index, Logit] :
       ArrayRef(One.Odds).take_front(IsCxx ? GuessesForCxx : GuessesForC))
    if (std::fabs(Logit) < MostDoubt)
      Steps.push_back({passes::only(Index), Step::KeptIfSmaller});
  One.Chosen &= Done;
  if (!Steps.empty())
    walk(One, Steps);
}

} // namespace compiler_opt::measure
