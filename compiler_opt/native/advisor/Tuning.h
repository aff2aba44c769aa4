//===- Tuning.h - Fixed answers for one project's calls ---------*- C++ -*-===//

#ifndef COMPILER_OPT_TUNING_H
#define COMPILER_OPT_TUNING_H

#include "Identity.h"
#include "llvm/Support/JSON.h"
#include <optional>
#include <vector>

namespace compiler_opt {

/// Names one question to the advisor.
struct Site {
  const Identity &Caller, &Callee;
  /// How often this caller has been asked about this callee before.
  int64_t Occurrence;
  bool AtLink;
};

/// The answer for the calls of one callee: all of them, those in one caller, or
/// a single one.
struct Override {
  std::string Callee;
  std::string Caller;
  int64_t Occurrence = -1;
  bool AtLink = false;
  bool Inline = false;
  /// If not empty, the fingerprints of the functions when this was measured.
  std::string Bodies;
};

struct Overrides {
  /// Returns the index of the narrowest override for S that is not stale.
  std::optional<size_t> find(const Site &S) const;

  std::vector<Override> All;
  llvm::StringMap<std::vector<size_t>> ByCallee;
};

struct TunedFile {
  /// The end of its path: as little as tells it from the project's others.
  std::string Key;
  bool UsesHeuristic = false;
  /// Checksums of symbols: of the shared functions that no other file has, and
  /// of the functions that the linker folds with others.
  std::string Unshared = "", Folded = "";
};

struct Tuning {
  /// Returns the entry whose key matches the most of Path, or else a new one.
  TunedFile fileAt(llvm::StringRef Path) const;

  std::vector<TunedFile> Files;
  Overrides Answers;
};

bool fromJSON(const llvm::json::Value &, Overrides &, llvm::json::Path);
bool fromJSON(const llvm::json::Value &, Tuning &, llvm::json::Path);

} // namespace compiler_opt

#endif // COMPILER_OPT_TUNING_H
