"""From a study and the user's files to an aligned cohort, or to one message that says why not.

formats (delimited, header, cells, hdf5) -> raw_table -> matching, layout -> features
        -> sample_table, labels, targets, splitting -> alignment -> audit, summary
"""

from fusebench.data.limits import memory_needed
from fusebench.reading.alignment import load_cohort
from fusebench.reading.new_labels import NewLabels, load_new_labels
from fusebench.reading.new_samples import load_new_samples
from fusebench.reading.summary import DataSummary

__all__ = [
    "DataSummary",
    "NewLabels",
    "load_cohort",
    "load_new_labels",
    "load_new_samples",
    "memory_needed",
]
