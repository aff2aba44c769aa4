//===- Names.cpp - What a mangled name tells of a function ----------------===//

#include "Names.h"
#include "llvm/ADT/StringExtras.h"
#include <cstdlib>

using namespace llvm;

namespace compiler_opt {

/// Takes over a string that the demangler allocated.
static std::string adopt(char *Buffer) {
  std::string Text = Buffer ? Buffer : "";
  std::free(Buffer);
  return Text;
}

static bool isFromStd(StringRef Name) {
  return Name == "std" || Name.starts_with("std::") ||
         Name.starts_with("__gnu_cxx");
}

static std::vector<std::string> findProjectTypes(StringRef Scope) {
  static constexpr size_t MaxTypes = 8;
  static constexpr StringLiteral BuiltIn[] = {
      "bool", "char",  "const",  "double", "false",    "float", "int",
      "long", "short", "signed", "true",   "unsigned", "void",  "wchar_t"};
  SmallVector<StringRef> Words;
  SplitString(Scope, Words, "<>,()[]*& ");
  std::vector<std::string> Types;
  for (StringRef Word : Words)
    if (Types.size() < MaxTypes && (isAlpha(Word[0]) || Word[0] == '_') &&
        !isFromStd(Word) && !is_contained(BuiltIn, Word) &&
        !is_contained(Types, Word))
      Types.push_back(Word.str());
  return Types;
}

static unsigned countValueTypes(StringRef Arguments) {
  return count_if(findProjectTypes(Arguments), [&](const std::string &Type) {
    StringRef Rest = Arguments.split(Type).second;
    return !Rest.starts_with("*") && !Rest.starts_with(" const*");
  });
}

/// Returns "vector" for "std::vector<int>".
static std::string innermostScope(StringRef Scope) {
  std::string Plain;
  int Depth = 0;
  for (char C : Scope) {
    Depth += C == '<';
    if (!Depth)
      Plain += C;
    Depth -= C == '>' && Depth;
  }
  return Plain.substr(Plain.rfind(':') + 1);
}

/// Returns the template arguments, if any, in a function's qualified name.
static StringRef templateArguments(StringRef Name, StringRef Scope) {
  return Name.substr(std::min(Name.find('<', Scope.size()), Name.size()));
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
  Facts.InStd = isFromStd(Scope);
  Facts.ProjectTypes = findProjectTypes(Scope);
  std::string Name = adopt(Demangler.getFunctionName(nullptr, nullptr));
  std::string Types = (Scope + " " + templateArguments(Name, Scope)).str();
  Facts.ValueTypes = countValueTypes(
      StringRef(Types).drop_until([](char C) { return C == '<'; }));
  Facts.SignatureTypes = findProjectTypes(
      Types + adopt(Demangler.getFunctionParameters(nullptr, nullptr)));
  Facts.Routine = innermostScope(Scope) + "::" + BaseName;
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
