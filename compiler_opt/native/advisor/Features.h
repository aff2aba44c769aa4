//===- Features.h - The features that only the plugin supplies --*- C++ -*-===//

#ifndef COMPILER_OPT_FEATURES_H
#define COMPILER_OPT_FEATURES_H

#include "Names.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"
#include "llvm/IR/ValueMap.h"

namespace compiler_opt {

struct FunctionFeatures {
#define FUNCTION_FEATURE(Name) int64_t Name = 0;
#include "Features.def"

  bool HasSoftFloat = false;
};

struct CallFeatures {
  FunctionFeatures Callee, Caller;
#define CALL_FEATURE(Name) int64_t Name = 0;
#include "Features.def"

  /// Calls Visit with the name and the place of each feature.
  void forEach(
      llvm::function_ref<void(llvm::StringRef, const int64_t &)> Visit) const;
};

/// Computes CallFeatures for one module, in time that is bounded for each call.
class FeatureExtractor {
public:
  /// Stage is the stage of an LTO build, or "".
  FeatureExtractor(llvm::Module &M, llvm::FunctionAnalysisManager &FAM,
                   llvm::StringRef Stage);

  /// Computes all but inlining_default.
  CallFeatures describe(llvm::CallBase &CB);
  void recordDecision(const llvm::CallBase &CB, bool Inline);

private:
  struct History {
    int64_t InitialCalls = 0;
    int64_t InitialInstructions = 0;
    int64_t Paths = 0;
    int64_t Depth = 0;
    int64_t Inlined = 0;
    int64_t Refused = 0;
  };

  void describeBuild(const llvm::Module &M, llvm::StringRef Stage);
  FunctionFeatures describe(llvm::Function &F);
  void countLiveCalls(const llvm::CallBase &CB, CallFeatures &Out) const;

  llvm::FunctionAnalysisManager &FAM;
  NameTable Names;
  /// By name, since a deleted function's address may be used again.
  llvm::StringMap<History> Histories;
  llvm::StringMap<int64_t> DefinitionsInScope;
  llvm::StringMap<int64_t> DeclarationsInScope;
  llvm::StringMap<int64_t> Instantiations;
  llvm::ValueMap<const llvm::Value *, bool> RefusedCalls;
  /// The features that are the same for every call of the module.
  CallFeatures Common;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_FEATURES_H
