"""Learned inlining policies that make binaries smaller than `clang -Oz`."""
