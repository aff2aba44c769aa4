//===- Meter.cpp - The size of a function's machine code ------------------===//

#include "Meter.h"
#include "common/Compat.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/DataExtractor.h"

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

/// Counts each function's record, and its entry in .eh_frame_hdr. The common
/// records are shared by the whole file.
int64_t unwindBytes(const DataExtractor &Records) {
  constexpr int IndexEntry = 8;
  int64_t Bytes = 0;
  for (uint64_t At = 0; Records.isValidOffsetForDataOfSize(At, 8);) {
    uint64_t Start = At, Length = 4 + Records.getU32(&At);
    bool IsOfFunction = Records.getU32(&At) != 0;
    At = Start + Length - 4;
    bool IsPadded = Records.getU32(&At) == 0; // Only a file's last record is.
    if (IsOfFunction)
      Bytes += Length - 4 * IsPadded + IndexEntry;
  }
  return Bytes;
}

/// Returns what the linker will take off RISC-V's calls, of eight bytes each.
int64_t relaxedBytes(const object::ObjectFile &File) {
  int64_t Bytes = 0;
  for (object::SectionRef Section : File.sections()) {
    uint64_t Previous = ELF::R_RISCV_NONE;
    for (object::RelocationRef Relocation : Section.relocations()) {
      if (Relocation.getType() == ELF::R_RISCV_RELAX &&
          Previous == ELF::R_RISCV_CALL_PLT)
        Bytes += 4;
      Previous = Relocation.getType();
    }
  }
  return Bytes;
}

Size countELF(const object::ObjectFile &File, const Function &F) {
  Size Total;
  for (object::ELFSectionRef Section : File.sections()) {
    StringRef Name = cantFail(Section.getName());
    auto Contents = [&] {
      return extractorOf(cantFail(Section.getContents()),
                         File.isLittleEndian());
    };
    uint64_t Flags = Section.getFlags();
    if (Name == ".stack_sizes") {
      uint64_t At = File.getBytesInAddress();
      Total.Frame = std::max<int64_t>(Total.Frame, Contents().getULEB128(&At));
    } else if (Name == ".eh_frame") {
      Total.Bytes += unwindBytes(Contents());
    } else if (Name.starts_with(".ARM.exidx")) {
      // The linker merges the entries that say "cannot unwind".
      Total.Bytes += F.needsUnwindTableEntry() ? Section.getSize() : 0;
    } else if (Section.getType() == ELF::SHT_PROGBITS &&
               (Flags & ELF::SHF_ALLOC)) {
      // One copy of a literal or of a type's address serves every function.
      bool IsShared = (Flags & ELF::SHF_MERGE) || Name == ".data" ||
                      Name.starts_with(".data.DW.ref.");
      if (Section.isText() && Section.getSize())
        Total.Checksum = crc32(arrayRefFromStringRef(Contents().getData()));
      if (!IsShared)
        Total.Bytes += alignTo(Section.getSize(), Section.getAlignment());
    }
  }
  if (File.makeTriple().isRISCV())
    Total.Bytes -= relaxedBytes(File);
  return Total;
}

Size countWasm(const object::ObjectFile &File) {
  Size Total;
  for (object::SectionRef Section : File.sections())
    if (Section.isText() || Section.isData())
      Total.Bytes += Section.getSize();
  return Total;
}

} // namespace

Meter::Meter(const TargetMachine &Real) : Library(Real.getTargetTriple()) {
  TargetOptions Options = Real.Options;
  Options.EmitStackSizeSection = true;
  Options.DisableIntegratedAS = false;
  Options.EmitAddrsig = false;
  stackUsageFile(Options).clear();
  Options.MCOptions.SplitDwarfFile.clear();
  Machine.reset(Real.getTarget().createTargetMachine(
      forTargetMachine(Real.getTargetTriple()), Real.getTargetCPU(),
      Real.getTargetFeatureString(), Options, Real.getRelocationModel(),
      Real.getCodeModel(), Real.getOptLevel()));
}

std::optional<Size> Meter::measure(Function &F) {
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
    return std::nullopt;
  Passes.run(*F.getParent());
  if (Quiet.heardComplaint())
    return std::nullopt;
  auto File = expectedToOptional(
      object::ObjectFile::createObjectFile(MemoryBufferRef(Object, "scratch")));
  if (!File)
    return std::nullopt;
  Size Total = (*File)->isELF() ? countELF(**File, F) : countWasm(**File);
  for (object::SymbolRef Symbol : (*File)->symbols())
    if (cantFail(Symbol.getFlags()) & object::SymbolRef::SF_Undefined)
      Total.Undefined.insert(
          crc32(arrayRefFromStringRef(cantFail(Symbol.getName()))));
  return Total;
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
