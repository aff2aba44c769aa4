//===- Counting.h - What each function of an object costs -------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_COUNTING_H
#define COMPILER_OPT_MEASURE_COUNTING_H

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Function.h"
#include "llvm/Object/ObjectFile.h"

namespace compiler_opt::measure {

struct Size {
  /// What a function adds to the linked file: its code, jump tables, exception
  /// table and unwind entry.
  int64_t Bytes = 0;
  /// The fixed part of its stack frame.
  int64_t Frame = 0;
  /// The CRC-32 of its instructions, by which to tell what it may fold with.
  uint32_t Checksum = 0;
  /// The CRC-32 of each symbol that it needs from elsewhere.
  llvm::SmallDenseSet<uint64_t, 8> Undefined = {};
};

/// Returns the size of each function that File was made from. A lone one owns
/// all of it. Several must be in ELF, each in sections that end in its name.
std::vector<Size> sizesIn(const llvm::object::ObjectFile &File,
                          llvm::ArrayRef<llvm::Function *> Functions);

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_COUNTING_H
