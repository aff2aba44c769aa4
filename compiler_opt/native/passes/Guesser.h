//===- Guesser.h - Asking a network about a function's choices --*- C++ -*-===//

#ifndef COMPILER_OPT_PASSES_GUESSER_H
#define COMPILER_OPT_PASSES_GUESSER_H

#include "Plan.h"
#include "common/Messages.h"

namespace compiler_opt::passes {

/// The network reads a function's features, and an input for each choice that
/// is 1 for the one in question. It knows no choice that it has no input for.
class Guesser {
public:
  Guesser(const Network &Net, const Shape &Example, llvm::Module &M)
      : Net(Net), InputOf(ChoiceCount) {
    for (auto [Index, Text] : llvm::enumerate(Net.Features)) {
      llvm::StringRef Name = Text;
      if (Name.consume_front("choice.")) {
        for (unsigned I = 0; I < ChoiceCount; ++I)
          if (Choices[I].Name == Name) {
            Known |= only(I);
            InputOf[I] = Index;
          }
        continue;
      }
      auto Names = llvm::make_first_range(Example);
      size_t At = std::distance(Names.begin(), llvm::find(Names, Name));
      if (At < Example.size())
        Sources.emplace_back(Index, At);
      else
        reportUnknownFeature(M, Name);
    }
  }

  /// Fills in One.Odds for the choices in Asked.
  void ask(Plan &One, ChoiceSet Asked) const {
    llvm::SmallVector<int64_t, 160> Values(Net.Features.size());
    for (auto [Input, Feature] : Sources)
      Values[Input] = One.Features[Feature].second;
    Network::Sums Shared = Net.firstSums(Values);
    for (unsigned I : members(Asked & Known))
      One.Odds.emplace_back(I, Net.logitWithOne(Shared, InputOf[I]));
  }

private:
  const Network &Net;
  ChoiceSet Known = 0;
  std::vector<size_t> InputOf;
  std::vector<std::pair<size_t, size_t>> Sources;
};

} // namespace compiler_opt::passes

#endif // COMPILER_OPT_PASSES_GUESSER_H
