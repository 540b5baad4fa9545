"""Fitting within one fold. Nothing here knows of files, studies or held-out labels."""
