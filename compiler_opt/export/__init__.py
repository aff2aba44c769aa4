"""Export to LLVM's own model formats, and into a copy of clang."""
