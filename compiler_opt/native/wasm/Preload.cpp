//===- Preload.cpp - Gives wasm-ld a pass plugin --------------------------===//
//
// wasm-ld has no option to load a plugin, though the LTO library that it calls
// has a setting for that. Preloaded into wasm-ld, this library takes that call,
// adds the plugin that $COMPILER_OPT_LINK_PLUGIN names, and passes the call on.
//
//===----------------------------------------------------------------------===//

// Clang's driver may start other programs with it, which have no LLVM in them.
#define LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING 1

#include "llvm/LTO/LTO.h"
#include <cstdlib>
#include <dlfcn.h>

using namespace llvm;

namespace {

/// An explicit instantiation may name the setting, though it is private.
lto::Config &configOf(lto::LTO &Link);
template <lto::Config lto::LTO::*Member> struct ConfigAccess {
  friend lto::Config &configOf(lto::LTO &Link) { return Link.*Member; }
};
template struct ConfigAccess<&lto::LTO::Conf>;

} // namespace

Error lto::LTO::run(AddStreamFn AddStream, FileCache Cache) {
  if (const char *Plugin = std::getenv("COMPILER_OPT_LINK_PLUGIN"))
    configOf(*this).PassPlugins.push_back(Plugin);
  Dl_info Self;
Here:
  dladdr(&&Here, &Self);
  using Run = Error (*)(LTO *, AddStreamFn, FileCache);
  return reinterpret_cast<Run>(dlsym(RTLD_NEXT, Self.dli_sname))(
      this, std::move(AddStream), std::move(Cache));
}
