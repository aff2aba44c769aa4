//===- LinkFacts.h - What the link does with a function ---------*- C++ -*-===//
//
// A linker can send the calls of a function to another, and can put functions
// in different memories. Inlining undoes both, and a compile sees neither. The
// twin of compiler_opt.policy.model.LinkFacts.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_LINKFACTS_H
#define COMPILER_OPT_LINKFACTS_H

#include "Dependence.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

namespace compiler_opt {

struct LinkFacts {
  /// Returns whether F is a strong, external function that no known link is
  /// known to leave alone.
  bool mayRedirect(const llvm::Function &F) const;
  /// Returns whether the link puts F outside the memory of most code.
  bool places(const llvm::Function &F) const;
  /// Returns whether it does so for the name of F's section.
  bool placesSection(const llvm::Function &F) const;

  /// Adds the functions that must come out as clang makes them, if their calls
  /// are to end where clang's do. The link stage of LTO needs no help with
  /// redirections, as the linker forbids it to inline those functions.
  void addTo(KeptFunctions &Kept, llvm::Module &M, bool AtLink) const;

  /// Returns the functions whose bodies can change clang's answer for a call
  /// that may be redirected.
  KeptFunctions decisiveBodies(const llvm::Module &M) const;

  llvm::StringSet<> Redirected, PlacedFunctions;
  /// The CRC-32 of each symbol.
  llvm::DenseSet<uint64_t> NotRedirected;
  /// Shell patterns.
  std::vector<std::string> PlacedFiles, PlacedSections;
  bool PlacesShared = false;
};

bool fromJSON(const llvm::json::Value &, LinkFacts &, llvm::json::Path);

constexpr llvm::StringLiteral RedirectedReason =
    "calls that a link may redirect";
constexpr llvm::StringLiteral PlacedReason = "code in another memory";

} // namespace compiler_opt

#endif // COMPILER_OPT_LINKFACTS_H
