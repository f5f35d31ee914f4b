"""Solving for pip. A resolver sees PyPI, and before it a few local pages that envgen decides."""
