"""The recipe of the shipped policies: label builds, fit networks, and choose where they act."""
