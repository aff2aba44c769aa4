//===- Messages.h - Reading requests and reporting errors -------*- C++ -*-===//

#ifndef COMPILER_OPT_MESSAGES_H
#define COMPILER_OPT_MESSAGES_H

#include "llvm/IR/Module.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace compiler_opt {

/// Names the JSON file in which the Python package says what a plugin is to do.
inline constexpr char RequestVariable[] = "COMPILER_OPT_REQUEST";

template <typename T> llvm::Expected<T> readJSON(llvm::StringRef Path) {
  auto Buffer = llvm::MemoryBuffer::getFile(Path);
  if (!Buffer)
    return llvm::createFileError(Path, Buffer.getError());
  llvm::Expected<T> Result = llvm::json::parse<T>((*Buffer)->getBuffer());
  if (!Result)
    return llvm::createFileError(Path, Result.takeError());
  return Result;
}

/// Returns a name or a path as JSON can hold it.
inline std::string asUTF8(llvm::StringRef Bytes) {
  return llvm::json::isUTF8(Bytes) ? Bytes.str() : llvm::json::fixUTF8(Bytes);
}

/// Makes the compile or the link of M fail.
inline void reportError(llvm::Module &M, const llvm::Twine &Message) {
  M.getContext().emitError("compiler-opt: " + Message);
}

inline void reportUnknownFeature(llvm::Module &M, llvm::StringRef Name) {
  reportError(M, "the policy reads the feature '" + Name +
                     "', which this clang and plugin do not supply; "
                     "upgrade them, or train the policy again");
}

} // namespace compiler_opt

#endif // COMPILER_OPT_MESSAGES_H
