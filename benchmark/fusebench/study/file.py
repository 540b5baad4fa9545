"""A study from a YAML file or from keywords, and back to YAML."""

import re
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import yaml
from pydantic import ValidationError

from fusebench.data.limits import LIMITS, check_limit
from fusebench.errors import InputError
from fusebench.study.schema import NO_GROUPS, Study
from fusebench.study.sections import DERIVED_KEYS, Section, TargetSource

S = TypeVar("S", bound=Section)
_SHORTEN = "A study file holds settings; the data goes in files that it names."


def load_study(path: Path) -> Study:
    path = Path(path)
    try:
        with path.open("rb") as file:
            content = file.read(LIMITS["bytes"] + 1)
        check_limit(str(path), len(content), "bytes", _SHORTEN)
        settings = _parse(content, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a study file.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line} is not valid YAML: {error.problem}. "
            "Indent with spaces, and put patterns and Windows paths in 'single quotes'."
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text. Save the study as UTF-8 YAML.") from None
    if not isinstance(settings, dict):
        raise InputError(
            f"{path} {'is empty' if settings is None else 'is not a study file'}. A study has "
            "the keys `samples`, `target` and `modalities`; `fusebench init DIR` writes an example."
        )
    return _study({"name": path.stem} | settings, path.absolute(), str(path))


def make_study(**settings: Any) -> Study:
    """The keys of a study file as keywords. Tables may be DataFrames."""
    return _study(settings, None, "The study")


def study_yaml(study: Study) -> str:
    """Every setting in force, with a placeholder for each DataFrame."""

    def plain(value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            return f"<DataFrame, {value.shape[0]} x {value.shape[1]}>"
        if isinstance(value, dict):
            return {plain(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value if type(value) in (str, int, float, bool, type(None)) else str(value)

    settings = study.model_dump(exclude={*DERIVED_KEYS}, exclude_none=True)
    settings["target"] = [_written(target) for target in study.target]
    if study.independent:
        settings["groups"] = NO_GROUPS
    elif study.groups and study.groups.casefold() == NO_GROUPS:
        settings["groups"] = {"column": study.groups}
    if study.protocol.fold_column or study.protocol.test_column:
        del settings["protocol"]["folds"]
    return yaml.safe_dump(plain(settings), sort_keys=False, allow_unicode=True)


def _written(target: TargetSource) -> str | dict[str, Any]:
    if target.kind is None and target.name == target.column:
        return target.name
    return target.model_dump(exclude_defaults=True)


def _parse(content: bytes, place: str) -> Any:
    """Scalars stay text, so that `no`, `001` and `1e5` are names where the study wants a name."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):  # Composing recurses, so look first.
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        check_limit(place, depth, "levels of nesting", _SHORTEN)
    built = count(1)

    def build(node: yaml.Node, keys: tuple[str, ...]) -> Any:
        check_limit(place, next(built), "values", "Use fewer aliases.")
        check_limit(place, len(keys), "levels of nesting", "An alias must not hold itself.")
        here = f"{place}, line {node.start_mark.line + 1}"
        if not re.fullmatch("tag:yaml.org,2002:(str|seq|map)", node.tag):
            raise InputError(f"{here}: YAML tags are not read. Remove it, or quote the value.")
        if isinstance(node, yaml.ScalarNode):
            typed = "params" in keys[2:] or "space" in keys[2:]
            return node.value if node.style else _scalar(node.value, typed)
        if isinstance(node, yaml.SequenceNode):
            return [build(item, (*keys, "")) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{here}: a key must be a name. Put it in quotes.")
            if (name := key.value.strip()) in mapping:
                line = key.start_mark.line + 1
                raise InputError(f"{place}, line {line}: {name!r} is given twice. Keep one.")
            mapping[name] = build(value, (*keys, name))
        return mapping.pop("<<") | mapping if isinstance(mapping.get("<<"), dict) else mapping

    root = yaml.compose(content, yaml.BaseLoader)
    return root and build(root, ())


def _scalar(text: str, typed: bool) -> Any:
    """A method's settings have no schema to give them types, so they get those of YAML 1.2."""
    if text.lower() in ("", "~", "null"):
        return None
    if typed and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if typed and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text):
        return int(text) if re.fullmatch(r"[+-]?\d{1,30}", text) else float(text)
    return text


def _study(settings: dict[str, Any], file: Path | None, place: str) -> Study:
    for key in DERIVED_KEYS:
        if key in settings:
            remedy = "Write `groups: none`." if key == "independent" else "Write it into the paths."
            raise InputError(f"{place}: {key!r} is not a known key. {remedy}")
    folder = file.parent if file else Path.cwd()
    return validated(Study, settings | {"folder": folder, "file": file}, place)


def validated(section: type[S], settings: Any, place: str) -> S:
    """The section that these settings give, or their first fault in plain words."""
    try:
        return section.model_validate(settings)
    except ValidationError as error:
        # Each branch of a union reports a fault. The one that got furthest is the one meant.
        first = error.errors()[0]["loc"][:1]
        fault = max(
            (fault for fault in error.errors() if fault["loc"][:1] == first),
            key=lambda fault: (len(fault["loc"]), fault["type"] != "literal_error"),
        )
        raise InputError(f"{place}: {_describe(fault, settings)}") from None


def _describe(fault: Any, settings: Any) -> str:
    keys = []
    for step in fault["loc"]:  # It also holds the names of union branches, which users never wrote.
        if isinstance(settings, dict) and step in settings:
            keys.append(str(step))
            settings = settings[step]
        elif isinstance(settings, list) and isinstance(step, int) and step < len(settings):
            settings = settings[step]
    where = f"in `{'.'.join(keys)}`, " if keys else ""
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], str):
        return f"{where}the key `{fault['loc'][-1]}` is missing. Add it."
    if fault["input"] is None:
        return f"{where}the value is empty. Give one, or remove the key."
    if fault["type"] == "value_error":
        return f"{where}{fault['ctx']['error']}"
    wanted = re.sub(r" or instance of \w+| after validation", "", fault["msg"])
    wanted = re.sub(r"^\w+ should", "the value should", wanted)
    wanted = wanted.replace("a valid dictionary", "keys with values")
    found = f" (found {fault['input']!r:.60})" if isinstance(fault["input"], str | int) else ""
    return f"{where}{wanted}{found}."
