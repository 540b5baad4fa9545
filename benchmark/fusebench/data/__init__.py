"""Aligned samples and cohorts, and how users' text is written to disk."""
