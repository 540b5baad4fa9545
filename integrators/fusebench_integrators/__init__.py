"""The built-in integrators: one file for each, found by `fusebench.registry`."""
