"""Folders of results that users also keep files in.

Each has a manifest: the files that fusebench wrote there, with their digests. Only those are ever
deleted, and only while they are unchanged. One that was edited since is moved to `kept/`.
"""

from __future__ import annotations

import json
import logging
import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from hashlib import file_digest
from itertools import chain, count
from os.path import lexists
from pathlib import Path

from fusebench.data.files import flush, refuse_inputs, replacing
from fusebench.errors import InputError, some

MANIFEST = ".fusebench-files.json"
KEPT = "kept"

Digests = dict[str, str]
"""For each file's path within a folder, the digest of what was written."""


@dataclass(frozen=True)
class Manifest:
    job: str = ""
    """The kind of work that wrote the files. No other kind replaces them."""
    files: Digests = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        """Empty where there is none, or it is damaged."""
        try:
            return cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (FileNotFoundError, TypeError, ValueError):
            return cls()

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1))


def adopt(folder: Path, files: Iterable[Path], job: str) -> None:
    """List files that an earlier version wrote. They may have been edited, so they will be kept."""
    unknown = {file.relative_to(folder).as_posix(): "" for file in files}
    with replacing([folder / MANIFEST]) as (draft,):
        Manifest(job, unknown).write(draft)


def check_free(
    folder: Path, names: Collection[str], inputs: Collection[Path] = (), job: str = ""
) -> None:
    """Raise `InputError` unless each of these files is absent, or this job's own and no input."""
    remedy = "Choose another folder for the results."
    if lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. {remedy}")
    refuse_inputs([folder / name for name in names], inputs)
    written = Manifest.read(folder)
    if names and written.files and written.job != job:
        raise InputError(f"{folder} holds results of another kind: {some(written.files)}. {remedy}")
    if foreign := [name for name in names if lexists(folder / name) and name not in written.files]:
        raise InputError(
            f"{folder} holds {some(foreign)}, which fusebench did not write and will not replace. "
            f"{remedy}"
        )


def replace_files(
    folder: Path, files: Mapping[str, bytes], inputs: Collection[Path] = (), job: str = ""
) -> None:
    """Make `files` all that this job has directly in `folder`, or else change nothing.

    With no `files`, it removes what the job wrote there before.
    """
    check_free(folder, files, inputs, job)
    before = Manifest.read(folder)
    if not files and (not before.files or before.job != job):
        return
    own = [file for file in folder.glob("*") if file.name in before.files]
    refuse_inputs(own, inputs)
    with replacing([folder / name for name in (MANIFEST, *files)], inputs) as (manifest, *drafts):
        for draft, content in zip(drafts, files.values(), strict=True):
            draft.write_bytes(content)
        Manifest(job, dict(zip(files, map(_digest, drafts), strict=True))).write(manifest)
        edited = [file for file in own if not _is_unchanged(file, before.files[file.name])]
        _keep({Path(file.name): file for file in edited}, folder)
        for file in own:
            if file.name not in files:
                file.unlink(missing_ok=True)
    if not files:
        (folder / MANIFEST).unlink(missing_ok=True)


class FolderSwap:
    """Replaces a folder's results in one step. Whatever else the folder holds stays in it.

    Call `stage`, which may fail and changes nothing, then `swap`, and `tidy` in any case.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._new = self.folder.with_name(f".{self.folder.name}.fusebench-new")
        self._old = self.folder.with_name(f".{self.folder.name}.fusebench-old")

    def stage(self, source: Path, job: str) -> None:
        """Copy the new results to the folder's side, and so onto its disk."""
        self.tidy()
        self._new.mkdir(parents=True)
        if self.folder.exists():
            shutil.copymode(self.folder, self._new)  # the user may have closed it to others
        digests = {}
        for file in sorted(path for path in source.rglob("*") if path.is_file()):
            name = file.relative_to(source)
            (self._new / name).parent.mkdir(parents=True, exist_ok=True)
            flush(shutil.copyfile(file, self._new / name))
            digests[name.as_posix()] = _digest(file)
        Manifest(job, digests).write(self._new / MANIFEST)
        flush(self._new / MANIFEST)

    def swap(self) -> None:
        if self.folder.exists():
            self.folder.rename(self._old)
        self._new.rename(self.folder)

    def tidy(self) -> None:
        """Finish a swap, or undo one that was cut short, in this run or in one that was killed."""
        if self._old.exists() and not self.folder.exists():
            self._old.rename(self.folder)
        shutil.rmtree(self._new, ignore_errors=True)
        if not self._old.exists():
            return
        written = Manifest.read(self._old).files
        displaced = {}
        for name in self._move_back(Path(), written):
            file = self._old / name
            if _is_unchanged(file, written.get(name.as_posix())):
                file.unlink()
            else:
                displaced[name] = file
        _keep(displaced, self.folder)
        shutil.rmtree(self._old)

    def _move_back(self, within: Path, written: Digests) -> list[Path]:
        """Return the user's files to their places. Gives the rest: listed, or with no place."""
        rest = []
        for entry in list((self._old / within).iterdir()):
            name = within / entry.name
            place = self.folder / name
            if name == Path(MANIFEST):
                continue
            holds_results = any(Path(listed).is_relative_to(name) for listed in written)
            if not holds_results and not lexists(place):
                place.parent.mkdir(parents=True, exist_ok=True)
                entry.rename(place)
            elif entry.is_dir() and not entry.is_symlink() and not place.is_file():
                rest += self._move_back(name, written)
            else:
                rest.append(name)
        return rest


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return file_digest(opened, "sha256").hexdigest()


def _is_unchanged(file: Path, digest: str | None) -> bool:
    return bool(digest) and file.is_file() and not file.is_symlink() and _digest(file) == digest


def _keep(files: Mapping[Path, Path], folder: Path) -> None:
    """Move files, by their paths within `folder`, to a new folder `kept`, `kept-2`, ... in it."""
    if not files:
        return
    names = chain([KEPT], (f"{KEPT}-{number}" for number in count(2)))
    kept = next(folder / name for name in names if not lexists(folder / name))
    for name, file in files.items():
        (kept / name).parent.mkdir(parents=True, exist_ok=True)
        file.rename(kept / name)
    logging.getLogger("fusebench").warning(
        "%s may hold changes of yours, so it was moved to %s.", some(files, 3), kept
    )
