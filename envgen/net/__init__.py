"""Indexes, mirrors and downloads."""
