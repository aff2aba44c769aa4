//===- Features.cpp - The features that only the plugin supplies ----------===//

#include "Features.h"
#include "Body.h"
#include "common/Limits.h"
#include "common/Queries.h"
#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace compiler_opt {

static constexpr unsigned MaxUses = 64;
static constexpr unsigned MaxWrapperInstructions = 16;
static constexpr unsigned MaxLivenessDepth = 3;
static constexpr unsigned MaxLivenessUses = 4;
static constexpr int64_t MaxPaths = 1 << 16;
static constexpr int64_t UnwindEntryBytes = 36;

void CallFeatures::forEach(
    function_ref<void(StringRef, const int64_t &)> Visit) const {
#define FUNCTION_FEATURE(Name)                                                 \
  Visit("callee_" #Name, Callee.Name);                                         \
  Visit("caller_" #Name, Caller.Name);
#define CALL_FEATURE(Name) Visit(#Name, Name);
#include "Features.def"
}

/// Returns the first Limit items of Items, which has no cheap size.
template <typename Range> static auto firstOf(Range &&Items, unsigned Limit) {
  auto End = Items.begin();
  for (; Limit && End != Items.end(); --Limit)
    ++End;
  return make_range(Items.begin(), End);
}

static const CallBase *asDirectCall(const Use &U) {
  const auto *CB = dyn_cast<CallBase>(U.getUser());
  return CB && CB->isCallee(&U) ? CB : nullptr;
}

static bool isWrapper(const Function &F) {
  return F.isDiscardableIfUnused() &&
         hasNItemsOrLess(instructions(F), MaxWrapperInstructions);
}

static bool isCleanup(const BasicBlock &Block) {
  return Block.isEHPad() || isa<ResumeInst>(Block.getTerminator());
}

static void describeOtherCalls(const CallBase &CB, CallFeatures &Out) {
  for (const Use &U : firstOf(CB.getCalledFunction()->uses(), MaxUses)) {
    const CallBase *Other = asDirectCall(U);
    if (!Other)
      continue;
    const Function &From = *Other->getCaller();
    Out.calls_in_caller += &From == CB.getCaller();
    Out.calls_that_are_invokes += isa<InvokeInst>(Other);
    Out.calls_in_cleanups += isCleanup(*Other->getParent());
    Out.calls_with_constants += any_of(Other->args(), IsaPred<Constant>);
    Out.calls_from_linkonce += From.hasLinkOnceLinkage();
    auto Uses = firstOf(From.uses(), isWrapper(From) ? MaxUses : 1);
    Out.calls_through_wrappers +=
        std::max<int64_t>(1, std::distance(Uses.begin(), Uses.end()));
  }
}

static void describeSite(const CallBase &CB, CallFeatures &Out) {
  const BasicBlock &Block = *CB.getParent();
  const auto *Invoke = dyn_cast<InvokeInst>(&CB);
  const Instruction *Next =
      Invoke ? &Invoke->getNormalDest()->front() : CB.getNextNode();
  Out.is_invoke = Invoke != nullptr;
  Out.is_in_cleanup = isCleanup(Block);
  Out.is_before_unreachable = isa<UnreachableInst>(Block.getTerminator());
  Out.is_before_return = isa_and_nonnull<ReturnInst>(Next);
  Out.is_result_used = !CB.use_empty();
  Out.is_result_tested = any_of(firstOf(CB.users(), MaxUses), [](auto *U) {
    return isa<CmpInst, SelectInst, BranchInst, SwitchInst>(U);
  });
  Out.returns_aggregate =
      CB.hasStructRetAttr() || CB.getType()->isAggregateType();
}

static void describeArguments(const CallBase &CB, CallFeatures &Out) {
  for (const Argument &Formal : CB.getCalledFunction()->args()) {
    const Value *Actual = CB.getArgOperand(Formal.getArgNo());
    const Value *Base = Actual->stripInBoundsConstantOffsets();
    Out.unused_arguments += Formal.use_empty();
    Out.shared_arguments +=
        !isa<Constant, AllocaInst>(Actual) && !Actual->hasOneUse();
    Out.offset_arguments += Base != Actual;
    Out.global_arguments += isa<GlobalValue>(Base);
    Out.forwarded_arguments += isa<Argument>(Actual);
    if (!isa<AllocaInst>(Base))
      continue;
    ++Out.stack_arguments;
    Out.unescaped_stack_arguments +=
        none_of(firstOf(Base->users(), MaxUses), [&](const User *U) {
          return U != &CB && isa<CallBase>(U) && !isa<IntrinsicInst>(U);
        });
  }
}

/// The inliner leaves a dead function that has a comdat in place for a while,
/// so LLVM's counts of users include calls that will never be emitted.
static bool isLive(const Function &F, unsigned Depth = MaxLivenessDepth) {
  if (!F.isDiscardableIfUnused() || F.hasNUsesOrMore(MaxLivenessUses))
    return true;
  return any_of(F.uses(), [&](const Use &U) {
    const CallBase *Call = asDirectCall(U);
    return !Call || !Depth || isLive(*Call->getCaller(), Depth - 1);
  });
}

void FeatureExtractor::countLiveCalls(const CallBase &CB,
                                      CallFeatures &Out) const {
  Out.live_calls = 1;
  for (const Use &U : firstOf(CB.getCalledFunction()->uses(), MaxUses)) {
    const CallBase *Other = asDirectCall(U);
    if (Other && Other != &CB && isLive(*Other->getCaller())) {
      ++Out.live_calls;
      Out.kept_calls += RefusedCalls.count(Other);
    }
  }
}

static void guessGrowth(const CallBase &CB, CallFeatures &Out) {
  const FunctionFeatures &Callee = Out.Callee;
  Out.growth_here = Callee.native_size - guessBytes(CB);
  Out.growth_everywhere = Out.growth_here * (Out.live_calls - Out.kept_calls);
  bool CanGo = CB.getCalledFunction()->isDiscardableIfUnused() &&
               !Out.kept_calls && !Callee.is_address_taken;
  Out.body_can_die =
      CanGo && !CB.getCalledFunction()->hasAvailableExternallyLinkage();
  Out.body_dies = Out.body_can_die && Out.live_calls == 1;
  if (CanGo)
    Out.growth_everywhere -=
        Callee.native_size + UnwindEntryBytes * Out.has_unwind_tables;
  Out.soft_float_growth = Callee.HasSoftFloat ? Out.growth_everywhere : 0;
}

void FeatureExtractor::describeBuild(const Module &M, StringRef Stage) {
  StringRef Family = familyOf(M);
  Common.for_x86 = Family == "x86";
  Common.for_aarch64 = Family == "aarch64";
  Common.for_arm = Family == "arm";
  Common.for_riscv = Family == "riscv";
  Common.for_wasm = Family == "wasm";
  Common.in_thin_compile = Stage == "thin-compile";
  Common.in_thin_link = Stage == "thin-link";
  Common.in_full_compile = Stage == "full-compile";
  Common.in_full_link = Stage == "full-link";
  if (Stage.ends_with("link"))
    return;
  Common.own_functions = Common.module_definitions;
  for (const Function &F : M) {
    if (!F.isDeclaration() || F.use_empty() || isStandard(F) ||
        !F.getName().starts_with("_ZN"))
      continue;
    ++Common.foreign_functions;
    ++DeclarationsInScope[Names.lookup(F.getName()).Scope];
  }
}

FeatureExtractor::FeatureExtractor(Module &M, FunctionAnalysisManager &FAM,
                                   StringRef Stage)
    : FAM(FAM) {
  CallGraph Graph(M);
  std::vector<const CallGraphNode *> BottomUp;
  for (auto SCC = scc_begin(&Graph); !SCC.isAtEnd(); ++SCC)
    append_range(BottomUp, *SCC);

  for (const CallGraphNode *Node : reverse(BottomUp)) {
    const Function *F = Node->getFunction();
    if (!F || F->isDeclaration())
      continue;
    History &From = Histories[F->getName()];
    const NameFacts &Name = Names.lookup(F->getName());
    From.InitialInstructions = F->getInstructionCount();
    ++Common.module_functions;
    ++Instantiations[Name.Routine];
    if (!F->isDiscardableIfUnused()) {
      ++Common.module_definitions;
      ++DefinitionsInScope[Name.Scope];
    }
    if (!F->isDiscardableIfUnused() || F->hasAddressTaken()) {
      ++From.Paths;
      From.Depth = 0;
    }
    for (const CallGraphNode::CallRecord &Call : *Node) {
      const Function *Target = Call.second->getFunction();
      if (!Target || Target->isDeclaration())
        continue;
      History &To = Histories[Target->getName()];
      To.Depth = To.InitialCalls++ ? std::min(To.Depth, From.Depth + 1)
                                   : From.Depth + 1;
      To.Paths = std::min(To.Paths + From.Paths, MaxPaths);
    }
  }
  describeBuild(M, Stage);
}

FunctionFeatures FeatureExtractor::describe(Function &F) {
  FunctionFeatures Out;
  Out.is_local = F.hasLocalLinkage();
  Out.is_linkonce = F.hasLinkOnceLinkage();
  Out.is_weak = F.hasWeakLinkage();
  Out.is_hidden = F.hasHiddenVisibility();
  Out.is_promoted = F.getName().contains(".llvm.");
  Out.needs_unwind_entry = F.needsUnwindTableEntry();
  Out.is_nounwind = F.doesNotThrow();
  Out.is_noreturn = F.doesNotReturn();
  Out.has_inline_hint = F.hasFnAttribute(Attribute::InlineHint);
  Out.arguments = F.arg_size();

  const NameFacts &Name = Names.lookup(F.getName());
  Out.in_std = Name.InStd;
  Out.is_reserved_name = Name.IsReserved;
  Out.in_template_class = StringRef(Name.Scope).contains('<');
  Out.has_template_arguments = Name.HasTemplateArguments;
  Out.is_constructor = Name.IsConstructor;
  Out.is_destructor = Name.IsDestructor;
  Out.is_operator = Name.IsOperator;
  if (F.getName().starts_with("_Z")) {
    Out.name_length = F.getName().size();
    Out.scope_definitions = DefinitionsInScope.lookup(Name.Scope);
    Out.scope_declarations = DeclarationsInScope.lookup(Name.Scope);
    Out.project_types = Name.ProjectTypes.size();
    for (const std::string &Type : Name.ProjectTypes)
      Out.own_types += DefinitionsInScope.contains(Type);
    Out.signature_types = Name.SignatureTypes.size();
    for (const std::string &Type : Name.SignatureTypes) {
      int64_t Here = DefinitionsInScope.lookup(Type);
      Out.own_signature_types += Here;
      Out.foreign_signature_types +=
          !Here && DeclarationsInScope.contains(Type);
    }
    Out.instantiations = Instantiations.lookup(Name.Routine);
    Out.value_types = Name.ValueTypes;
  }

  const History &Past = Histories[F.getName()];
  Out.initial_calls = Past.InitialCalls;
  Out.initial_instructions = Past.InitialInstructions;
  Out.call_paths = Past.Paths;
  Out.call_depth = Past.Depth;

  describeBody(F, FAM.getResult<TargetIRAnalysis>(F), Out);
  for (const Use &U : firstOf(F.uses(), MaxUses)) {
    Out.direct_calls += asDirectCall(U) != nullptr;
    Out.is_address_taken |= !asDirectCall(U);
  }
  return Out;
}

CallFeatures FeatureExtractor::describe(CallBase &CB) {
  StringRef Callee = CB.getCalledFunction()->getName();
  StringRef Caller = CB.getCaller()->getName();
  CallFeatures Out = Common;
  Out.Callee = describe(*CB.getCalledFunction());
  Out.Caller = describe(*CB.getCaller());
  Out.has_unwind_tables = CB.getCaller()->hasUWTable();
  if (const std::string &Scope = Names.lookup(Callee).Scope; !Scope.empty()) {
    Out.same_scope = Scope == Names.lookup(Caller).Scope;
    Out.common_name_prefix = std::mismatch(Callee.begin(), Callee.end(),
                                           Caller.begin(), Caller.end())
                                 .first -
                             Callee.begin();
  }

  const History &Past = Histories[Callee];
  Out.calls_inlined = Past.Inlined;
  Out.calls_refused = Past.Refused;
  Out.calls_in_all = Past.Inlined + Out.Callee.direct_calls;
  describeOtherCalls(CB, Out);
  describeEdges(*CB.getCalledFunction(), Out);
  describeSite(CB, Out);
  describeArguments(CB, Out);
  countLiveCalls(CB, Out);
  guessGrowth(CB, Out);
  return Out;
}

void FeatureExtractor::recordDecision(const CallBase &CB, bool Inline) {
  History &Past = Histories[CB.getCalledFunction()->getName()];
  ++(Inline ? Past.Inlined : Past.Refused);
  if (!Inline)
    RefusedCalls[&CB] = true;
}

} // namespace compiler_opt
