//===- Counting.cpp - What each function of an object costs ---------------===//

#include "Counting.h"
#include "common/Compat.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/CRC.h"
#include "llvm/Support/DataExtractor.h"

using namespace llvm;

namespace compiler_opt::measure {
namespace {

bool isUndefined(object::SymbolRef Symbol) {
  return cantFail(Symbol.getFlags()) & object::SymbolRef::SF_Undefined;
}

uint32_t checksumOfName(object::SymbolRef Symbol) {
  return crc32(arrayRefFromStringRef(cantFail(Symbol.getName())));
}

class ELFCounter {
public:
  ELFCounter(const object::ObjectFile &File, ArrayRef<Function *> Functions)
      : File(File), Functions(Functions), Sizes(Functions.size() + 1) {
    for (auto [Index, F] : enumerate(Functions))
      ByName[F->getName()] = Index;
  }

  std::vector<Size> run() && {
    for (object::SectionRef Section : File.sections())
      if (auto Target = cantFail(Section.getRelocatedSection());
          Target != File.section_end())
        addRelocations(Section, *Target);
    for (object::ELFSectionRef Section : File.sections())
      addContents(Section);
    Sizes.pop_back();
    return std::move(Sizes);
  }

private:
  size_t nobody() const { return Functions.size(); }

  size_t ownerOf(object::SectionRef Section) const {
    if (Functions.size() == 1)
      return 0;
    auto Found = ByName.find(cantFail(Section.getName()).rsplit('.').second);
    return Found == ByName.end() ? nobody() : Found->second;
  }

  /// Returns the size of the function whose address is at Offset in a table.
  Size &namedAt(object::SectionRef Table, uint64_t Offset) {
    auto Found = Named.find({Table.getIndex(), Offset});
    return Sizes[Found == Named.end() ? ownerOf(Table) : Found->second];
  }

  void addRelocations(object::SectionRef List, object::SectionRef Target) {
    size_t Owner = ownerOf(Target);
    bool IsRISCV =
        Triple::riscv32 == File.getArch() || Triple::riscv64 == File.getArch();
    uint64_t Previous = ELF::R_RISCV_NONE;
    for (object::RelocationRef Relocation : List.relocations()) {
      // The linker takes four bytes off a call of eight.
      if (IsRISCV && Relocation.getType() == ELF::R_RISCV_RELAX &&
          Previous == ELF::R_RISCV_CALL_PLT)
        Sizes[Owner].Bytes -= 4;
      Previous = Relocation.getType();
      object::symbol_iterator Symbol = Relocation.getSymbol();
      if (Symbol == File.symbol_end())
        continue;
      if (isUndefined(*Symbol))
        Sizes[Owner].Undefined.insert(checksumOfName(*Symbol));
      else if (auto Home = cantFail(Symbol->getSection());
               Owner == nobody() && Home != File.section_end())
        Named[{Target.getIndex(), Relocation.getOffset()}] = ownerOf(*Home);
    }
  }

  void addContents(object::ELFSectionRef Section) {
    StringRef Name = cantFail(Section.getName());
    auto Contents = [&] {
      return extractorOf(cantFail(Section.getContents()),
                         File.isLittleEndian());
    };
    size_t Owner = ownerOf(Section);
    Size &Own = Sizes[Owner];
    uint64_t Flags = Section.getFlags();
    if (Name == ".stack_sizes") {
      uint64_t At = File.getBytesInAddress();
      int64_t &Frame = namedAt(Section, 0).Frame;
      Frame = std::max<int64_t>(Frame, Contents().getULEB128(&At));
    } else if (Name == ".eh_frame") {
      addUnwindRecords(Section, Contents());
    } else if (Name.starts_with(".ARM.exidx")) {
      // The linker merges the entries that say "cannot unwind".
      if (Owner != nobody() && Functions[Owner]->needsUnwindTableEntry())
        Own.Bytes += Section.getSize();
    } else if (Section.getType() == ELF::SHT_PROGBITS &&
               (Flags & ELF::SHF_ALLOC)) {
      // One copy of a literal or of a type's address serves every function.
      bool IsShared = (Flags & ELF::SHF_MERGE) || Name == ".data" ||
                      Name.starts_with(".data.DW.ref.");
      if (Section.isText() && Section.getSize())
        Own.Checksum = crc32(arrayRefFromStringRef(Contents().getData()));
      if (!IsShared)
        Own.Bytes += alignTo(Section.getSize(), Section.getAlignment());
    }
  }

  /// Counts each function's record, and its entry in .eh_frame_hdr. The common
  /// records are shared by the whole file.
  void addUnwindRecords(object::SectionRef Table,
                        const DataExtractor &Records) {
    constexpr int IndexEntry = 8, AddressOffset = 8;
    for (uint64_t At = 0; Records.isValidOffsetForDataOfSize(At, 8);) {
      uint64_t Start = At, Length = 4 + Records.getU32(&At);
      bool IsOfFunction = Records.getU32(&At) != 0;
      At = Start + Length - 4;
      // Only a file's last record is.
      bool IsPadded = Records.getU32(&At) == 0;
      if (IsOfFunction)
        namedAt(Table, Start + AddressOffset).Bytes +=
            Length - 4 * IsPadded + IndexEntry;
    }
  }

  const object::ObjectFile &File;
  ArrayRef<Function *> Functions;
  /// With one more, for what is nobody's.
  std::vector<Size> Sizes;
  StringMap<size_t> ByName;
  DenseMap<std::pair<uint64_t, uint64_t>, size_t> Named;
};

Size countWasm(const object::ObjectFile &File) {
  Size Total;
  for (object::SectionRef Section : File.sections())
    if (Section.isText() || Section.isData())
      Total.Bytes += Section.getSize();
  for (object::SymbolRef Symbol : File.symbols())
    if (isUndefined(Symbol))
      Total.Undefined.insert(checksumOfName(Symbol));
  return Total;
}

} // namespace

std::vector<Size> sizesIn(const object::ObjectFile &File,
                          ArrayRef<Function *> Functions) {
  if (File.isELF())
    return ELFCounter(File, Functions).run();
  return {countWasm(File)};
}

} // namespace compiler_opt::measure
