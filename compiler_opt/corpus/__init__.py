"""Extracting bitcode from a project, and the stored corpus."""
