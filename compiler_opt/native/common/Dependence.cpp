//===- Dependence.cpp - Inlining that a program may depend on -------------===//

#include "Dependence.h"
#include "Folding.h"
#include "Queries.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace compiler_opt {

/// Clang inlines no larger callee at -Os, but for its last call or constants.
static constexpr unsigned MaxHelperInstructions = 100;
static constexpr unsigned MaxFoldedInstructions = 1000;
static constexpr unsigned MaxGuardDepth = 3;

bool mayLackDefinition(const Function &F) {
  return F.hasAvailableExternallyLinkage() && !isStandard(F);
}

/// The linker places .text and clang's own .text.startup like all other code.
static bool isInNamedSection(const GlobalObject &G) {
  return G.hasSection() && G.getSection() != ".text" &&
         G.getSection() != ".text.startup";
}

static bool isEnteredSpecially(const Function &F) {
  CallingConv::ID Convention = F.getCallingConv();
  return Convention == CallingConv::X86_INTR ||
         Convention == CallingConv::MSP430_INTR ||
         Convention == CallingConv::M68k_INTR ||
         F.hasFnAttribute(Attribute::Naked) || F.hasFnAttribute("interrupt") ||
         F.hasFnAttribute("signal") ||
         F.hasFnAttribute("no_caller_saved_registers") ||
         F.hasFnAttribute("cmse_nonsecure_entry");
}

/// Returns the builtin that CB is, if its value depends on inlining.
static StringRef builtinName(const CallBase &CB) {
  switch (CB.getIntrinsicID()) {
  case Intrinsic::is_constant:
    // The C++ library uses it only to choose between paths of equal meaning.
    return isStandard(*CB.getCaller()) ? "" : "__builtin_constant_p";
  case Intrinsic::objectsize:
    return "__builtin_object_size";
  default:
    return readsOwnFrame(CB) ? "code that reads its own frame" : "";
  }
}

bool readsOwnFrame(const CallBase &CB) {
  return is_contained(
      {Intrinsic::returnaddress, Intrinsic::addressofreturnaddress,
       Intrinsic::frameaddress, Intrinsic::sponentry, Intrinsic::read_register,
       Intrinsic::read_volatile_register, Intrinsic::write_register},
      CB.getIntrinsicID());
}

StringRef dependenceInBody(const Function &F) {
  for (const Instruction &I : instructions(F)) {
    for (const Value *Operand : I.operands())
      if (isa<Constant>(Operand))
        if (auto *G = dyn_cast<GlobalObject>(Operand->stripInBoundsOffsets()))
          if (isInNamedSection(*G))
            return "named sections";
    const auto *CB = dyn_cast<CallBase>(&I);
    if (!CB)
      continue;
    // It may define a label, or expect a place in the caller.
    if (const auto *Asm = dyn_cast<InlineAsm>(CB->getCalledOperand()))
      if (!StringRef(Asm->getAsmString()).empty())
        return "inline assembly";
    if (isDiagnosed(*CB))
      return "the error attribute";
    if (StringRef Name = builtinName(*CB); !Name.empty())
      return Name;
  }
  return "";
}

bool mightClangInline(const CallBase &CB) {
  const Function &Callee = *CB.getCalledFunction();
  // Start-up code in its own section does not need all the program there.
  if (CB.isNoInline() || Callee.getName() == "main")
    return false;
  if (Callee.hasLocalLinkage() && !Callee.hasNUsesOrMore(3))
    return true;
  bool HasConstant = any_of(
      CB.args(), [](const Use &Actual) { return isa<Constant>(Actual); });
  return hasAtMost(Callee,
                   HasConstant ? MaxFoldedInstructions : MaxHelperInstructions);
}

void KeptFunctions::add(const Function &F, StringRef Reason) {
  SmallVector<const Function *> Pending{&F};
  while (!Pending.empty()) {
    const Function *Next = Pending.pop_back_val();
    if (!Reasons.try_emplace(Next->getName(), Reason).second)
      continue;
    for (const Instruction &I : instructions(Next))
      if (const Function *Callee = definedCallee(I))
        if (reason(*Callee).empty() && mightClangInline(cast<CallBase>(I)))
          Pending.push_back(Callee);
  }
}

namespace {

/// Follows values that must become constants back to where they come from, and
/// keeps each function that they pass through.
class ConstantTracer {
public:
  ConstantTracer(KeptFunctions &Kept, bool FollowsMemory)
      : Kept(Kept), FollowsMemory(FollowsMemory) {}

  void trace(const Value *Start, StringRef Reason) {
    push(Start);
    while (!Pending.empty())
      visit(*Pending.pop_back_val(), Reason);
  }

  /// Traces the conditions on which Block is reached.
  void traceGuards(const BasicBlock &Block, StringRef Reason,
                   unsigned Depth = MaxGuardDepth) {
    if (!Depth || !Seen.insert(&Block).second)
      return;
    for (const BasicBlock *Before : predecessors(&Block)) {
      trace(conditionOf(*Before), Reason);
      traceGuards(*Before, Reason, Depth - 1);
    }
  }

private:
  void push(const Value *V) {
    if (isa_and_nonnull<Argument, Instruction>(V) && Seen.insert(V).second)
      Pending.push_back(V);
  }

  void visit(const Value &V, StringRef Reason) {
    if (const auto *Formal = dyn_cast<Argument>(&V))
      return visitArgument(*Formal, Reason);
    if (isa<LoadInst, AllocaInst>(V) && !FollowsMemory)
      return;
    if (isa<AllocaInst>(V))
      return pushWriters(V);
    if (const auto *Phi = dyn_cast<PHINode>(&V))
      for (const BasicBlock *From : Phi->blocks())
        push(conditionOf(*From));
    if (const Function *Callee = definedCallee(V)) {
      if (!mightClangInline(cast<CallBase>(V)))
        return;
      Kept.add(*Callee, Reason);
    }
    for (const Value *Operand : cast<User>(V).operands())
      push(Operand);
  }

  void visitArgument(const Argument &Formal, StringRef Reason) {
    const Function &F = *Formal.getParent();
    if (!F.isDiscardableIfUnused())
      return; // It is emitted whole, so it works without the constant.
    Kept.add(F, Reason);
    for (const User *U : F.users())
      if (definedCallee(*U) == &F)
        push(cast<CallBase>(U)->getArgOperand(Formal.getArgNo()));
  }

  void pushWriters(const Value &Address) {
    for (const User *U : Address.users())
      if (isa<GetElementPtrInst>(U))
        pushWriters(*U);
      else if (isa<StoreInst, CallBase>(U))
        push(U);
  }

  KeptFunctions &Kept;
  const bool FollowsMemory;
  SmallPtrSet<const Value *, 32> Seen;
  SmallVector<const Value *> Pending;
};

} // namespace

/// Returns the operands of an asm statement that no register or memory can
/// hold.
static SmallVector<const Value *> immediates(const CallBase &CB) {
  SmallVector<const Value *> Found;
  const auto *Asm = dyn_cast<InlineAsm>(CB.getCalledOperand());
  if (!Asm)
    return Found;
  auto IsImmediate = [](StringRef Code) {
    return Code.find_first_of("insEFIJKLMNOPSZej") != StringRef::npos &&
           !Code.starts_with("{");
  };
  unsigned Index = 0;
  for (const InlineAsm::ConstraintInfo &Operand : Asm->ParseConstraints()) {
    if (!Operand.hasArg())
      continue;
    if (!Operand.isIndirect && all_of(Operand.Codes, IsImmediate))
      Found.push_back(CB.getArgOperand(Index));
    ++Index;
  }
  return Found;
}

/// Returns the argument whose value alone decides whether CB runs, if CB looks
/// like an assertion for the linker: `default: bad_size();`.
static const Value *linkAssertion(const CallBase &CB,
                                  const TargetLibraryInfo &TLI) {
  const BasicBlock *Before = CB.getParent()->getUniquePredecessor();
  // What gives an address is a lookup, as of errno.
  if (!Before || !CB.arg_empty() || CB.getType()->isPointerTy() ||
      definedCallee(CB) || !mayBeUndefined(*CB.getCalledOperand(), TLI))
    return nullptr;
  const Value *Tested = conditionOf(*Before);
  if (const auto *Test = dyn_cast_or_null<ICmpInst>(Tested))
    Tested = isa<ConstantInt>(Test->getOperand(1)) ? Test->getOperand(0) : Test;
  return dyn_cast_or_null<Argument>(Tested);
}

void KeptFunctions::addSpecial(const Module &M) {
  for (const Function &F : M) {
    if (!F.isDeclaration() && isInNamedSection(F))
      add(F, "named sections");
    if (!F.isDeclaration() && isEnteredSpecially(F))
      add(F, "interrupt and naked functions");
  }
}

void KeptFunctions::addDependences(Module &M, FunctionAnalysisManager &FAM) {
  // What fails the build is traced further than what only takes another path.
  ConstantTracer Required(*this, /*FollowsMemory=*/true);
  ConstantTracer Tested(*this, /*FollowsMemory=*/false);
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    const TargetLibraryInfo &TLI = FAM.getResult<TargetLibraryAnalysis>(F);
    if (alwaysFoldsCodeAway(F, TLI))
      add(F, "code that constants remove");
    for (const Instruction &I : instructions(F)) {
      const auto *CB = dyn_cast<CallBase>(&I);
      if (!CB)
        continue;
      for (const Value *Operand : immediates(*CB))
        Required.trace(Operand, "inline assembly");
      if (isDiagnosed(*CB))
        Required.traceGuards(*CB->getParent(), "the error attribute");
      if (StringRef Name = builtinName(*CB); Name.starts_with("__builtin"))
        Tested.trace(CB->getArgOperand(0), Name);
      else if (!Name.empty())
        add(F, Name);
      Tested.trace(linkAssertion(*CB, TLI), "code that constants remove");
    }
  }
}

} // namespace compiler_opt
