"""The two ways to put a policy into stock clang: a pass plugin and a channel."""
