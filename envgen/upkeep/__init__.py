"""Keeping the matrix true: holding it against the indexes, and adding what they have gained."""
