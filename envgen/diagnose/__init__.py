"""From an environment, a lock or an error's text to evidence, and from evidence to findings."""
