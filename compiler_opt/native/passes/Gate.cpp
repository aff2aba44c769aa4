//===- Gate.cpp - Choices in the code generator ---------------------------===//
//
// Each optional pass asks the context's gate before it runs on a function. That
// is where one is skipped. It also tells which function's turn it is, so it is
// where options are set for that function.
//
//===----------------------------------------------------------------------===//

#include "Gate.h"
#include "common/Compat.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/RegAllocRegistry.h"
#include "llvm/Support/CommandLine.h"
#include <atomic>
#include <mutex>

using namespace llvm;

namespace compiler_opt::passes {
namespace {

constexpr ChoiceSet Options = doing(Action::Option);
constexpr ChoiceSet BasicAllocator = doing(Action::Allocator);

/// The options, and the allocator, that are ours just now.
std::atomic<ChoiceSet> Held;

cl::Option *optionOf(const Choice &C) {
  return cl::getRegisteredOptions().lookup(C.Subject);
}

void hold(ChoiceSet Wanted) {
  Wanted &= Options | BasicAllocator;
  if (Held == Wanted)
    return;
  static std::mutex Mutex;
  std::lock_guard Lock(Mutex);
  for (unsigned I : members(Held & Options))
    optionOf(Choices[I])->reset();
  for (unsigned I : members(Wanted & Options))
    optionOf(Choices[I])
        ->addOccurrence(0, Choices[I].Subject, Choices[I].Detail);
  Held = Wanted;
}

/// Takes the place of the greedy allocator, and runs that or the basic one.
class EitherAllocator final : public FunctionPass {
public:
  static inline char ID = 0;
  EitherAllocator() : FunctionPass(ID) {}

  StringRef getPassName() const override { return Greedy->getPassName(); }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Greedy->getAnalysisUsage(Usage);
    Basic->getAnalysisUsage(Usage);
  }

  bool doInitialization(Module &M) override {
    for (FunctionPass *One : {Greedy.get(), Basic.get()}) {
      One->setResolver(new AnalysisResolver(getResolver()->getPMDataManager()));
      One->doInitialization(M);
    }
    return false;
  }

  bool runOnFunction(Function &F) override {
    FunctionPass &One = Held & BasicAllocator ? *Basic : *Greedy;
    AnalysisUsage Usage;
    One.getAnalysisUsage(Usage);
    One.getResolver()->clearAnalysisImpls();
    for (AnalysisID Needed : Usage.getRequiredSet())
      One.getResolver()->addAnalysisImplsPair(
          Needed, getResolver()->findImplPass(Needed));
    bool HasChanged = One.runOnFunction(F);
    One.releaseMemory();
    return HasChanged;
  }

private:
  std::unique_ptr<FunctionPass> Greedy{createGreedyRegisterAllocator()};
  std::unique_ptr<FunctionPass> Basic{createBasicRegisterAllocator()};
};

class Gate final : public PassGate {
public:
  void reset(Module &NewM, StringMap<ChoiceSet> NewChosen) {
    if (OptPassGate &Old = NewM.getContext().getOptPassGate(); &Old != this)
      Users = &Old;
    NewM.getContext().setOptPassGate(*this);
    M = &NewM;
    Chosen = std::move(NewChosen);
    PastLoops = nullptr;
  }

private:
  bool allows(StringRef Pass, StringRef Unit) override {
    if (Users->isEnabled() && !Users->shouldRunPass(Pass, Unit))
      return false;
    if (Chosen.empty())
      return true;
    StringRef Symbol;
    if (Unit.consume_front("function ("))
      Symbol = Unit.drop_back();
    else if (Unit.starts_with("loop"))
      Symbol = ownerOfLoops();
    if (Pass == "consthoist" || Pass == "Constant Hoisting")
      PastLoops = M->getFunction(Symbol);
    ChoiceSet Set = Chosen.lookup(Symbol);
    hold(Set);
    // The gate is told a pass's argument or its title, by LLVM's release.
    return none_of(members(Set & doing(Action::SkipCodeGen)), [&](unsigned I) {
      const Choice &C = Choices[I];
      return C.Subject.starts_with("-")
                 ? Pass.ends_with(C.Subject) || Pass.ends_with(C.Detail)
                 : Pass == C.Subject || Pass == C.Detail;
    });
  }

  /// A loop comes with no name. But functions take turns in the module's order,
  /// and the hoisting of constants follows each one's loop passes.
  StringRef ownerOfLoops() const {
    auto Next = PastLoops ? std::next(PastLoops->getIterator()) : M->begin();
    while (Next != M->end() && Next->isDeclaration())
      ++Next;
    return Next == M->end() ? "" : Next->getName();
  }

  /// The gate of -opt-bisect-limit.
  OptPassGate *Users = nullptr;
  Module *M = nullptr;
  StringMap<ChoiceSet> Chosen;
  Function *PastLoops = nullptr;
};

} // namespace

void gateCodeGen(Module &M, StringMap<ChoiceSet> Chosen) {
  static thread_local Gate TheGate;
  releaseOptions();
  if (any_of(Chosen, [](auto &One) { return One.second & BasicAllocator; }))
    RegisterRegAlloc::setDefault(
        []() -> FunctionPass * { return new EitherAllocator; });
  TheGate.reset(M, std::move(Chosen));
}

void releaseOptions() { hold(0); }

ChoiceSet barredByOptions(bool HasThreads) {
  ChoiceSet Barred = 0;
  for (unsigned I : members(Options | BasicAllocator))
    if (cl::Option *Known = optionOf(Choices[I]);
        HasThreads || !Known || Known->getNumOccurrences())
      Barred |= only(I);
  // With these, the gate cannot tell whose loop it is asked about.
  for (StringRef Name : {"enable-ipra", "disable-constant-hoisting"})
    if (cl::Option *Known = cl::getRegisteredOptions().lookup(Name);
        Known && Known->getNumOccurrences())
      Barred |= where([](const Choice &C) {
        return C.Name == "skip-lsr" || C.Name == "cautious-lsr";
      });
  return Barred;
}

} // namespace compiler_opt::passes
