//===- Facts.cpp - What the size estimator needs to know of a module ------===//
//
// A pass plugin that runs first in clang's pipeline. It reads a request from
// the file that $COMPILER_OPT_REQUEST names, and either writes a line of JSON
// for the source and each function, or writes the module with new inlining
// attributes.
//
//===----------------------------------------------------------------------===//

#include "common/Compat.h"
#include "common/Messages.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;
using namespace compiler_opt;

namespace {

struct Request {
  std::string Output;
  /// Whether to move locals into registers first, without which the output of
  /// a front end has no trip counts.
  bool Promote = false;
  bool Loops = false;
  bool Frequencies = false;
  /// If set, the module is written, as text if AsText, with these marks.
  std::optional<std::vector<int64_t>> NoInline;
  std::vector<int64_t> AlwaysInline;
  bool AsText = false;
};

bool fromJSON(const json::Value &V, Request &R, json::Path P) {
  json::ObjectMapper O(V, P);
  return O && O.map("output", R.Output) && O.map("promote", R.Promote) &&
         O.mapOptional("loops", R.Loops) &&
         O.mapOptional("frequencies", R.Frequencies) &&
         O.map("noinline", R.NoInline) &&
         O.mapOptional("alwaysinline", R.AlwaysInline) &&
         O.mapOptional("as_text", R.AsText);
}

Expected<Request> readRequest() {
  const char *Path = std::getenv(RequestVariable);
  return readJSON<Request>(Path ? Path : "");
}

DenseSet<const Function *> findKernels(const Module &M) {
  DenseSet<const Function *> Kernels;
  for (const Function &F : M)
    if (is_contained({CallingConv::SPIR_KERNEL, CallingConv::PTX_Kernel,
                      CallingConv::AMDGPU_KERNEL},
                     F.getCallingConv()))
      Kernels.insert(&F);
  // Before LLVM 20, NVPTX marks a kernel only in nvvm.annotations.
  for (StringRef Name : {"opencl.kernels", "nvvm.annotations"}) {
    const NamedMDNode *List = M.getNamedMetadata(Name);
    for (unsigned I = 0; List && I < List->getNumOperands(); ++I) {
      const MDNode &Node = *List->getOperand(I);
      auto SaysKernel = [](const MDOperand &Op) {
        return Op.equalsStr("kernel");
      };
      if (Node.getNumOperands() &&
          (Name == "opencl.kernels" || any_of(Node.operands(), SaysKernel)))
        Kernels.insert(
            mdconst::dyn_extract_or_null<Function>(Node.getOperand(0)));
    }
  }
  return Kernels;
}

/// From LLVM 21, clang makes each OpenCL kernel a stub that calls its body.
void joinKernels(Module &M) {
  for (Function &F : make_early_inc_range(M)) {
    if (!F.getName().starts_with("__clang_ocl_kern_imp_") || !F.hasOneUse())
      continue;
    InlineFunctionInfo Info;
    auto *Call = dyn_cast<CallBase>(F.user_back());
    if (Call && InlineFunction(*Call, Info).isSuccess())
      F.eraseFromParent();
  }
}

/// Returns the smallest constant trip count among the exits; else -1 if one is
/// symbolic; else 0.
int64_t tripCount(const Loop &L, ScalarEvolution &SE) {
  SmallVector<BasicBlock *> Exiting;
  L.getExitingBlocks(Exiting);
  int64_t Trips = 0;
  for (BasicBlock *Block : Exiting) {
    int64_t Constant = SE.getSmallConstantTripCount(&L, Block);
    if (Constant)
      Trips = Trips > 0 ? std::min(Trips, Constant) : Constant;
    else if (!Trips && !isa<SCEVCouldNotCompute>(SE.getExitCount(&L, Block)))
      Trips = -1;
  }
  return Trips;
}

class FactsPass : public PassInfoMixin<FactsPass> {
public:
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    FAM = &MAM.getResult<FunctionAnalysisManagerModuleProxy>(M).getManager();
    Error E = readRequest().moveInto(Job);
    if (!E)
      E = writeToOutput(Job.Output, [&](raw_ostream &OS) {
        serve(M, OS);
        return Error::success();
      });
    if (E)
      reportError(M, toString(std::move(E)));
    // Clang's own output is thrown away, so spare it any inlining.
    for (Function &F : M)
      if (!F.isDeclaration())
        mark(F, Attribute::NoInline, Attribute::AlwaysInline);
    return PreservedAnalyses::none();
  }

private:
  void serve(Module &M, raw_ostream &OS) {
    if (Job.Promote)
      joinKernels(M);
    std::vector<Function *> Functions;
    for (Function &F : M) {
      Positions[&F] = Functions.size();
      Functions.push_back(&F);
      if (Job.Promote && !F.isDeclaration())
        FAM->invalidate(F, SROAPass(SROAOptions::PreserveCFG).run(F, *FAM));
    }
    if (!Job.NoInline) {
      DenseSet<const Function *> Kernels = findKernels(M);
      OS << json::Value(asUTF8(M.getSourceFileName())) << '\n';
      for (Function &F : M) {
        OS << describe(F, Kernels.contains(&F)) << '\n';
        FAM->clear(F, "");
      }
      return;
    }
    for (int64_t I : *Job.NoInline)
      mark(*Functions[I], Attribute::NoInline, Attribute::AlwaysInline);
    for (int64_t I : Job.AlwaysInline)
      mark(*Functions[I], Attribute::AlwaysInline, Attribute::NoInline);
    if (Job.AsText)
      M.print(OS, nullptr);
    else
      WriteBitcodeToFile(M, OS);
  }

  static void mark(Function &F, Attribute::AttrKind Add,
                   Attribute::AttrKind Remove) {
    if (Remove == Attribute::NoInline)
      F.removeFnAttr(Attribute::OptimizeNone); // It is invalid on its own.
    F.removeFnAttr(Remove);
    F.addFnAttr(Add);
  }

  json::Value describe(Function &F, bool IsKernel) {
    json::Array Marks;
    auto Mark = [&](bool Holds, StringRef Name) {
      if (Holds)
        Marks.push_back(Name);
    };
    Mark(IsKernel, "kernel");
    Mark(F.hasLocalLinkage(), "local");
    Mark(!F.isDiscardableIfUnused(), "exported");
    Mark(F.hasAddressTaken(), "escapes");
    for (auto Kind : {Attribute::NoInline, Attribute::AlwaysInline,
                      Attribute::InlineHint, Attribute::Cold})
      Mark(F.hasFnAttribute(Kind), Attribute::getNameFromAttrKind(Kind));
    Mark(F.hasFnAttribute("igc-force-stackcall"), "stackcall");

    json::Array Loops, Blocks;
    DenseMap<const Loop *, int64_t> LoopPositions{{nullptr, -1}};
    LoopInfo *LI =
        Job.Loops && !F.empty() ? &FAM->getResult<LoopAnalysis>(F) : nullptr;
    if (LI)
      for (const Loop *L : LI->getLoopsInPreorder()) {
        int64_t Parent = LoopPositions[L->getParentLoop()];
        LoopPositions[L] = Loops.size();
        Loops.push_back(json::Array{
            Parent, tripCount(*L, FAM->getResult<ScalarEvolutionAnalysis>(F))});
      }
    for (const BasicBlock &Block : F)
      Blocks.push_back(describe(
          F, Block, LoopPositions[LI ? LI->getLoopFor(&Block) : nullptr]));
    return json::Array{asUTF8(F.getName()), std::move(Marks), std::move(Loops),
                       std::move(Blocks)};
  }

  json::Value describe(Function &F, const BasicBlock &Block, int64_t Loop) {
    int64_t Size = 0;
    json::Array Callees;
    for (const Instruction &I : Block) {
      Size += !isa<DbgInfoIntrinsic>(I);
      if (const auto *CB = dyn_cast<CallBase>(&I); CB && !isa<IntrinsicInst>(I))
        if (const auto *Callee = dyn_cast<Function>(
                CB->getCalledOperand()->stripPointerCastsAndAliases()))
          Callees.push_back(Positions[Callee]);
    }
    double Frequency = 1;
    if (Job.Frequencies) {
      auto &BFI = FAM->getResult<BlockFrequencyAnalysis>(F);
      Frequency = static_cast<double>(BFI.getBlockFreq(&Block).getFrequency()) /
                  BFI.getEntryFreq().getFrequency();
    }
    return json::Array{Size, Frequency, Loop, std::move(Callees)};
  }

  Request Job;
  FunctionAnalysisManager *FAM = nullptr;
  DenseMap<const Function *, int64_t> Positions;
};

} // namespace

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT PassPluginLibraryInfo
llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "compiler-opt-facts", LLVM_VERSION_STRING,
          [](PassBuilder &Builder) {
            Builder.registerPipelineStartEPCallback(
                [](ModulePassManager &MPM, OptimizationLevel) {
                  MPM.addPass(FactsPass());
                });
          }};
}
