"""Static analyses: what is in a module, and how large inlining would make it."""
