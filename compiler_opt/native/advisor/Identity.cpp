//===- Identity.cpp - Names for functions that survive a rebuild ----------===//

#include "Identity.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace compiler_opt {

static constexpr StringLiteral NameAttribute = "compiler-opt-name";
static constexpr StringLiteral BodyAttribute = "compiler-opt-body";

/// Constants are left out, since __FILE__ and __LINE__ end up in them.
static std::string fingerprint(const Function &F) {
  std::string Text;
  for (const Instruction &I : instructions(F)) {
    Text += I.getOpcodeName();
    if (const auto *CB = dyn_cast<CallBase>(&I); CB && CB->getCalledFunction())
      Text += CB->getCalledFunction()->getName();
  }
  return utohexstr(xxh3_64bits(Text) & 0xFFFFFFFF, /*LowerCase=*/true, 8);
}

Identities::Identities(Module &M, StringRef FileKey, bool BeforeLink)
    : FileKey(FileKey) {
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    const Identity &Id = of(F);
    if (BeforeLink) {
      F.addFnAttr(NameAttribute, Id.Name);
      F.addFnAttr(BodyAttribute, Id.Body);
    }
  }
}

const Identity &Identities::of(const Function &F) {
  auto [Entry, IsNew] = Known.try_emplace(F.getName());
  Identity &Id = Entry->second;
  if (!IsNew)
    return Id;
  if (F.hasFnAttribute(NameAttribute)) {
    Id.Name = F.getFnAttribute(NameAttribute).getValueAsString();
    Id.Body = F.getFnAttribute(BodyAttribute).getValueAsString();
    return Id;
  }
  Id.Name = F.getName();
  if (F.hasLocalLinkage())
    Id.Name += "@" + FileKey;
  Id.Body = fingerprint(F);
  return Id;
}

} // namespace compiler_opt
