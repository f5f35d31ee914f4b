"""From pasted error text to findings, by the rules in `matrices/errors/`."""
