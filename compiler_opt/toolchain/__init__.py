"""Finding clang, running it under a deadline, linking, and measuring sizes."""
