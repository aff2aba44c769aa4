//===- Loader.cpp - Loads the plugin, or says why it does not fit ---------===//
//
// A plugin that meets another LLVM release fails inside the dynamic linker,
// before any of its code runs, and some releases of lld then link without it.
// So the flag names this library, which loads into every release because it
// needs nothing of LLVM, not even its headers.
//
// The build defines PLUGIN_FILE, PLUGIN_MAJOR and nothing else.
//
//===----------------------------------------------------------------------===//

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// A statically linked clang may lack these.
extern "C" [[gnu::weak]] void LLVMGetVersion(unsigned *Major, unsigned *Minor,
                                             unsigned *Patch);
namespace llvm::sys {
[[gnu::weak]] void RunInterruptHandlers();
} // namespace llvm::sys

/// Stands for PassPluginLibraryInfo, whose size differs between releases. Since
/// it cannot be copied, the plugin writes it straight into the caller's memory.
struct PluginInfo {
  PluginInfo(const PluginInfo &) = delete;
};

[[noreturn]] static void fail(const char *Flag, const char *Cause) {
  fprintf(stderr,
          "compiler-opt: error: %s was made for clang %d, %s. Get a flag for "
          "this compiler from `compiler-opt flags --clang COMPILER`, and link "
          "with the lld of the same release.\n",
          Flag, PLUGIN_MAJOR, Cause);
  if (llvm::sys::RunInterruptHandlers)
    llvm::sys::RunInterruptHandlers(); // Removes unfinished output files.
  _exit(1);
}

extern "C" PluginInfo llvmGetPassPluginInfo() {
  Dl_info Self;
  dladdr(reinterpret_cast<void *>(&fail), &Self);
  char Cause[2 * PATH_MAX];

  unsigned Major = PLUGIN_MAJOR, Minor, Patch;
  if (LLVMGetVersion)
    LLVMGetVersion(&Major, &Minor, &Patch);
  if (Major != PLUGIN_MAJOR) {
    snprintf(Cause, sizeof(Cause), "but this is LLVM %u", Major);
    fail(Self.dli_fname, Cause);
  }

  char Path[PATH_MAX];
  const char *Slash = strrchr(Self.dli_fname, '/');
  int Length = Slash ? Slash + 1 - Self.dli_fname : 0;
  snprintf(Path, sizeof(Path), "%.*s%s", Length, Self.dli_fname, PLUGIN_FILE);
  void *Plugin = dlopen(Path, RTLD_LAZY);
  void *Entry = Plugin ? dlsym(Plugin, "llvmGetPassPluginInfo") : nullptr;
  if (!Entry) {
    snprintf(Cause, sizeof(Cause), "and does not load here (%s)", dlerror());
    fail(Self.dli_fname, Cause);
  }
  return reinterpret_cast<PluginInfo (*)()>(Entry)();
}
