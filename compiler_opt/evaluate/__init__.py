"""Comparison of a policy with clang's heuristic, by linked size."""
