"""Policies as plain weights: inference in NumPy, and the policy file."""
