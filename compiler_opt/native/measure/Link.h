//===- Link.h - What the link will make of a function -----------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_LINK_H
#define COMPILER_OPT_MEASURE_LINK_H

#include "llvm/IR/Function.h"

namespace compiler_opt::measure {

/// Turns the bytes of one module into bytes of the linked file.
///
/// Under LTO the linkage of a function tells all. Without it, a shared body,
/// such as a template's, may be in other modules too, and the linker keeps one.
class Link {
public:
  /// If SharedBodiesStay, the loss of such a body is never counted as a gain.
  explicit Link(bool SharedBodiesStay) : SharedBodiesStay(SharedBodiesStay) {}

  /// Returns whether F leaves the module once nothing uses it.
  static bool isDiscardable(const llvm::Function &F) {
    return F.isDiscardableIfUnused() &&
           (!F.hasComdat() || F.getComdat()->getUsers().size() == 1);
  }

  /// Returns the part of a change in F's size that reaches the linked file.
  double shareOfChange(const llvm::Function &F) const {
    return F.hasLinkOnceLinkage() && !SharedBodiesStay ? ShareOfSharedBody : 1;
  }

  /// Returns the part of F's size that is saved if all its calls are inlined.
  double shareOfRemoval(const llvm::Function &F) const {
    bool Stays =
        !isDiscardable(F) || (F.hasLinkOnceLinkage() && SharedBodiesStay);
    return Stays ? 0 : shareOfChange(F);
  }

private:
  static constexpr double ShareOfSharedBody = 0.5;
  bool SharedBodiesStay;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_LINK_H
