//===- Shape.cpp - The features of a function's body ----------------------===//
//
// A stored network reads these by name, so none may change its meaning.
//
//===----------------------------------------------------------------------===//

#include "Shape.h"
#include "common/Limits.h"
#include "common/Queries.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace compiler_opt::passes {
namespace {

// clang-format off
#define COUNTS(X)                                                              \
  X(instructions) X(blocks) X(arguments) X(largest_block) X(tiny_blocks)       \
  X(branches) X(jumps) X(critical_edges) X(joins) X(edges_to_return)           \
  X(dead_ends) X(hinted_branches) X(blocks_out_of_order)                       \
  X(true_goes_on) X(equality_branches) X(zero_tests)                           \
  X(switches) X(cases) X(switch_span) X(switch_targets)                        \
  X(phis) X(phi_inputs) X(phi_constants) X(selects) X(compares)                \
  X(loads) X(stores) X(narrow_accesses) X(constant_stores) X(allocas)          \
  X(constant_addresses) X(indexed_addresses) X(casts) X(additions)             \
  X(multiplications) X(divisions) X(bit_operations) X(float_operations)        \
  X(vector_operations) X(wide_operations)                                      \
  X(calls) X(indirect_calls) X(invokes) X(memory_intrinsics) X(long_calls)     \
  X(spare_tail_calls) X(constant_arguments) X(zero_arguments)            \
  X(global_uses) X(globals) X(large_constant_uses) X(large_constants)          \
  X(loops) X(loop_depth) X(loop_exits) X(loop_blocks) X(loop_instructions)     \
  X(loop_calls) X(loop_phis) X(loop_indexing) X(loop_constants)                \
  X(loop_invariants) X(loops_tested_first)                                     \
  X(shared_values) X(shared_addresses) X(shared_compares) X(sinkable)          \
  X(most_live) X(most_live_at_call) X(live_at_calls)
// clang-format on

struct Counts {
#define FIELD(Name) int64_t Name = 0;
  COUNTS(FIELD)
#undef FIELD
};

class Describer {
public:
  Describer(const Function &F, const LoopInfo &LI) : F(F), LI(LI) {}

  Counts describe() {
    N.arguments = F.arg_size();
    const BasicBlock *Before = nullptr;
    for (const BasicBlock *Block : ReversePostOrderTraversal(&F)) {
      N.blocks_out_of_order += Before && Before->getNextNode() != Block;
      addBlock(*Block);
      Before = Block;
    }
    for (const Loop *L : LI.getLoopsInPreorder()) {
      ++N.loops;
      N.loop_depth = std::max<int64_t>(N.loop_depth, L->getLoopDepth());
      N.loops_tested_first += !L->isRotatedForm();
    }
    addPressure();
    N.globals = Globals.size();
    N.large_constants = Constants.size();
    N.loop_invariants = Invariants.size();
    return N;
  }

private:
  void addBlock(const BasicBlock &Block) {
    const Loop *L = LI.getLoopFor(&Block);
    size_t First = Order.size();
    for (const Instruction &I : Block)
      if (!I.isDebugOrPseudoInst() && !I.isLifetimeStartOrEnd()) {
        Order.push_back(&I);
        addOperation(I);
        addOperands(I, L);
        addUsers(I);
      }
    int64_t Size = Order.size() - First;
    const Instruction &End = *Block.getTerminator();
    ++N.blocks;
    N.instructions += Size;
    N.largest_block = std::max(N.largest_block, Size);
    N.tiny_blocks += Size <= 2;
    N.joins += Block.hasNPredecessorsOrMore(2);
    N.edges_to_return += isa<ReturnInst>(End) ? pred_size(&Block) : 0;
    N.dead_ends += isa<UnreachableInst>(End);
    N.jumps += End.getNumSuccessors() == 1;
    if (End.getNumSuccessors() > 1)
      for (const BasicBlock *Next : successors(&Block))
        N.critical_edges += Next->hasNPredecessorsOrMore(2);
    if (const auto *Switch = dyn_cast<SwitchInst>(&End))
      addSwitch(*Switch);
    else if (const Value *Condition = conditionOf(Block))
      addBranch(End, dyn_cast<ICmpInst>(Condition));
    if (L) {
      ++N.loop_blocks;
      N.loop_instructions += Size;
      N.loop_exits += L->isLoopExiting(&Block);
    }
  }

  void addBranch(const Instruction &End, const ICmpInst *Test) {
    ++N.branches;
    N.hinted_branches += End.hasMetadata(LLVMContext::MD_prof);
    N.true_goes_on += End.getSuccessor(0) == End.getParent()->getNextNode();
    if (Test && Test->isEquality()) {
      const auto *Against = dyn_cast<Constant>(Test->getOperand(1));
      ++N.equality_branches;
      N.zero_tests += Against && Against->isNullValue();
    }
  }

  void addSwitch(const SwitchInst &Switch) {
    uint64_t Least = UINT16_MAX, Most = 0;
    for (auto Case : Switch.cases()) {
      uint64_t Label = Case.getCaseValue()->getLimitedValue(UINT16_MAX);
      Least = std::min(Least, Label);
      Most = std::max(Most, Label);
    }
    ++N.switches;
    N.cases += Switch.getNumCases();
    N.switch_span += Most - std::min(Least, Most);
    N.switch_targets += SmallPtrSet<const BasicBlock *, 16>(succ_begin(&Switch),
                                                            succ_end(&Switch))
                            .size();
  }

  void addOperation(const Instruction &I) {
    unsigned Opcode = I.getOpcode();
    bool IsInLoop = LI.getLoopFor(I.getParent());
    N.selects += isa<SelectInst>(I);
    N.compares += isa<CmpInst>(I);
    N.allocas += isa<AllocaInst>(I);
    N.casts += isa<CastInst>(I);
    N.additions += Opcode == Instruction::Add || Opcode == Instruction::Sub;
    N.multiplications += Opcode == Instruction::Mul;
    N.divisions += I.isIntDivRem();
    N.bit_operations += I.isShift() || I.isBitwiseLogicOp();
    N.float_operations += I.getType()->isFloatingPointTy();
    N.vector_operations += I.getType()->isVectorTy();
    N.wide_operations += I.getType()->isIntegerTy(64);
    if (const auto *Phi = dyn_cast<PHINode>(&I)) {
      ++N.phis;
      N.loop_phis += LI.isLoopHeader(I.getParent());
      N.phi_inputs += Phi->getNumIncomingValues();
      N.phi_constants += count_if(Phi->incoming_values(), IsaPred<Constant>);
    } else if (const auto *Address = dyn_cast<GetElementPtrInst>(&I)) {
      bool IsIndexed = !Address->hasAllConstantIndices();
      ++(IsIndexed ? N.indexed_addresses : N.constant_addresses);
      N.loop_indexing += IsIndexed && IsInLoop;
    } else if (isa<LoadInst, StoreInst>(I)) {
      const Value &Moved = *(isa<LoadInst>(I) ? &I : I.getOperand(0));
      ++(isa<LoadInst>(I) ? N.loads : N.stores);
      N.narrow_accesses +=
          Moved.getType()->isIntegerTy(8) || Moved.getType()->isIntegerTy(16);
      N.constant_stores += isa<Constant>(Moved);
    } else if (isCall(I)) {
      const auto &Call = cast<CallBase>(I);
      ++N.calls;
      N.loop_calls += IsInLoop;
      N.indirect_calls += Call.isIndirectCall();
      N.invokes += isa<InvokeInst>(I);
      N.memory_intrinsics += isa<MemIntrinsic>(I);
      N.long_calls += Call.arg_size() > 4;
      for (const Value *Actual : Call.args())
        if (const auto *Number = dyn_cast<ConstantInt>(Actual))
          ++(Number->isZero() ? N.zero_arguments : N.constant_arguments);
    }
  }

  void addOperands(const Instruction &I, const Loop *L) {
    const auto *Call = dyn_cast<CallBase>(&I);
    for (const Use &Operand : I.operands()) {
      if (Call && Call->isCallee(&Operand))
        continue;
      const auto *Number = dyn_cast<ConstantInt>(Operand);
      bool IsGlobal = isa<GlobalValue, ConstantExpr>(Operand);
      bool IsLarge = Number && !Number->getValue().isSignedIntN(9);
      N.global_uses += IsGlobal;
      N.large_constant_uses += IsLarge;
      if (IsGlobal || IsLarge)
        (IsGlobal ? Globals : Constants).insert(Operand);
      if (!L)
        continue;
      N.loop_constants += IsGlobal || IsLarge ||
                          (Number && isa<CallBase, StoreInst, SelectInst>(I));
      if (isa<Instruction, Argument>(Operand) && L->isLoopInvariant(Operand))
        Invariants.insert(Operand);
    }
  }

  void addUsers(const Instruction &I) {
    auto IsHere = [&](const User *U) {
      return cast<Instruction>(U)->getParent() == I.getParent();
    };
    if (isa<AllocaInst>(I) || all_of(I.users(), IsHere))
      return;
    ++N.shared_values;
    N.shared_addresses += isa<GetElementPtrInst>(I);
    N.shared_compares += isa<CmpInst>(I);
    N.sinkable += !isa<PHINode>(I) && !I.mayHaveSideEffects() &&
                  none_of(I.users(), IsHere);
  }

  /// Guesses the need for registers, as if the blocks lay in a line.
  void addPressure() {
    DenseMap<const Value *, unsigned> LastUse;
    for (auto [At, I] : enumerate(Order))
      for (const Value *Operand : I->operands())
        if (isa<Instruction, Argument>(Operand) && !isa<AllocaInst>(Operand))
          LastUse[Operand] = At;
    std::vector<int64_t> Ends(Order.size());
    int64_t Live = 0;
    auto Define = [&](const Value &V, unsigned At) {
      if (unsigned End = LastUse.lookup(&V); End > At) {
        ++Live;
        ++Ends[End];
      }
    };
    for (const Argument &Formal : F.args())
      Define(Formal, 0);
    for (auto [At, I] : enumerate(Order)) {
      Live -= Ends[At];
      if (isCall(*I)) {
        N.most_live_at_call = std::max(N.most_live_at_call, Live);
        N.live_at_calls += Live;
      }
      Define(*I, At);
      N.most_live = std::max(N.most_live, Live);
    }
  }

  static bool isCall(const Instruction &I) {
    return isa<CallBase>(I) && (!isa<IntrinsicInst>(I) || isa<MemIntrinsic>(I));
  }

  const Function &F;
  const LoopInfo &LI;
  Counts N;
  std::vector<const Instruction *> Order;
  SmallPtrSet<const Value *, 16> Globals, Constants, Invariants;
};

} // namespace

Shape shapeOf(const Function &F, const LoopInfo &LI,
              ArrayRef<bool> SpareTailCalls) {
  Counts N = Describer(F, LI).describe();
  N.spare_tail_calls = count(SpareTailCalls, true);
  const Module &M = *F.getParent();
  StringRef Family = familyOf(M);
  StringRef Features = F.getFnAttribute("target-features").getValueAsString();
  StringRef Frame = F.getFnAttribute("frame-pointer").getValueAsString();
  return {
#define ENTRY(Name) {#Name, N.Name},
      COUNTS(ENTRY)
#undef ENTRY
          {"on_x86", Family == "x86"},
      {"on_aarch64", Family == "aarch64"},
      {"on_arm", Family == "arm"},
      {"on_thumb1", Features.contains("+armv6-m") ||
                        Features.contains("+armv6s-m") ||
                        Features.contains("+armv8-m.base")},
      {"on_riscv", Family == "riscv"},
      {"on_wasm", Family == "wasm"},
      {"pointer_bytes", F.getDataLayout().getPointerSize()},
      {"for_least_size", F.hasMinSize()},
      {"unwinds", F.needsUnwindTableEntry()},
      {"has_frame_pointer", !Frame.empty() && Frame != "none"},
      {"is_position_independent", M.getPICLevel() != PICLevel::NotPIC},
  };
}
#undef COUNTS

std::string bodyOf(const Function &F) {
  SmallVector<uint64_t, 0> Words;
  for (const Instruction &I : instructions(F)) {
    if (I.isDebugOrPseudoInst())
      continue;
    const auto *Test = dyn_cast<CmpInst>(&I);
    Words.append({I.getOpcode(), I.getType()->getScalarSizeInBits(),
                  Test ? Test->getPredicate() : I.getNumOperands()});
    for (const Value *Operand : I.operands())
      // LLVM adds suffixes to what it moves, and __LINE__ is mostly an
      // argument.
      if (isa<Function>(Operand))
        Words.push_back(xxh3_64bits(Operand->getName().split('.').first));
      else if (auto *Number = dyn_cast<ConstantInt>(Operand))
        Words.push_back(isa<CallBase>(I) ? 0 : Number->getLimitedValue());
  }
  ArrayRef Bytes(reinterpret_cast<const uint8_t *>(Words.data()),
                 Words.size_in_bytes());
  return utohexstr(xxh3_64bits(Bytes) & 0xFFFFFFFF, /*LowerCase=*/true, 8);
}

} // namespace compiler_opt::passes
