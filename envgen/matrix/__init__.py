"""The matrix of torch builds: load it, then select from it. Pure once loaded."""
