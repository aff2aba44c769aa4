"""The training loop, from corpus to export."""
