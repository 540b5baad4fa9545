"""A column of labels as a target: its classes, and which of them is the positive one."""

import re
from collections import Counter

import numpy as np

from fusebench.arrays import Texts
from fusebench.data.cohort import Target
from fusebench.data.limits import check_limit
from fusebench.errors import InputError, some, suggest
from fusebench.reading.cells import is_number
from fusebench.reading.labels import find_label
from fusebench.study.schema import Study

_POSITIVE = re.compile(
    r"1(:.*)?|true|yes|y|case|pos(itive)?|.*\+|disease[d]?|patient|tumou?r|cancer|affected"
    r"|responder|dead|deceased"
)
_NEGATIVE = re.compile(
    r"0(:.*)?|false|no|n|(healthy )?controls?|ctrl|hc|nc|cn|neg(ative)?|.*-|healthy|normal|benign"
    r"|unaffected|non[\W_].*|wt|wild.?type|alive|living"
)


def kept_labels(study: Study, name: str, labels: Texts, place: str) -> Texts:
    """The labels, empty for the classes that the study's `classes` leaves out."""
    wanted = study.classes.get(name) if isinstance(study.classes, dict) else study.classes
    found = sorted({*labels} - {""})
    if not found:
        raise InputError(f"{place}: the target {name!r} is blank. Choose a column of labels.")
    if wanted is None:
        return labels
    kept = {_class(label, found, f"{place}: `classes`", name) for label in wanted}
    return np.array([label if label in kept else "" for label in labels], object)


def make_target(study: Study, name: str, labels: Texts, place: str) -> Target:
    counts = Counter(label for label in labels if label)
    classes = tuple(sorted(counts))
    where = f"{place}: the target {name!r}"
    if len(classes) < 2:
        raise InputError(
            f"{where} has {f'a single class, {classes[0]!r},' if classes else 'no labels'} among "
            "the samples with data. Classification needs two or more."
        )
    numbers = all(is_number(label.replace(",", ".")) for label in classes)
    if numbers and len(classes) > 10 and min(counts.values()) < 3:
        raise InputError(
            f"{where} looks continuous: it has {len(classes):,} values, such as "
            f"{some(classes[:3])}. fusebench classifies, so cut it into classes first."
        )
    check_limit(where, len(classes), "classes", "Merge some, or choose some with `classes`.")
    index = {label: at for at, label in enumerate(classes)}
    y = np.array([index.get(label, -1) for label in labels])
    given = study.positive.get(name) if isinstance(study.positive, dict) else study.positive
    if len(classes) > 2:
        # Among several targets, a bare `positive` is meant for the binary ones.
        if given and (isinstance(study.positive, dict) or len(study.target) == 1):
            raise InputError(
                f"{where} has {len(classes)} classes, and `positive` is for two. "
                "Remove it, or choose two with `classes`."
            )
        return Target(name, classes, y)
    if given:
        return Target(name, classes, y, index[_class(given, classes, f"{place}: `positive`", name)])

    def likelihood(label: str) -> tuple[int, int, str]:
        word = label.casefold()
        sense = bool(_POSITIVE.fullmatch(word)) - bool(_NEGATIVE.fullmatch(word))
        return sense, -counts[label], label

    # Where the classes are 1 and 2, as in PLINK, 1 is the control.
    positive = "2" if classes == ("1", "2") else max(classes, key=likelihood)
    return Target(name, classes, y, index[positive])


def _class(label: str, classes: list[str] | tuple[str, ...], key: str, target: str) -> str:
    if (found := find_label(label, classes)) is None:
        raise InputError(
            f"{key} names {label!r}, which is not a class of {target!r}. {suggest(label, classes)}"
        )
    return found
