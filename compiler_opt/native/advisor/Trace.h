//===- Trace.h - The record of one module's decisions -----------*- C++ -*-===//

#ifndef COMPILER_OPT_TRACE_H
#define COMPILER_OPT_TRACE_H

#include "Tuning.h"
#include "common/Limits.h"
#include "common/Messages.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/Support/raw_ostream.h"
#include <atomic>
#include <set>

namespace compiler_opt {

/// Written as one line of JSON, then a row of native int64 values for each
/// decision: caller, callee and place, as indices into the header's strings;
/// occurrence; answer; and the features.
class Trace {
public:
  void add(const Site &S, const llvm::DebugLoc &Loc, bool Inline,
           llvm::ArrayRef<const int64_t *> Features) {
    std::string Place;
    if (Loc)
      Place = (Loc->getFilename() + ":" + llvm::Twine(Loc.getLine())).str();
    Rows.insert(Rows.end(), {id(S.Caller.Name), id(S.Callee.Name), id(Place),
                             S.Occurrence, Inline});
    for (const int64_t *Value : Features)
      Rows.push_back(*Value);
  }

  /// Notes that the policy's override with this index gave an answer, and
  /// whether the network or the heuristic would have given the other.
  void addApplied(size_t Index, bool Overrules) {
    Applied.insert(Index);
    if (Overrules)
      Overruling.insert(Index);
  }

  /// Notes the answer to the request's next question.
  void addSizes(llvm::json::Object Answer) {
    Sizes.push_back(std::move(Answer));
  }

  /// Writes a new file in Folder; a link may have many advisors.
  llvm::Error write(llvm::StringRef Folder, const llvm::Module &M, bool AtLink,
                    const Identities &Ids,
                    const std::vector<std::string> &FeatureNames) {
    llvm::json::Array Functions;
    for (const auto &Entry : Ids.bySymbol())
      Functions.push_back(llvm::json::Array{
          id(Entry.getKey()), id(Entry.second.Name), Entry.second.Body});
    llvm::json::Value Header =
        llvm::json::Object{{"module", asUTF8(M.getModuleIdentifier())},
                           {"source", asUTF8(sourcePath(M))},
                           {"at_link", AtLink},
                           {"features", FeatureNames},
                           {"strings", Strings},
                           {"functions", std::move(Functions)},
                           {"applied", llvm::json::Array(Applied)},
                           {"overruling", llvm::json::Array(Overruling)},
                           {"sizes", std::move(Sizes)}};
    static std::atomic<unsigned> Count;
    std::string Path = (Folder + "/trace." + llvm::Twine(Count++)).str();
    return llvm::writeToOutput(Path, [&](llvm::raw_ostream &OS) {
      OS << Header << '\n';
      OS.write(reinterpret_cast<const char *>(Rows.data()),
               Rows.size() * sizeof(int64_t));
      return llvm::Error::success();
    });
  }

private:
  int64_t id(llvm::StringRef String) {
    auto [Entry, IsNew] = StringIds.try_emplace(String, Strings.size());
    if (IsNew)
      Strings.push_back(asUTF8(String));
    return Entry->second;
  }

  llvm::StringMap<int64_t> StringIds;
  std::vector<std::string> Strings;
  std::vector<int64_t> Rows;
  std::set<int64_t> Applied, Overruling;
  llvm::json::Array Sizes;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_TRACE_H
