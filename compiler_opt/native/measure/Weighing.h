//===- Weighing.h - What a function's choices cost, in bytes ----*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_WEIGHING_H
#define COMPILER_OPT_MEASURE_WEIGHING_H

#include "Meter.h"
#include "common/LocalPasses.h"
#include "passes/Plan.h"

namespace compiler_opt::measure {

class Scales {
public:
  Scales(const llvm::TargetMachine &Real, std::optional<int64_t> MaxFrameGrowth)
      : TheMeter(Real), Runner(TheMeter.machine()),
        MaxFrameGrowth(MaxFrameGrowth) {}

  /// Takes some steps from One.Chosen, leaves that where they end, and fills in
  /// One.Sizes. A step has no size, and is undone, if it makes the function
  /// need another symbol or a frame beyond the limit.
  void walk(passes::Plan &One, llvm::ArrayRef<passes::Step> Steps);

  /// Checks One's choices against clang's own, and then the few of which the
  /// network is least sure.
  void check(passes::Plan &One);

private:
  std::optional<Size> sizeWith(const passes::Plan &One, passes::ChoiceSet Set);

  Meter TheMeter;
  LocalPasses Runner;
  std::optional<int64_t> MaxFrameGrowth;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_WEIGHING_H
