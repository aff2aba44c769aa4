//===- Limits.h - Where a policy may act, as its file says ------*- C++ -*-===//

#ifndef COMPILER_OPT_LIMITS_H
#define COMPILER_OPT_LIMITS_H

#include "LinkFacts.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"
#include "llvm/TargetParser/Triple.h"
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace compiler_opt {

/// Who decides. With a veto, the network is asked only about the calls that the
/// heuristic would inline.
enum class Role { Network, Heuristic, Veto, Link };

/// A row of the table of roles, as compiler_opt.policy.roles describes it.
struct Roles {
  Role NoLTO = Role::Network, ThinCompile = Role::Network,
       ThinLink = Role::Network, FullCompile = Role::Network,
       FullLink = Role::Network, CannotWait = Role::Veto;
  bool EarlyInliner = false;

  bool waitsForLink() const { return FullCompile == Role::Link; }
  /// Returns who answers for the calls that are not left to the link. Stage is
  /// the stage of an LTO build, or "".
  Role answerer(llvm::StringRef Stage) const;
};

constexpr llvm::StringLiteral ExcludedFileReason = "excluded files";

struct Limits {
  /// The code that the policy was made for: "size" for -Os and -Oz, "speed" for
  /// the other levels, or "any".
  std::string Level = "size";
  /// Who decides, by family of processors or else under "default".
  std::map<std::string, Roles> Table;
  /// Shell patterns for what is left to clang.
  std::vector<std::string> ExcludedFunctions, ExcludedFiles;
  /// The most bytes of locals that may move into a frame where clang would not
  /// put them: with an operating system, and without one.
  std::optional<int64_t> MaxFrameGrowth, MaxBareMetalFrameGrowth;
  LinkFacts Link;

  bool isAtLevel(const llvm::Function &F) const;
  /// Returns whether any function that M defines is at the policy's level.
  bool isAtLevel(const llvm::Module &M) const;
  Roles roles(const llvm::Module &M) const;
  bool excludes(const llvm::Function &F) const;
  /// Returns why all of M is left to clang, or "".
  llvm::StringRef reasonToKeep(const llvm::Module &M) const;
  std::optional<int64_t> maxFrameGrowth(const llvm::Module &M) const;
};

/// Reads the limits out of a whole policy.
bool fromJSON(const llvm::json::Value &, Limits &, llvm::json::Path);

/// Returns the family of processors that M is for, as stages.family does.
llvm::StringRef familyOf(const llvm::Module &M);

/// Returns whether our engine can count the target's objects, and the list of
/// passes has been checked for it.
bool isKnownTarget(const llvm::Triple &Target);

/// Returns the absolute path of the file that M was compiled from.
std::string sourcePath(const llvm::Module &M);

} // namespace compiler_opt

#endif // COMPILER_OPT_LIMITS_H
