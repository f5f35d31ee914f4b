"""From targets to pinned packages: the engines behind one protocol, and parity above them."""
