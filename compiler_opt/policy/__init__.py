"""Policies as plain weights, the policy file, and loading any kind of policy."""
