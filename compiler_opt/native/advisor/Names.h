//===- Names.h - What a mangled name tells of a function --------*- C++ -*-===//

#ifndef COMPILER_OPT_NAMES_H
#define COMPILER_OPT_NAMES_H

#include "llvm/ADT/StringMap.h"
#include "llvm/Demangle/Demangle.h"
#include <string>
#include <vector>

namespace compiler_opt {

struct NameFacts {
  /// The enclosing class or namespace; empty for a C function.
  std::string Scope;
  /// The types in Scope that are neither built in nor from the standard
  /// library.
  std::vector<std::string> ProjectTypes;
  /// The same for the whole name, with its template arguments and parameters.
  std::vector<std::string> SignatureTypes;
  /// How many template arguments name such a type other than through a
  /// pointer. With none, the linker is likely to fold it with its like.
  unsigned ValueTypes = 0;
  /// The innermost scope and the name, without template arguments. All
  /// instantiations of a template have the same.
  std::string Routine;
  bool InStd = false;
  bool IsReserved = false;
  bool HasTemplateArguments = false;
  bool IsConstructor = false;
  bool IsDestructor = false;
  bool IsOperator = false;
};

/// Takes Itanium C++ names apart, each one once.
class NameTable {
public:
  const NameFacts &lookup(llvm::StringRef Mangled);

private:
  llvm::ItaniumPartialDemangler Demangler;
  llvm::StringMap<NameFacts> Known;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_NAMES_H
