//===- Embedded.cpp - The advisor as a part of libLLVM --------------------===//
//
// This is linked into libLLVM with the advisor plugin's own object. Where
// -enable-ml-inliner=release is given, it registers that plugin as clang or lld
// would have. So the two write the same code, whatever the plugin does.
//
// Each function whose symbol begins "compiler_opt_hook_" takes the place of one
// of LLVM's, as export/embedded.py lists them. Calls from here still reach
// LLVM's own.
//
//===----------------------------------------------------------------------===//

#include "advisor/Policy.h"
#include "common/LocalPasses.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Support/CommandLine.h"

#define HOOK(Name) asm("compiler_opt_hook_" #Name)

using namespace llvm;

namespace compiler_opt {

/// The name of what is inside; then families of processors, each followed by
/// its policy, up to the family "default". Each string ends in a null.
extern const char Contents[];

namespace {

/// An explicit instantiation may name a member, though it is private.
lto::Config &configOf(lto::LTO &Link);
template <auto Config> struct ConfigAccess {
  friend lto::Config &configOf(lto::LTO &Link) { return Link.*Config; }
};
template struct ConfigAccess<&lto::LTO::Conf>;

template <typename T> const T &optionCalled(StringRef Name) {
  return static_cast<cl::opt<T> *>(cl::getRegisteredOptions().lookup(Name))
      ->getValue();
}

/// As in any LLVM, an interactive channel comes before the model.
bool isAskedFor() {
  return optionCalled<InliningAdvisorMode>("enable-ml-inliner") ==
             InliningAdvisorMode::Release &&
         optionCalled<std::string>("inliner-interactive-channel-base").empty();
}

StringRef policyFor(const TargetMachine *Machine) {
  LLVMContext Context;
  Module Empty("", Context);
  if (Machine)
    Empty.setTargetTriple(forTargetMachine(Machine->getTargetTriple()));
  auto After = [](StringRef Text) { return StringRef(Text.end() + 1); };
  StringRef Family = After(Contents);
  while (Family != familyOf(Empty) && Family != "default")
    Family = After(After(Family));
  return After(Family);
}

} // namespace

/// Clang and lld call this after they have registered their plugins, and before
/// they build a pipeline.
void registerAnalyses(PassBuilder &, ModuleAnalysisManager &) HOOK(analyses);
void registerAnalyses(PassBuilder &Builder, ModuleAnalysisManager &MAM) {
  Builder.registerModuleAnalyses(MAM);
  // A process makes code for one target. A plugin's advisor comes before ours.
  static const bool IsOn = [&] {
    if (!isAskedFor() || hasPluginAdvisor(MAM))
      return false;
    Request::Builtin = policyFor(machineOf(Builder));
    return true;
  }();
  if (!IsOn)
    return;
  llvmGetPassPluginInfo().RegisterPassBuilderCallbacks(Builder);
  Builder.registerModuleAnalyses(MAM); // It adds only those that are new.
}

/// ThinLTO's cache must not answer with the objects of another policy. LLVM
/// reads these options only to make that cache's keys.
Error runLink(lto::LTO &, AddStreamFn, FileCache) HOOK(link);
Error runLink(lto::LTO &Link, AddStreamFn AddStream, FileCache Cache) {
  if (isAskedFor())
    configOf(Link).MllvmArgs.push_back(Contents);
  return Link.run(std::move(AddStream), std::move(Cache));
}

/// Clang's --version and -v print the build's configuration if it has any.
ArrayRef<StringRef> buildConfig() HOOK(config);
ArrayRef<StringRef> buildConfig() {
  static const StringRef Ours = "+compiler-opt";
  return Ours;
}

void printBuildConfig(raw_ostream &) HOOK(version);
void printBuildConfig(raw_ostream &OS) {
  if (!cl::getCompilerBuildConfig().empty())
    cl::printBuildConfig(OS);
  OS << Contents << '\n';
}

} // namespace compiler_opt
