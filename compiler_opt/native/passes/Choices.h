//===- Choices.h - The allow-list as a table --------------------*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_CHOICES_H
#define COMPILER_OPT_PASSES_CHOICES_H

#include "Traits.h"
#include "llvm/Support/JSON.h"

namespace compiler_opt::passes {

/// The last release for which the list has been checked. A later one gets
/// clang's own passes.
constexpr unsigned LastCheckedRelease = 22;

enum class Trust { Guessed, Measured, Tuned };
enum class Action { SkipIR, SkipCodeGen, Option, Allocator, Add, Edit };

struct Choice {
  llvm::StringRef Name;
  Trust Trusted;
  unsigned Stake, Needs;
  Action Does;
  /// As Choices.def says for each action.
  llvm::StringRef Subject = "", Detail = "";
};

inline constexpr Choice Choices[] = {
#define ROW(Name, Trusted, Stake, Needs, ...)                                  \
  {Name, Trust::Trusted, Stake, Needs, __VA_ARGS__},
#define SKIP_IR(N, T, S, Class, Needs)                                         \
  ROW(N, T, S, Needs, Action::SkipIR, Class)
#define SKIP_CODEGEN(N, T, S, Argument, Title, Needs)                          \
  ROW(N, T, S, Needs, Action::SkipCodeGen, Argument, Title)
#define OPTION(N, T, S, Flag, Value, Needs)                                    \
  ROW(N, T, S, Needs, Action::Option, Flag, Value)
#define ALLOCATOR(N, T, S, Needs)                                              \
  ROW(N, T, S, Needs, Action::Allocator, "regalloc")
#define ADD(N, T, S, Passes, Needs) ROW(N, T, S, Needs, Action::Add, Passes)
#define EDIT(N, T, S, Editor, Needs) ROW(N, T, S, Needs, Action::Edit)
#include "Choices.def"
#undef ROW
};
constexpr unsigned ChoiceCount = std::size(Choices);

/// A bit for each of Choices.
using ChoiceSet = uint64_t;
static_assert(ChoiceCount < 64);

constexpr ChoiceSet only(unsigned Index) { return ChoiceSet(1) << Index; }

/// Returns the choices for which Holds does.
template <typename Predicate> constexpr ChoiceSet where(Predicate Holds) {
  ChoiceSet Found = 0;
  for (unsigned I = 0; I < ChoiceCount; ++I)
    Found |= Holds(Choices[I]) ? only(I) : 0;
  return Found;
}

constexpr ChoiceSet doing(Action Does) {
  return where([=](const Choice &C) { return C.Does == Does; });
}

constexpr ChoiceSet allowedWith(unsigned Traits) {
  return where([=](const Choice &C) { return !(C.Needs & ~Traits); });
}

/// Returns the index of each choice in Set.
inline llvm::SmallVector<unsigned, 16> members(ChoiceSet Set) {
  llvm::SmallVector<unsigned, 16> Found;
  for (; Set; Set &= Set - 1)
    Found.push_back(llvm::countr_zero(Set));
  return Found;
}

/// A set, as JSON lists it by name.
struct NamedSet {
  ChoiceSet Set = 0;
};

inline bool fromJSON(const llvm::json::Value &V, NamedSet &Out,
                     llvm::json::Path P) {
  std::vector<std::string> Names;
  if (!fromJSON(V, Names, P))
    return false;
  Out.Set =
      where([&](const Choice &C) { return llvm::is_contained(Names, C.Name); });
  return true;
}

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_CHOICES_H
