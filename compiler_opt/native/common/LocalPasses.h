//===- LocalPasses.h - Running passes outside the pipeline ------*- C++ -*-===//

#ifndef COMPILER_OPT_LOCALPASSES_H
#define COMPILER_OPT_LOCALPASSES_H

#include "Compat.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

namespace compiler_opt {

/// A plugin is not given the target machine, whose options shape the code. An
/// explicit instantiation may name PassBuilder's, though it is private.
llvm::TargetMachine *machineOf(llvm::PassBuilder &Builder);
template <llvm::TargetMachine *llvm::PassBuilder::*Member>
struct MachineAccess {
  friend llvm::TargetMachine *machineOf(llvm::PassBuilder &Builder) {
    return Builder.*Member;
  }
};
template struct MachineAccess<&llvm::PassBuilder::TM>;

/// Runs passes on one function. It holds nothing between two runs, so that a
/// copy and its original are treated alike.
class LocalPasses {
public:
  explicit LocalPasses(llvm::TargetMachine &Machine)
      : Builder(&Machine, tuningForSize()) {
    Builder.registerModuleAnalyses(MAM);
    Builder.registerCGSCCAnalyses(CGAM);
    Builder.registerFunctionAnalyses(FAM);
    Builder.registerLoopAnalyses(LAM);
    Builder.crossRegisterProxies(LAM, FAM, CGAM, MAM);
  }

  /// Returns what -Oz runs between two inlinings.
  llvm::FunctionPassManager simplification() {
    return Builder.buildFunctionSimplificationPipeline(
        levelOfOz(), llvm::ThinOrFullLTOPhase::None);
  }

  llvm::FunctionPassManager
  parse(llvm::StringRef Text,
        llvm::FunctionPassManager Before = llvm::FunctionPassManager()) {
    llvm::cantFail(Builder.parsePassPipeline(Before, Text));
    return Before;
  }

  void run(llvm::FunctionPassManager &Passes, llvm::Function &F) {
    Passes.run(F, FAM);
    FAM.clear(F, F.getName());
  }

private:
  static llvm::PipelineTuningOptions tuningForSize() {
    llvm::PipelineTuningOptions Options;
    Options.LoopUnrolling = false;
    return Options;
  }

  llvm::PassBuilder Builder;
  llvm::LoopAnalysisManager LAM;
  llvm::FunctionAnalysisManager FAM;
  llvm::CGSCCAnalysisManager CGAM;
  llvm::ModuleAnalysisManager MAM;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_LOCALPASSES_H
