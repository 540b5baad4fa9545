"""A column of labels as classes, and which of them is the positive one."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from fusebench.arrays import Ints, Texts
from fusebench.errors import InputError, suggest
from fusebench.reading.labels import find_label

_POSITIVE = re.compile(
    r"1(:.*)?|true|yes|y|case|pos(itive)?|.*\+|disease[d]?|patient|tumou?r|cancer|affected"
    r"|responder|dead|deceased"
)
_NEGATIVE = re.compile(
    r"0(:.*)?|false|no|n|(healthy )?controls?|ctrl|hc|nc|cn|neg(ative)?|.*-|healthy|normal|benign"
    r"|unaffected|non[\W_].*|wt|wild.?type|alive|living"
)


def coded(labels: Texts, classes: Sequence[str]) -> Ints:
    """Each label's position among `classes`, or -1."""
    index = {label: at for at, label in enumerate(classes)}
    return np.array([index.get(label, -1) for label in labels], int)


def likely_positive(labels: Texts, classes: Sequence[str]) -> str:
    """Of two classes: the one that reads like a case, or not like a control, or else the rarer."""
    if tuple(classes) == ("1", "2"):  # As in PLINK, 1 is the control.
        return "2"
    counts = Counter(labels)

    def likelihood(label: str) -> tuple[int, int, str]:
        word = label.casefold()
        sense = bool(_POSITIVE.fullmatch(word)) - bool(_NEGATIVE.fullmatch(word))
        return sense, -counts[label], label

    return max(classes, key=likelihood)


def named_value(label: str, values: Sequence[str], key: str, column: str) -> str:
    """The value that the study's `key` means by `label`."""
    if (found := find_label(label, values)) is None:
        raise InputError(
            f"{key} names {label!r}, which is not a value of {column!r}. {suggest(label, values)}"
        )
    return found
