"""What a build says: its compile commands, its links and the artifacts that they make."""
