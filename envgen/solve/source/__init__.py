"""What a package without a wheel says of itself, read without running its build."""
