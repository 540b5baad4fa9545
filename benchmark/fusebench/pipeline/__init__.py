"""Whole jobs, from files to logged results."""
