//===- Unaligned.cpp - Sharing the code of unaligned accesses -------------===//
//
// Packed structures and small copies give wide accesses with no alignment. The
// optimiser prices each as one instruction, and copies it freely. A Cortex-M0
// needs twenty to load eight bytes so.
//
//===----------------------------------------------------------------------===//

#include "Unaligned.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/xxhash.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace compiler_opt {
namespace {

/// An access of fewer pieces is about as short as a call.
constexpr unsigned FewestPieces = 4;

class AccessSharer {
public:
  AccessSharer(Function &F, const TargetTransformInfo &TTI,
               ArrayRef<unsigned> Widths, bool AtLink)
      : F(F), TTI(TTI), Widths(Widths), AtLink(AtLink) {}

  void run() {
    for (Instruction &I : make_early_inc_range(instructions(F)))
      if (auto *Store = dyn_cast<StoreInst>(&I))
        shareStore(*Store);
      else if (auto *Test = dyn_cast<ICmpInst>(&I))
        shareTest(*Test);
    for (Instruction &I : make_early_inc_range(instructions(F)))
      if (auto *Load = dyn_cast<LoadInst>(&I);
          Load && isCostly(*Load) && !isNarrowed(*Load))
        replace(*Load, "load", Load->getType(), {Load->getPointerOperand()},
                [&](IRBuilder<> &B, Argument *Args) {
                  return B.CreateAlignedLoad(Load->getType(), Args, Align(1));
                });
  }

private:
  template <typename Access> bool isPlain(Access &I) const {
    Type *T = getLoadStoreType(&I);
    return I.isSimple() && !I.getPointerAddressSpace() && T->isIntegerTy() &&
           is_contained(Widths, T->getIntegerBitWidth());
  }

  template <typename Access> bool isCostly(Access &I) const {
    return isPlain(I) &&
           getLoadStoreType(&I)->getIntegerBitWidth() >=
               8 * FewestPieces * I.getAlign().value() &&
           !TTI.allowsMisalignedMemoryAccesses(F.getContext(), 32, 0,
                                               I.getAlign());
  }

  /// The code generator loads only the bytes that are used.
  static bool isNarrowed(const LoadInst &Load) {
    if (!Load.hasOneUse())
      return false;
    unsigned Use = cast<Instruction>(Load.user_back())->getOpcode();
    return Use == Instruction::Trunc || Use == Instruction::LShr ||
           Use == Instruction::And;
  }

  /// Returns V if it is a load that User alone needs, and could do itself.
  LoadInst *loadFor(Value *V, Instruction &User) const {
    auto *Load = dyn_cast<LoadInst>(V);
    if (!Load || !Load->hasOneUse() || !isPlain(*Load) ||
        Load->getParent() != User.getParent() || !Load->comesBefore(&User))
      return nullptr;
    for (Instruction *I = Load; I != &User; I = I->getNextNode())
      if (I->mayWriteToMemory() || I->isLifetimeStartOrEnd())
        return nullptr;
    return Load;
  }

  void shareStore(StoreInst &Store) {
    if (!isPlain(Store))
      return;
    Value *To = Store.getPointerOperand(), *V = Store.getValueOperand();
    Type *T = V->getType();
    if (LoadInst *Load = loadFor(V, Store);
        Load && (isCostly(Store) || isCostly(*Load))) {
      replace(Store, "copy", T, {To, Load->getPointerOperand()},
              [&](IRBuilder<> &B, Argument *Args) {
                return B.CreateAlignedStore(
                    B.CreateAlignedLoad(T, Args + 1, Align(1)), Args, Align(1));
              });
      Load->eraseFromParent();
    } else if (isCostly(Store) && !(isa<Constant>(V) && T->isIntegerTy(32))) {
      replace(Store, "store", T, {To, V}, [](IRBuilder<> &B, Argument *Args) {
        return B.CreateAlignedStore(Args + 1, Args, Align(1));
      });
    }
  }

  void shareTest(ICmpInst &Test) {
    LoadInst *A = loadFor(Test.getOperand(0), Test);
    LoadInst *B = loadFor(Test.getOperand(1), Test);
    if (!Test.isEquality() || !A || !B || !(isCostly(*A) || isCostly(*B)))
      return;
    Type *T = A->getType();
    Value *Difference =
        call(Test, "differ", T, Type::getInt32Ty(F.getContext()),
             {A->getPointerOperand(), B->getPointerOperand()},
             [&](IRBuilder<> &In, Argument *Args) {
               Value *X = In.CreateAlignedLoad(T, Args, Align(1));
               Value *Y = In.CreateAlignedLoad(T, Args + 1, Align(1));
               return In.CreateZExt(In.CreateICmpNE(X, Y), In.getInt32Ty());
             });
    IRBuilder<> Here(&Test);
    Test.replaceAllUsesWith(
        Here.CreateICmp(Test.getPredicate(), Difference, Here.getInt32(0)));
    for (Instruction *Old : std::initializer_list<Instruction *>{&Test, A, B})
      Old->eraseFromParent();
  }

  using Writer = function_ref<Value *(IRBuilder<> &, Argument *)>;

  void replace(Instruction &I, StringRef Job, Type *T, ArrayRef<Value *> Args,
               Writer Write) {
    I.replaceAllUsesWith(call(I, Job, T, I.getType(), Args, Write));
    I.eraseFromParent();
  }

  /// Calls the helper that does Job for a T, which Write fills if it is new.
  Value *call(Instruction &Before, StringRef Job, Type *T, Type *Result,
              ArrayRef<Value *> Args, Writer Write) {
    // Only code for the very same processor may be shared.
    AttrBuilder Target(F.getContext());
    std::string Processor;
    for (StringRef Key : {"target-cpu", "target-features", "frame-pointer"})
      if (Attribute One = F.getFnAttribute(Key); One.isValid()) {
        Target.addAttribute(One);
        Processor += One.getAsString();
      }
    std::string Name =
        ("__compiler_opt_" + Job + Twine(T->getIntegerBitWidth()) + "_" +
         utohexstr(uint32_t(xxh3_64bits(Processor))))
            .str();
    Module &M = *F.getParent();
    Function *Helper = M.getFunction(Name);
    if (!Helper) {
      auto Types = map_to_vector(Args, [](Value *V) { return V->getType(); });
      Helper = Function::createWithDefaultAttr(
          FunctionType::get(Result, Types, false),
          AtLink ? Function::InternalLinkage : Function::LinkOnceODRLinkage,
          F.getAddressSpace(), Name, &M);
      if (!AtLink) {
        Helper->setVisibility(Function::HiddenVisibility);
        Helper->setComdat(M.getOrInsertComdat(Name));
      }
      Helper->setUnnamedAddr(Function::UnnamedAddr::Global);
      for (auto Kind : {Attribute::MinSize, Attribute::OptimizeForSize,
                        Attribute::NoInline, Attribute::NoUnwind})
        Target.addAttribute(Kind);
      Helper->addFnAttrs(Target);
      IRBuilder<> In(BasicBlock::Create(F.getContext(), "", Helper));
      Value *Last = Write(In, Helper->arg_begin());
      Result->isVoidTy() ? In.CreateRetVoid() : In.CreateRet(Last);
    }
    return IRBuilder<>(&Before).CreateCall(Helper, Args);
  }

  Function &F;
  const TargetTransformInfo &TTI;
  ArrayRef<unsigned> Widths;
  bool AtLink;
};

} // namespace

void shareUnalignedAccesses(Function &F, const TargetTransformInfo &TTI,
                            ArrayRef<unsigned> Widths, bool AtLink) {
  Triple Target(F.getParent()->getTargetTriple());
  if (Target.isOSBinFormatELF() && !F.getName().starts_with("__compiler_opt_"))
    AccessSharer(F, TTI, Widths, AtLink).run();
}

} // namespace compiler_opt
