"""From a study and the user's files to an aligned cohort, or to one message that says why not.

bytes to cells   formats, delimited, hdf5 -> dialects/, header -> tables (rows, long) -> raw_table
a modality       layout (matching) -> selection (screening, copies) -> features, totals (counts)
                 -> modalities
the design       sample_table -> targets (classes, survival), splitting, ties,
                 independence (likeness)
the whole        alignment -> audit, summary; for a saved model, new_samples and new_labels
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
