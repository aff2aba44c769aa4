//===- Rehearsal.h - Functions as other answers would make them -*- C++ -*-===//
//
// The engine alone can only add inlinings to a function. To take one back, or
// to see what it does to every function that its caller goes into, the inlining
// must be done again from the start. So a rehearsal keeps the module as it was
// before the inliner, and the answers that were then given. It builds anew only
// the functions that a question changes, and every other call keeps its answer.
//
//===----------------------------------------------------------------------===//

#ifndef COMPILER_OPT_MEASURE_REHEARSAL_H
#define COMPILER_OPT_MEASURE_REHEARSAL_H

#include "Engine.h"
#include "advisor/SecondPass.h"
#include "llvm/ADT/SetVector.h"

namespace compiler_opt::measure {

class Rehearsal final : public Witness {
public:
  /// Copies M, which the inliner must not have begun on.
  Rehearsal(const llvm::Module &M, const llvm::TargetMachine &Machine,
            Identities &Ids, bool IsFullLink);

  void note(const llvm::CallBase &CB, Answer Given) override;
  std::vector<llvm::json::Object>
  answer(llvm::ArrayRef<Question> Asked,
         const llvm::StringSet<> &InBinary) override;

private:
  /// What the inliner was told about the calls of one function.
  struct Record {
    /// Callees have their turn before their callers, except on a cycle.
    size_t Turn;
    std::map<const llvm::Function *, llvm::SmallVector<Answer, 1>> Given = {};
  };
  /// A call that was met while a function was built.
  struct Met {
    llvm::Function *Callee;
    /// The function whose body brought the call along.
    const llvm::Function *Origin;
    size_t Occurrence;
    bool WasInlined;
  };
  struct Built {
    llvm::Function *Body;
    std::vector<Met> Calls;
  };
  /// The functions under one set of overrides.
  struct Variant {
    const Overrides *Changes = nullptr;
    std::unordered_map<const llvm::Function *, Built> Functions;
  };
  /// A function's body as it is, which is null if the binary lacks it, and as a
  /// variant has it.
  struct Change {
    llvm::Function *Subject, *Old, *New;
  };
  /// A question whose bodies are built, and wait to be measured.
  struct Draft {
    Variant Changed;
    std::vector<Change> Changes;
  };

  using Callees = llvm::SetVector<llvm::Function *>;

  Draft draft(const Question &Asked, const llvm::StringSet<> &InBinary);
  llvm::json::Object finish(Draft &Done);
  static Callees calleesOf(llvm::Function &Body);
  llvm::json::Array namesOf(const Callees &Functions);
  llvm::Function *copyOf(const llvm::Function &Real) const;
  llvm::Function &bodyOf(llvm::Function &F, Variant &V);
  std::optional<Size> sizeOf(llvm::Function &Body);
  bool differs(llvm::Function &F, Variant &V);
  Built build(llvm::Function &F, Variant &V);
  bool inlineCalls(llvm::Function &F, Built &Made, Variant &V, bool IsFirst);
  bool inlines(const llvm::Function &F, const Met &Call, const Variant &V);
  llvm::ArrayRef<Answer> given(const llvm::Function &Caller,
                               const llvm::Function &Callee) const;

  std::unique_ptr<llvm::Module> Copy;
  Identities &Ids;
  /// Full LTO simplifies nothing until all is inlined.
  const bool IsFullLink;
  Engine TheEngine;
  llvm::StringMap<llvm::Function *> ByName;
  llvm::DenseMap<const llvm::Function *, Record> Records;
  /// The last answer about each callee.
  llvm::DenseMap<const llvm::Function *, Answer> Latest;
  Variant AsGiven;
};

} // namespace compiler_opt::measure

#endif // COMPILER_OPT_MEASURE_REHEARSAL_H
