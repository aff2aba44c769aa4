//===- Link.h - What the link will make of a function -----------*- C++ -*-===//

#ifndef COMPILER_OPT_MEASURE_LINK_H
#define COMPILER_OPT_MEASURE_LINK_H

#include "advisor/Tuning.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Function.h"
#include "llvm/Support/CRC.h"
#include <set>

namespace compiler_opt::measure {

/// Turns the bytes of one module into bytes of the linked file.
///
/// Under LTO the linkage of a function tells all. Without it, a shared body,
/// such as a template's, may be in other modules too, and the linker keeps one.
/// A tuned policy knows which are, and which functions the linker folds.
class Link {
public:
  /// Without Facts, a shared body is as likely to stay as not.
  explicit Link(const std::optional<TunedFile> &Facts)
      : IsKnown(Facts.has_value()),
        Unshared(split(Facts ? Facts->Unshared : "")),
        Folded(split(Facts ? Facts->Folded : "")) {}

  /// Returns whether F leaves the module once nothing uses it.
  static bool isDiscardable(const llvm::Function &F) {
    return F.isDiscardableIfUnused() &&
           (!F.hasComdat() || F.getComdat()->getUsers().size() == 1);
  }

  /// Returns the part of a change in F's size that reaches the linked file.
  double shareOfChange(const llvm::Function &F) const {
    return F.hasLinkOnceLinkage() && !IsKnown ? ShareOfSharedBody : 1;
  }

  /// Returns by how much the linked file grows if F's size changes. A folded
  /// function then needs a body of its own.
  double growth(const llvm::Function &F, int64_t Before, int64_t After) const {
    return has(Folded, F) ? After : shareOfChange(F) * (After - Before);
  }

  /// Returns the part of F's size that is saved if all its calls are inlined.
  double shareOfRemoval(const llvm::Function &F) const {
    bool IsElsewhere = IsKnown && F.hasLinkOnceLinkage() && !has(Unshared, F);
    bool Stays = !isDiscardable(F) || IsElsewhere || has(Folded, F);
    return Stays ? 0 : shareOfChange(F);
  }

private:
  using Checksums = std::set<uint32_t>;

  static Checksums split(llvm::StringRef Text) {
    Checksums All;
    for (llvm::StringRef Word : llvm::split(Text, ' '))
      if (uint32_t One; !Word.getAsInteger(16, One))
        All.insert(One);
    return All;
  }

  static bool has(const Checksums &All, const llvm::Function &F) {
    return All.count(llvm::crc32(llvm::arrayRefFromStringRef(F.getName())));
  }

  static constexpr double ShareOfSharedBody = 0.5;
  bool IsKnown;
  Checksums Unshared, Folded;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_LINK_H
