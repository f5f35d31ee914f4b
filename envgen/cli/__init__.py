"""The command line: a module for each command, and the only code that prints or exits."""
