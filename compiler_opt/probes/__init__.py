"""Flipping decisions, and working out whose bytes a change is."""
