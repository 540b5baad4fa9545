"""The built-in base learners: one file for each, found by `fusebench.registry`."""
