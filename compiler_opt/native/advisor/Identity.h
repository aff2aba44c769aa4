//===- Identity.h - Names for functions that survive a rebuild --*- C++ -*-===//

#ifndef COMPILER_OPT_IDENTITY_H
#define COMPILER_OPT_IDENTITY_H

#include "llvm/ADT/StringMap.h"
#include "llvm/IR/Module.h"

namespace compiler_opt {

struct Identity {
  /// The symbol; for a static function, followed by "@" and its file's key.
  std::string Name;
  /// Changes when the function's source does, but not when it only moves.
  std::string Body;
};

/// The identities of one module's functions, as they were before any inlining.
class Identities {
public:
  /// If BeforeLink, the identities are also written into the module, where the
  /// link stage finds them however it has renamed or moved the functions.
  Identities(llvm::Module &M, llvm::StringRef FileKey, bool BeforeLink);

  const Identity &of(const llvm::Function &F);
  const llvm::StringMap<Identity> &bySymbol() const { return Known; }

private:
  std::string FileKey;
  llvm::StringMap<Identity> Known;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_IDENTITY_H
