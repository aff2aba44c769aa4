"""Finding clang and its tools, and running them under a deadline."""
