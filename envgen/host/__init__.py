"""What a machine is, and the ways to learn it."""
