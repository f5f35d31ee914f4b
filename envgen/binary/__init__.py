"""ELF facts, and a model of glibc's dynamic loader that reads files and runs none of them."""
