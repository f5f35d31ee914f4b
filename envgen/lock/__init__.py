"""The record of a lock, and a writer for each format that is rendered from it."""
