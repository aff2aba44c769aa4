//===- Scratch.cpp - A module in which to try things ----------------------===//

#include "Scratch.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace compiler_opt::measure {

/// Metadata is shared with the original, which lives in the same context.
static const RemapFlags ShareMetadata = RF_NoModuleLevelChanges;

/// Returns whether C is made of at most Budget constants. A string is one.
static bool isSmall(const Constant &C, int &Budget) {
  if (--Budget < 0 || isa<BlockAddress>(C))
    return false;
  return isa<GlobalValue>(C) || all_of(C.operands(), [&](const Use &Part) {
           return isSmall(*cast<Constant>(Part), Budget);
         });
}

Scratch::Scratch(const Module &Original)
    : Original(Original), Copy("scratch", Original.getContext()) {
  Copy.setTargetTriple(Original.getTargetTriple());
  Copy.setDataLayout(Original.getDataLayout());
  SmallVector<Module::ModuleFlagEntry> Flags;
  Original.getModuleFlagsMetadata(Flags);
  for (const Module::ModuleFlagEntry &Flag : Flags)
    if (!isa<MDNode>(Flag.Val)) // A list, such as the call graph's profile.
      Copy.addModuleFlag(Flag.Behavior, Flag.Key->getString(), Flag.Val);
}

bool Scratch::canCopy(const Function &F) {
  return !F.isDeclaration() && !F.hasPrefixData() && !F.hasPrologueData() &&
         !F.hasGC() && !F.isPresplitCoroutine() &&
         none_of(F, [](const BasicBlock &B) { return B.hasAddressTaken(); });
}

Function &Scratch::define(const Function &F) {
  auto &New = *cast<Function>(map(F));
  if (!New.isDeclaration())
    return New;
  if (F.hasPersonalityFn())
    New.setPersonalityFn(map(*F.getPersonalityFn()));
  if (MDNode *EntryCount = F.getMetadata(LLVMContext::MD_prof))
    New.setMetadata(LLVMContext::MD_prof, EntryCount);
  for (auto [From, To] : zip(F.args(), New.args()))
    Copies[&From] = &To;
  for (const BasicBlock &Block : F) {
    BasicBlock *NewBlock = BasicBlock::Create(F.getContext(), "", &New);
    Copies[&Block] = NewBlock;
    for (const Instruction &I : Block) {
      if (I.isDebugOrPseudoInst())
        continue;
      Instruction *NewI = I.clone();
      NewI->setDebugLoc({});
      NewI->setMetadata(LLVMContext::MD_DIAssignID, nullptr);
      NewI->insertInto(NewBlock, NewBlock->end());
      Copies[&I] = NewI;
    }
  }
  ValueMapper Mapper(Copies, ShareMetadata, nullptr, this);
  for (Instruction &I : instructions(New))
    Mapper.remapInstruction(I);
  revealConstants();
  return New;
}

CallBase &Scratch::copyOf(const CallBase &Call) {
  return *cast<CallBase>(Copies.lookup(&Call));
}

bool Scratch::needsNewSymbol() const {
  return any_of(Copy, [&](const Function &F) {
    return F.hasName() && !F.isIntrinsic() && !F.use_empty() &&
           !Original.getNamedValue(F.getName());
  });
}

Value *Scratch::materialize(Value *V) {
  auto *GV = dyn_cast<GlobalValue>(V);
  return GV ? declare(*GV) : nullptr;
}

/// The declaration is addressed in the same way as the original.
GlobalValue *Scratch::declare(const GlobalValue &GV) {
  auto Linkage = GV.hasExternalWeakLinkage() ? GlobalValue::ExternalWeakLinkage
                                             : GlobalValue::ExternalLinkage;
  GlobalValue *New;
  if (auto *Type = dyn_cast<FunctionType>(GV.getValueType())) {
    Function *NewF = Function::Create(Type, Linkage, GV.getAddressSpace(),
                                      GV.getName(), &Copy);
    if (auto *F = dyn_cast_or_null<Function>(GV.getAliaseeObject())) {
      NewF->setCallingConv(F->getCallingConv());
      NewF->setAlignment(F->getAlign());
      if (F == &GV)
        NewF->setAttributes(F->getAttributes());
    }
    New = NewF;
  } else {
    auto *NewVar = new GlobalVariable(
        Copy, GV.getValueType(), /*isConstant=*/false, Linkage, nullptr,
        GV.getName(), nullptr, GV.getThreadLocalMode(), GV.getAddressSpace());
    if (auto *Var = dyn_cast<GlobalVariable>(&GV)) {
      NewVar->setConstant(Var->isConstant());
      NewVar->setAlignment(Var->getAlign());
      if (Var->isConstant() && Var->hasDefinitiveInitializer())
        Constants.push_back(Var);
    }
    New = NewVar;
  }
  New->setVisibility(GV.getVisibility());
  New->setUnnamedAddr(GV.getUnnamedAddr());
  New->setDSOLocal(GV.isDSOLocal());
  return New;
}

Constant *Scratch::map(const Constant &C) {
  return MapValue(&C, Copies, ShareMetadata, nullptr, this);
}

/// Lets the optimiser read the constants that the code names, without their
/// being emitted. Those that they name in turn stay declarations.
void Scratch::revealConstants() {
  for (const GlobalVariable *Var : std::exchange(Constants, {})) {
    int Budget = 128;
    if (!isSmall(*Var->getInitializer(), Budget))
      continue;
    auto *New = cast<GlobalVariable>(map(*Var));
    New->setInitializer(map(*Var->getInitializer()));
    New->setLinkage(GlobalValue::AvailableExternallyLinkage);
  }
  Constants.clear();
}

void matchUseOrder(const Function &Original, Function &Copy) {
  SmallVector<std::pair<const Value *, Value *>, 0> Pairs;
  DenseMap<const Use *, const Use *> Twins;
  for (auto [From, To] : zip(Original.args(), Copy.args()))
    Pairs.emplace_back(&From, &To);
  for (auto [Block, NewBlock] : zip(Original, Copy)) {
    Pairs.emplace_back(&Block, &NewBlock);
    auto Next = NewBlock.begin();
    for (const Instruction &I : Block)
      if (!I.isDebugOrPseudoInst()) {
        for (auto [From, To] : zip(I.operands(), Next->operands()))
          Twins[&From] = &To;
        Pairs.emplace_back(&I, &*Next++);
      }
  }
  DenseMap<const Use *, unsigned> Rank;
  for (auto [From, To] : Pairs) {
    for (auto [Index, One] : enumerate(From->uses()))
      Rank[Twins.lookup(&One)] = Index;
    To->sortUseList([&](const Use &A, const Use &B) {
      return Rank.lookup(&A) < Rank.lookup(&B);
    });
  }
}

} // namespace compiler_opt::measure
