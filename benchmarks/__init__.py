"""The benchmark behind every figure in the docs. Run it with `scripts/benchmark`."""
