"""What the name of a column or a feature says about it.

The patterns are for whole names in the form that `spaced` gives them.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fusebench.arrays import Bools

_UNNAMED = re.compile(r"Unnamed: \d+|\.\.\.\d+")
_NUMBERED = r"(id|ids|identifier|no|nr|num|number|code|barcode|name|key|uid|uuid)"
_WHO = (
    r"(patient|subject|subj|participant|donor|individual|person|volunteer|proband|infant"
    r"|mother|family|pedigree|household|twin|twin pair|litter|animal|mouse|rat|cell ?line)"
)
SUBJECT = (
    rf"((bcr|host|study|unique|anon|submitter|source|original) )?{_WHO}( ?{_NUMBERED})?( ch1)?"
    rf"|(\w+ )?({_WHO}|pat|pt|fam|case|record|sample|specimen) ?(submitter )?(id|barcode)"
    rf"|id {_WHO}|medical record( {_NUMBERED})?|mrn|pid|ptid|fid|rid|eid|usubjid"
)
"""Names for the person, family or animal that a sample came from."""
_PLACES = (
    r"site|tss|cent(er|re)|hospital|clinic|institution|lab|laboratory|country|region|city|cohort"
    r"|study|trial|dataset|source|batch|plate|run|lane|flow ?cell|chip|slide|array|sentrix|pool"
    r"|gel|box|plex|tmt|scanner|platform|operator|kit|lot"
)
_TRAITS = (
    r"date|year|month|week|day|sex|gender|age|race|ethnicity|tissue|organ|histology|stage|grade"
    r"|(sub|cell)?type|lineage|cluster|strain|species|diagnosis|disease|treatment|drug|fold"
)
PLACE = rf"(.* )?({_PLACES})( ?id|\d+)?( .*)?"
"""Names for where, and with what, many unrelated samples were taken or measured."""
SETTING = rf"(.* )?({_PLACES}|{_TRAITS})( ?id|\d+)?( .*)?"
"""Names for what many unrelated samples share: a place, a time or a trait."""
CLINICAL = (
    r"(.* )?(age|sex|gender|male|female|bmi|weight|height|waist|sbp|dbp|bp|systolic|diastolic"
    r"|pressure|pulse|heart|hr|rate|temperature|smoker|smoking|pack|cigarettes|alcohol|education"
    r"|income|stage|grade|score|ecog|mmse|moca|item|nodes|size|dose|cycles|visits|admissions"
    r"|days|weeks|months|years|minutes|duration|steps|glucose|cholesterol|ldl|hdl|triglycerides"
    r"|creatinine|sodium|platelets?|wbc|rbc|ha?emoglobin|neutrophils|lymphocytes|ldh|alt|ast)"
    r"\d*( .*)?"
)
"""Names from a case report form, as opposed to those of an assay's features."""


def spaced(names: Sequence[str]) -> pa.Array:
    """In lower case, with single spaces between words, and without a last part in brackets.

    `patientID`, `Patient.ID` and `PATIENT_ID (2)` all give `patient id`.
    """
    text = pa.array(names, pa.large_string())
    text = pc.replace_substring_regex(text, r" \([^()]*\)$", "")
    text = pc.replace_substring_regex(text, r"([a-z])([A-Z])", r"\1 \2")
    text = pc.replace_substring_regex(pc.utf8_lower(text), r"[^\pL\pN]+", " ")
    return pc.utf8_trim_whitespace(text)


def matches(names: pa.Array, pattern: str) -> Bools:
    """Which of the names the pattern matches in full."""
    return np.asarray(pc.match_substring_regex(names, f"^(?:{pattern})$"), bool)


def is_unnamed(heading: str) -> bool:
    """Blank, or what pandas and readr put for a blank."""
    return not heading or bool(_UNNAMED.fullmatch(heading))
