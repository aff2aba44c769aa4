//===- Body.cpp - The features of a function's instructions ---------------===//

#include "Body.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace compiler_opt {

static constexpr unsigned MaxInstructions = 400;
static constexpr int64_t EmulationBytes = 8; // Beyond guessBytes.

static bool isFree(const Instruction &I) {
  if (const auto *Intrinsic = dyn_cast<IntrinsicInst>(&I))
    return Intrinsic->isAssumeLikeIntrinsic();
  if (const auto *GEP = dyn_cast<GetElementPtrInst>(&I))
    return GEP->hasAllConstantIndices();
  if (I.isTerminator())
    return I.getNumOperands() <= 1 && !isa<CallBase, ResumeInst>(I);
  return isa<AllocaInst, BitCastInst, PtrToIntInst, IntToPtrInst, TruncInst,
             FreezeInst, ExtractValueInst, InsertValueInst>(I);
}

int64_t guessBytes(const Instruction &I) {
  if (const auto *CB = dyn_cast<CallBase>(&I))
    return 5 + 3 * CB->arg_size();
  if (const auto *Switch = dyn_cast<SwitchInst>(&I))
    return 6 + 5 * Switch->getNumCases();
  if (const auto *Store = dyn_cast<StoreInst>(&I))
    return isa<Constant>(Store->getValueOperand()) ? 6 : 4;
  if (isa<LandingPadInst, ResumeInst>(I))
    return 8;
  if (isa<SelectInst>(I))
    return 6;
  return isa<LoadInst>(I) || I.getType()->isFPOrFPVectorTy() ? 4 : 3;
}

/// Without floating-point hardware, each operation is a library call.
static int64_t countEmulatedOperations(const Instruction &I,
                                       const TargetTransformInfo &TTI) {
  const auto *Intrinsic = dyn_cast<IntrinsicInst>(&I);
  bool IsTwo = Intrinsic && Intrinsic->getIntrinsicID() == Intrinsic::fmuladd;
  if (!IsTwo && !isa<BinaryOperator, FCmpInst>(I))
    return 0;
  Type *Ty = I.getOperand(0)->getType();
  if (!Ty->isFloatingPointTy() ||
      TTI.getFPOpCost(Ty) != TargetTransformInfo::TCC_Expensive)
    return 0;
  return 1 + IsTwo;
}

void describeBody(const Function &F, const TargetTransformInfo &TTI,
                  FunctionFeatures &Out) {
  unsigned Seen = 0;
  for (const Instruction &I : instructions(F)) {
    if (++Seen > MaxInstructions)
      break;
    Out.allocas += isa<AllocaInst>(I);
    Out.phis += isa<PHINode>(I);
    if (isFree(I))
      continue;
    ++Out.instructions;
    int64_t Emulated = countEmulatedOperations(I, TTI);
    Out.HasSoftFloat |= Emulated > 0;
    Out.native_size += guessBytes(I) + EmulationBytes * Emulated;
    Out.landing_pads += I.isEHPad();
    Out.loads += isa<LoadInst>(I);
    Out.stores += isa<StoreInst>(I);
    Out.float_operations += I.getType()->isFPOrFPVectorTy();
    Out.memory_intrinsics += isa<MemIntrinsic>(I);
    for (const Value *Operand : I.operands())
      if (isa<GlobalVariable, ConstantExpr, ConstantFP>(Operand)) {
        ++Out.global_references;
        Out.native_size += 4;
      } else if (const auto *Number = dyn_cast<ConstantInt>(Operand)) {
        Out.wide_constants += !Number->getValue().isSignedIntN(16);
      }
    if (const auto *CB = dyn_cast<CallBase>(&I); CB && !isa<IntrinsicInst>(I)) {
      const Function *Target = CB->getCalledFunction();
      ++Out.calls;
      Out.invokes += isa<InvokeInst>(CB);
      Out.throwing_calls += !CB->doesNotThrow();
      Out.calls_to_discardable += Target && Target->isDiscardableIfUnused();
    }
  }
}

static bool isRealCall(const Value *V) {
  return isa_and_nonnull<CallBase>(V) && !isa<IntrinsicInst>(V);
}

static void describeReturn(const ReturnInst &Return, CallFeatures &Out) {
  const Value *Result = Return.getReturnValue();
  if (const auto *Phi = dyn_cast_or_null<PHINode>(Result))
    Out.returns_constants +=
        count_if(Phi->incoming_values(), IsaPred<Constant>);
  Out.ends_in_call |= isRealCall(Return.getPrevNode()) &&
                      (!Result || Result == Return.getPrevNode());
}

void describeEdges(const Function &Callee, CallFeatures &Out) {
  // The order of the code stands in for that of execution.
  SmallDenseMap<const Value *, unsigned, 64> CallsBefore;
  for (const Argument &Formal : Callee.args())
    CallsBefore[&Formal] = 0;
  unsigned Calls = 0, Seen = 0;
  for (const Instruction &I : instructions(Callee)) {
    if (++Seen > MaxInstructions)
      break;
    for (const Value *Operand : I.operands())
      if (auto Made = CallsBefore.find(Operand);
          Made != CallsBefore.end() && Made->second < Calls) {
        ++Out.saved_values;
        CallsBefore.erase(Made);
      }
    Calls += isRealCall(&I);
    if (const auto *Return = dyn_cast<ReturnInst>(&I))
      describeReturn(*Return, Out);
    else if (!I.use_empty() && !isa<AllocaInst>(I))
      CallsBefore[&I] = Calls;
  }
}

} // namespace compiler_opt
