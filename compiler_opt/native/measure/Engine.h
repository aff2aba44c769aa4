//===- Engine.h - What an inlining costs, in bytes --------------*- C++ -*-===//
//
// The engine answers "how large would this function be with these calls
// inlined?" by doing it to a copy, and generating the copy's machine code.
// It holds no opinion on what may or should be inlined.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_MEASURE_ENGINE_H
#define COMPILER_OPT_MEASURE_ENGINE_H

#include "Meter.h"
#include "common/LocalPasses.h"
#include <map>
#include <unordered_map>

namespace compiler_opt::measure {

/// Direct calls in one function, of any callees, to be inlined together.
using Calls = llvm::ArrayRef<llvm::CallBase *>;

class Engine {
public:
  /// What has been done so far. None of it depends on the clock or on -g.
  struct Effort {
    /// The functions whose code was generated.
    int64_t Measurements = 0;
    /// Those that were spared that, as an equal body had been measured.
    int64_t Reused = 0;
    /// The work of both kinds, in the unit of workOf.
    int64_t Work = 0;
  };

  /// It simplifies as -Oz does between inlinings, or else, if AsFullLink, as
  /// full LTO does once after them all.
  explicit Engine(const llvm::TargetMachine &Real, bool AsFullLink = false);

  /// Returns about how much work it is to generate F's code once: its
  /// instructions, and a few more.
  int64_t workOf(const llvm::Function &F) { return answersOn(F).Work; }

  /// Returns the size of F as it is, or nothing if it does not compile cleanly.
  std::optional<Size> sizeOf(const llvm::Function &F);

  /// The same for F with Inlined inlined, which may be none, and the result
  /// simplified. The module is left as it was.
  std::optional<Size> sizeAfter(const llvm::Function &F, Calls Inlined);

  /// Finds in one run of the code generator what sizeOf will say of functions
  /// that do not call each other; or if Simplified, sizeAfter with no calls.
  void measureTogether(llvm::ArrayRef<const llvm::Function *> Bodies,
                       bool Simplified);

  /// Really does to F what sizeAfter tried.
  void apply(llvm::Function &F, Calls Inlined);

  /// Must be called when something else has changed F, or will erase it.
  void forget(const llvm::Function &F) { Functions.erase(&F); }

  const Effort &effort() const { return Spent; }

private:
  /// Each call, with the version of its callee.
  using Question = std::vector<std::pair<const llvm::CallBase *, unsigned>>;
  struct Answers {
    unsigned Version;
    int64_t Work;
    /// Without a question, the size as it is.
    std::map<std::optional<Question>, std::optional<Size>> Sizes;
  };

  Answers &answersOn(const llvm::Function &F);
  std::optional<Size> tryOnCopy(const llvm::Function &F, Calls Inlined);
  std::optional<Size> measureCopy(llvm::Function &Copy);
  bool inlineAndSimplify(llvm::Function &F, Calls Inlined);

  Meter TheMeter;
  LocalPasses Runner;
  llvm::FunctionPassManager Simplify;

  std::unordered_map<const llvm::Function *, Answers> Functions;
  unsigned Versions = 0;
  std::unordered_map<uint64_t, std::optional<Size>> ByBody;
  Effort Spent;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_ENGINE_H
