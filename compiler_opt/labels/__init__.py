"""Measured decisions as a table, and the store that keeps them from one run to the next."""
