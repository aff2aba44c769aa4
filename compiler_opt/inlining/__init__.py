"""LLVM's inlining features, and the signature of a model that reads them."""
