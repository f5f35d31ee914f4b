"""Solving conda targets."""
