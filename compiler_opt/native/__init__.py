"""All C++: a folder for each plugin, the code that they share, and their one builder."""
