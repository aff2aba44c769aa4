"""Episodes, probes, and the credit that each decision earns."""
