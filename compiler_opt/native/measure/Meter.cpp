//===- Meter.cpp - The size of a function's machine code ------------------===//

#include "Meter.h"
#include "common/Compat.h"
#include "common/Queries.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"

using namespace llvm;

namespace compiler_opt::measure {
namespace {

class ComplaintRecorder final : public DiagnosticHandler {
public:
  explicit ComplaintRecorder(bool &Complained) : Complained(Complained) {}

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    Complained |= is_contained({DS_Error, DS_Warning}, Info.getSeverity());
    return true;
  }
  bool isAnalysisRemarkEnabled(StringRef) const override { return false; }
  bool isMissedOptRemarkEnabled(StringRef) const override { return false; }
  bool isPassedOptRemarkEnabled(StringRef) const override { return false; }
  bool isAnyRemarkEnabled() const override { return false; }

private:
  bool &Complained;
};

} // namespace

/// A function of more instructions repeats itself enough to need the outliner.
static constexpr unsigned MaxInstructionsInCompany = 600;

bool goesAlone(const Function &F) {
  return !Triple(F.getParent()->getTargetTriple()).isOSBinFormatELF() ||
         !hasAtMost(F, MaxInstructionsInCompany);
}

Meter::Meter(const TargetMachine &Real) : Library(Real.getTargetTriple()) {
  TargetOptions Options = Real.Options;
  Options.EmitStackSizeSection = true;
  Options.DisableIntegratedAS = false;
  Options.EmitAddrsig = false;
  Options.FunctionSections = Options.UniqueSectionNames = true;
  stackUsageFile(Options).clear();
  Options.MCOptions.SplitDwarfFile.clear();
  Machine.reset(Real.getTarget().createTargetMachine(
      forTargetMachine(Real.getTargetTriple()), Real.getTargetCPU(),
      Real.getTargetFeatureString(), Options, Real.getRelocationModel(),
      Real.getCodeModel(), Real.getOptLevel()));
}

std::optional<Size> Meter::measure(Function &F) {
  std::vector<Size> Sizes = measure({&F});
  return Sizes.empty() ? std::nullopt : std::optional(Sizes[0]);
}

std::vector<Size> Meter::measure(ArrayRef<Function *> Functions) {
  Function &F = *Functions[0];
  SmallString<0> Object;
  raw_svector_ostream Stream(Object);
  Silence Quiet(F.getContext());
  // Running one pipeline many times would save an eighth, but is not safe:
  // RISC-V's assembler, for one, holds on to the symbols of the last run.
  legacy::PassManager Passes;
  Passes.add(new TargetLibraryInfoWrapperPass(Library));
  Passes.add(
      createTargetTransformInfoWrapperPass(Machine->getTargetIRAnalysis()));
  if (Machine->addPassesToEmitFile(Passes, Stream, nullptr,
                                   CodeGenFileType::ObjectFile))
    return {};
  Passes.run(*F.getParent());
  if (Quiet.heardComplaint())
    return {};
  auto File = expectedToOptional(
      object::ObjectFile::createObjectFile(MemoryBufferRef(Object, "scratch")));
  return File ? sizesIn(**File, Functions) : std::vector<Size>();
}

Silence::Silence(LLVMContext &Context)
    : Context(Context), Handler(Context.getDiagnosticHandler()),
      RemarkThreshold(Context.getDiagnosticsHotnessThreshold()) {
  Context.setDiagnosticHandler(std::make_unique<ComplaintRecorder>(Complained));
  // A file of remarks is written past the handler, but obeys this.
  Context.setDiagnosticsHotnessThreshold(UINT64_MAX);
}

Silence::~Silence() {
  Context.setDiagnosticsHotnessThreshold(RemarkThreshold);
  // The linker's handler would otherwise print every remark, asked for or not.
  Context.setDiagnosticHandler(std::move(Handler), /*RespectFilters=*/true);
}

} // namespace compiler_opt::measure
