"""What is in an object or a linked image: sections, symbols and stack frames."""
