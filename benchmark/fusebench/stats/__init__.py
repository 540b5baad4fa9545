"""Statistics: pure functions from arrays to numbers."""

from fusebench.stats.delong import DeLong, delong_test

__all__ = ["DeLong", "delong_test"]
