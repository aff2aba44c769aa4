"""Compile databases, bitcode extraction and the stored corpus."""
