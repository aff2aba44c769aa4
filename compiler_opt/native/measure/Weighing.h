//===- Weighing.h - What a function's choices cost, in bytes ----*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_WEIGHING_H
#define COMPILER_OPT_MEASURE_WEIGHING_H

#include "Meter.h"
#include "common/LocalPasses.h"
#include "passes/Plan.h"

namespace compiler_opt::measure {

/// Some tweaks to try on a function's choices.
struct Walk {
  passes::Plan *Subject;
  std::vector<passes::Tweak> Tweaks;
};

/// Returns the walk of --measure: from clang's own passes to the network's, and
/// then through the few flips that promise most.
Walk checking(passes::Plan &One);

class Scales {
public:
  Scales(const llvm::TargetMachine &Real,
         std::optional<int64_t> MaxFrameGrowth);

  /// Leaves each subject's choices where its tweaks end, and fills in its
  /// sizes. A tweak has no size, and is undone, if it makes the function need
  /// another symbol or a frame beyond the limit.
  void take(llvm::ArrayRef<Walk> Walks);

private:
  struct Variant {
    const passes::Plan *Subject;
    passes::ChoiceSet Set;
    std::optional<Size> Found = std::nullopt;
  };

  void measureAll(llvm::MutableArrayRef<Variant> Variants);
  void measureTogether(llvm::MutableArrayRef<Variant> Variants);

  Meter TheMeter;
  LocalPasses Runner;
  std::optional<int64_t> MaxFrameGrowth;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_WEIGHING_H
