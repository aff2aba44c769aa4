//===- BodyHash.cpp - Telling when two bodies have the same size ----------===//
//
// LLVM's StructuralHash leaves out too much: it is a filter for a comparison,
// and here no body is kept to compare with.
//
//===----------------------------------------------------------------------===//

#include "BodyHash.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Operator.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace compiler_opt::measure {
namespace {

class BodyHasher {
public:
  explicit BodyHasher(const TargetLibraryInfo &TLI) : TLI(TLI) {}

  uint64_t hash(const Function &F) {
    addValue(F);
    if (F.hasPersonalityFn())
      add(xxh3_64bits(F.getPersonalityFn()->getName()));
    for (const Argument &Parameter : F.args())
      addValue(Parameter);
    for (const BasicBlock &Block : F) {
      addValue(Block);
      for (const Instruction &I : Block)
        addInstruction(I);
    }
    return xxh3_64bits(ArrayRef(reinterpret_cast<const uint8_t *>(Words.data()),
                                Words.size_in_bytes()));
  }

private:
  /// Types, attributes and plain constants are unique in their context and
  /// live as long, so their addresses stand for them.
  template <typename... Parts> void add(Parts... Each) {
    (Words.push_back((uint64_t)Each), ...);
  }

  void addValue(const Value &V) {
    auto [Entry, IsNew] = Numbers.try_emplace(&V, Numbers.size());
    add(Entry->second);
    if (!IsNew)
      return;
    add(V.getValueID(), V.getType());
    if (auto *GV = dyn_cast<GlobalValue>(&V))
      addGlobal(*GV);
    else if (isa<ConstantExpr, ConstantAggregate>(V))
      addOperation(cast<User>(V));
    else if (!isa<Instruction, Argument, BasicBlock>(V))
      add(&V);
  }

  void addGlobal(const GlobalValue &GV) {
    add(GV.getLinkage(), GV.isDSOLocal(), GV.getThreadLocalMode());
    if (auto *F = dyn_cast<Function>(&GV)) {
      LibFunc Known = NotLibFunc;
      TLI.getLibFunc(*F, Known);
      add(Known, F->getIntrinsicID(), F->getFunctionType(), F->getCallingConv(),
          F->getAttributes().getRawPointer(), encode(F->getAlign()));
    } else if (auto *Var = dyn_cast<GlobalVariable>(&GV)) {
      add(Var->getValueType(), encode(Var->getAlign()), Var->hasInitializer());
      if (Var->hasInitializer())
        addValue(*Var->getInitializer());
    }
  }

  void addOperation(const User &U) {
    add(Operator::getOpcode(&U), U.getRawSubclassOptionalData(),
        U.getNumOperands());
    for (const Value *Operand : U.operands())
      addValue(*Operand);
    if (auto *Address = dyn_cast<GEPOperator>(&U))
      add(Address->getSourceElementType());
  }

  void addInstruction(const Instruction &I) {
    addValue(I);
    addOperation(I);
    add(I.isVolatile(), I.getMetadata(LLVMContext::MD_prof));
    if (auto *Call = dyn_cast<CallBase>(&I)) {
      add(Call->getFunctionType(), Call->getCallingConv(), Call->isTailCall(),
          Call->getAttributes().getRawPointer());
    } else if (auto *Load = dyn_cast<LoadInst>(&I)) {
      add(Load->getAlign().value(), Load->getOrdering());
    } else if (auto *Store = dyn_cast<StoreInst>(&I)) {
      add(Store->getAlign().value(), Store->getOrdering());
    } else if (auto *Compare = dyn_cast<CmpInst>(&I)) {
      add(Compare->getPredicate());
    } else if (auto *Local = dyn_cast<AllocaInst>(&I)) {
      add(Local->getAllocatedType(), Local->getAlign().value());
    } else if (auto *Phi = dyn_cast<PHINode>(&I)) {
      for (const BasicBlock *From : Phi->blocks())
        addValue(*From);
    } else if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
      for (auto Case : Switch->cases())
        add(Case.getCaseValue());
    } else if (auto *Extract = dyn_cast<ExtractValueInst>(&I)) {
      append_range(Words, Extract->indices());
    } else if (auto *Insert = dyn_cast<InsertValueInst>(&I)) {
      append_range(Words, Insert->indices());
    } else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I)) {
      append_range(Words, Shuffle->getShuffleMask());
    } else if (auto *Pad = dyn_cast<LandingPadInst>(&I)) {
      add(Pad->isCleanup());
    } else if (auto *Update = dyn_cast<AtomicRMWInst>(&I)) {
      add(Update->getOperation(), Update->getOrdering());
    } else if (auto *Exchange = dyn_cast<AtomicCmpXchgInst>(&I)) {
      add(Exchange->isWeak(), Exchange->getMergedOrdering());
    } else if (auto *Fence = dyn_cast<FenceInst>(&I)) {
      add(Fence->getOrdering(), Fence->getSyncScopeID());
    }
  }

  const TargetLibraryInfo &TLI;
  SmallVector<uint64_t, 0> Words;
  /// Each value's place in the order in which they were met.
  DenseMap<const Value *, unsigned> Numbers;
};

} // namespace

uint64_t hashBody(const Function &F, const TargetLibraryInfo &TLI) {
  return BodyHasher(TLI).hash(F);
}

} // namespace compiler_opt::measure
