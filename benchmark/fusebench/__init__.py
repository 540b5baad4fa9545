"""fusebench."""
