//===- Compat.h - What differs between LLVM releases ------------*- C++ -*-===//

#ifndef COMPILER_OPT_COMPAT_H
#define COMPILER_OPT_COMPAT_H

#include "llvm/Analysis/InlineModelFeatureMaps.h"
#include "llvm/Analysis/MLInlineAdvisor.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Passes/OptimizationLevel.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Target/TargetOptions.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Analysis/IR2Vec.h"
#include "llvm/Plugins/PassPlugin.h"
#include <mutex>
#else
#include "llvm/Passes/PassPlugin.h"
#endif

namespace compiler_opt {

/// Keeps the machine outliner out of F. The attribute is a string or an enum.
inline void forbidOutlining(llvm::Function &F) {
  constexpr llvm::StringLiteral Name = "nooutline";
  if (llvm::Attribute::isExistingAttribute(Name))
    F.addFnAttr(llvm::Attribute::getAttrKindFromName(Name));
  else
    F.addFnAttr(Name);
}

/// Makes the next MLInlineAdvisor for M compute embeddings, if LLVM can.
inline void loadVocabulary(llvm::StringRef Path, llvm::Module &M,
                           llvm::ModuleAnalysisManager &MAM) {
#if LLVM_VERSION_MAJOR >= 22
  static std::once_flag Once;
  std::call_once(Once, [&] {
    llvm::StringRef Name = "ir2vec-vocab-path";
    llvm::cl::getRegisteredOptions()[Name]->addOccurrence(0, Name, Path);
  });
  MAM.getResult<llvm::IR2VecVocabAnalysis>(M);
#endif
}

/// Returns whether a plugin has registered an inline advisor. Before LLVM 20,
/// that is known only of the whole process.
inline bool hasPluginAdvisor(const llvm::ModuleAnalysisManager &MAM) {
#if LLVM_VERSION_MAJOR >= 20
  return MAM.isPassRegistered<llvm::PluginInlineAdvisorAnalysis>();
#else
  return llvm::PluginInlineAdvisorAnalysis::HasBeenRegistered;
#endif
}

/// Returns a triple as Target::createTargetMachine takes it.
inline const auto &forTargetMachine(const llvm::Triple &Target) {
#if LLVM_VERSION_MAJOR >= 21
  return Target;
#else
  return Target.str();
#endif
}

/// Returns the level of -Oz's pipeline. From LLVM 23, that is -O2's, whose
/// passes read each function's minsize attribute.
inline llvm::OptimizationLevel levelOfOz() {
#if LLVM_VERSION_MAJOR >= 23
  return llvm::OptimizationLevel::O2;
#else
  return llvm::OptimizationLevel::Oz;
#endif
}

/// Returns the N of -ON; -Os and -Oz give 2.
inline unsigned speedupLevel(llvm::OptimizationLevel Level) {
#if LLVM_VERSION_MAJOR >= 23
  return static_cast<unsigned>(Level);
#else
  return Level.getSpeedupLevel();
#endif
}

inline llvm::InlineParams inlineParams(llvm::OptimizationLevel Level) {
#if LLVM_VERSION_MAJOR >= 23
  return llvm::getInlineParamsFromOptLevel(speedupLevel(Level));
#else
  return llvm::getInlineParams(speedupLevel(Level), Level.getSizeLevel());
#endif
}

/// Returns the name of the file that -fstack-usage writes.
inline std::string &stackUsageFile(llvm::TargetOptions &Options) {
#if LLVM_VERSION_MAJOR >= 23
  return Options.StackUsageFile;
#else
  return Options.StackUsageOutput;
#endif
}

/// Returns a reader of Data, for anything but addresses.
inline llvm::DataExtractor extractorOf(llvm::StringRef Data,
                                       bool IsLittleEndian) {
#if LLVM_VERSION_MAJOR >= 23
  return {Data, IsLittleEndian};
#else
  return {Data, IsLittleEndian, /*AddressSize=*/0};
#endif
}

/// Is asked by each optional pass of the code generator whether it may run.
class PassGate : public llvm::OptPassGate {
  virtual bool allows(llvm::StringRef Pass, llvm::StringRef Unit) = 0;

  bool isEnabled() const override { return true; }
  // One of the two overrides LLVM's, which has become const.
  bool shouldRunPass(llvm::StringRef Pass, llvm::StringRef Unit) {
    return allows(Pass, Unit);
  }
  bool shouldRunPass(llvm::StringRef Pass, llvm::StringRef Unit) const {
    return const_cast<PassGate *>(this)->allows(Pass, Unit);
  }
};

/// An MLInlineAdvisor whose model runner only holds the features that LLVM
/// computes, for a subclass to read.
class FeatureAdvisor : public llvm::MLInlineAdvisor {
  struct Buffers final : llvm::MLModelRunner {
    Buffers(llvm::LLVMContext &Ctx, const std::vector<llvm::TensorSpec> &Specs)
        : MLModelRunner(Ctx, Kind::NoOp, Specs.size()) {
      for (size_t I = 0; I < Specs.size(); ++I)
        setUpBufferForTensor(I, Specs[I], nullptr);
    }
    void *evaluateUntyped() override {
      llvm_unreachable("the subclass decides");
    }
  };

protected:
  FeatureAdvisor(llvm::Module &M, llvm::ModuleAnalysisManager &MAM,
                 std::function<bool(llvm::CallBase &)> Heuristic)
      : MLInlineAdvisor(
            M, MAM,
#if LLVM_VERSION_MAJOR >= 22
            [&M](const std::vector<llvm::TensorSpec> &Specs) {
              return std::make_unique<Buffers>(M.getContext(), Specs);
            },
#else
            std::make_unique<Buffers>(M.getContext(), llvm::FeatureMap),
#endif
            std::move(Heuristic)) {
  }

  const std::vector<llvm::TensorSpec> &featureSpecs() const {
#if LLVM_VERSION_MAJOR >= 22
    return getFeatureMap();
#else
    return llvm::FeatureMap;
#endif
  }
};

} // namespace compiler_opt

#endif // COMPILER_OPT_COMPAT_H
