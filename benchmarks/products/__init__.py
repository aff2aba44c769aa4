"""Whole products: third-party code, built by a real build system, with a self-test to run."""
