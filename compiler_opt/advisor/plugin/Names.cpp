//===- Names.cpp - What a mangled name tells of a function ----------------===//

#include "Names.h"
#include <cstdlib>

using namespace llvm;

namespace compiler_opt {

/// Takes over a string that the demangler allocated.
static std::string adopt(char *Buffer) {
  std::string Text = Buffer ? Buffer : "";
  std::free(Buffer);
  return Text;
}

const NameFacts &NameTable::lookup(StringRef Mangled) {
  auto [Entry, IsNew] = Known.try_emplace(Mangled);
  NameFacts &Facts = Entry->second;
  if (!IsNew || !Mangled.starts_with("_Z") ||
      Demangler.partialDemangle(Entry->getKeyData()) || !Demangler.isFunction())
    return Facts;

  Facts.Scope = adopt(Demangler.getFunctionDeclContextName(nullptr, nullptr));
  std::string BaseName = adopt(Demangler.getFunctionBaseName(nullptr, nullptr));
  StringRef Scope = Facts.Scope, Base = BaseName;
  Facts.InStd = Scope == "std" || Scope.starts_with("std::") ||
                Scope.starts_with("__gnu_cxx");
  Facts.IsReserved = Base.starts_with("_") || Scope.starts_with("std::_");
  // Only a function template has its return type in its name.
  Facts.HasTemplateArguments =
      !adopt(Demangler.getFunctionReturnType(nullptr, nullptr)).empty();
  Facts.IsDestructor = Base.starts_with("~");
  Facts.IsConstructor = Demangler.isCtorOrDtor() && !Facts.IsDestructor;
  Facts.IsOperator = Base.starts_with("operator");
  return Facts;
}

} // namespace compiler_opt
