//===- Trace.h - The record of one module's decisions -----------*- C++ -*-===//

#ifndef COMPILER_OPT_TRACE_H
#define COMPILER_OPT_TRACE_H

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

namespace compiler_opt {

/// Written as one line of JSON, with the names of the features and functions,
/// then a row of native int64 values for each decision: caller, callee,
/// occurrence, answer, and the features.
class Trace {
public:
  void add(llvm::StringRef Caller, llvm::StringRef Callee, int64_t Occurrence,
           bool Inline, llvm::ArrayRef<const int64_t *> Features) {
    Rows.insert(Rows.end(), {id(Caller), id(Callee), Occurrence, Inline});
    for (const int64_t *Value : Features)
      Rows.push_back(*Value);
  }

  llvm::Error write(llvm::StringRef Path,
                    const std::vector<std::string> &FeatureNames) const {
    return llvm::writeToOutput(Path, [&](llvm::raw_ostream &OS) {
      OS << llvm::json::Value(llvm::json::Object{{"features", FeatureNames},
                                                 {"functions", Functions}})
         << '\n';
      OS.write(reinterpret_cast<const char *>(Rows.data()),
               Rows.size() * sizeof(int64_t));
      return llvm::Error::success();
    });
  }

private:
  int64_t id(llvm::StringRef Name) {
    auto [Entry, IsNew] = Ids.try_emplace(Name, Functions.size());
    if (IsNew)
      Functions.push_back(llvm::json::isUTF8(Name) ? Name.str()
                                                   : llvm::json::fixUTF8(Name));
    return Entry->second;
  }

  llvm::StringMap<int64_t> Ids;
  std::vector<std::string> Functions;
  std::vector<int64_t> Rows;
};

} // namespace compiler_opt

#endif // COMPILER_OPT_TRACE_H
