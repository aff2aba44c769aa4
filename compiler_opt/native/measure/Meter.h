//===- Meter.h - The size of a function's machine code ----------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_METER_H
#define COMPILER_OPT_MEASURE_METER_H

#include "Counting.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Target/TargetMachine.h"
#include <optional>

namespace compiler_opt::measure {

/// Runs the build's own code generator, and counts what comes out.
class Meter {
public:
  /// Makes a target machine like the build's, which is left untouched.
  explicit Meter(const llvm::TargetMachine &Real);

  llvm::TargetMachine &machine() { return *Machine; }
  const llvm::TargetLibraryInfoImpl &library() const { return Library; }

  /// Returns the size of F, which must be the only definition in its module,
  /// and is spoilt. Returns nothing if the code generator warns or fails.
  std::optional<Size> measure(llvm::Function &F);

  /// The same for all the definitions of a module, as sizesIn wants them.
  std::vector<Size> measure(llvm::ArrayRef<llvm::Function *> Functions);

private:
  std::unique_ptr<llvm::TargetMachine> Machine;
  llvm::TargetLibraryInfoImpl Library;
};

/// Starting the code generator costs several times as much as a small function
/// does, so about this many share a run.
constexpr size_t MaxCompany = 128;

/// Returns whether F needs a run of its own. The outliner would mix up the
/// functions of one run, so they go without, which a large one cannot.
bool goesAlone(const llvm::Function &F);

/// While it lives, nothing that LLVM says in a context reaches the user.
class Silence {
public:
  explicit Silence(llvm::LLVMContext &Context);
  ~Silence();

  /// Returns whether there was an error or a warning.
  bool heardComplaint() const { return Complained; }

private:
  llvm::LLVMContext &Context;
  std::unique_ptr<llvm::DiagnosticHandler> Handler;
  uint64_t RemarkThreshold;
  bool Complained = false;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_METER_H
