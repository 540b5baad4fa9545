"""From a study and the user's files to an aligned cohort, or to one message that says why not.

study_file -> formats (delimited, header, cells, hdf5) -> grid -> clues, layout -> features
           -> sample_table, labels, targets, design -> alignment -> audit, summary
"""

from fusebench.inputs.alignment import load_cohort
from fusebench.inputs.limits import memory_needed
from fusebench.inputs.new_samples import load_new_samples
from fusebench.inputs.starter import write_starter
from fusebench.inputs.study_file import load_study, make_study, study_yaml
from fusebench.inputs.summary import DataSummary

__all__ = [
    "DataSummary",
    "load_cohort",
    "load_new_samples",
    "load_study",
    "make_study",
    "memory_needed",
    "study_yaml",
    "write_starter",
]
