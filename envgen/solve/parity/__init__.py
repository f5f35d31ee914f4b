"""Keeping targets on the same versions, and explaining where that cannot be."""
