"""Finds the test files, and reads what each asks for."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from .config import HARNESS, TESTS

DIRECTIVE = re.compile(r"^(?://|/\*| \*) *test-(\w+): *(.*?) *(?:\*/)?$", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    libs: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    skipped_modes: tuple[str, ...] = ()

    @staticmethod
    def read(path: Path) -> "Source":
        asked = {key: tuple(text.split()) for key, text in DIRECTIVE.findall(path.read_text())}
        return Source(
            path,
            libs=asked.get("libs", ()),
            cflags=asked.get("cflags", ()),
            backends=asked.get("backends", ()),
            skipped_modes=asked.get("skip", ()),
        )

    @property
    def name(self) -> str:
        return str(self.path.relative_to(TESTS).with_suffix(""))

    @property
    def is_libev(self) -> bool:
        return self.name.startswith("ev/")

    @property
    def is_trace(self) -> bool:
        return self.name.endswith("_trace")


def select(filters: list[str]) -> list[tuple[Source, list[str]]]:
    """The files that `filters` name, each with the parts of case names wanted from it."""
    chosen = []
    for path in sorted([*TESTS.glob("*/*.c"), *TESTS.glob("*/*.cc")]):
        if path.parent in (HARNESS, TESTS / "programs"):
            continue
        source = Source.read(path)
        cases = [case for text in filters or ["*"] if (case := _match(source, text)) is not None]
        if cases:
            chosen.append((source, [] if "" in cases else cases))
    return chosen


def _match(source: Source, text: str) -> str | None:
    place, _, case = text.partition(":")
    place = re.sub(r"^c-tests/|\.cc?$|/$", "", place) or "*"
    return case if fnmatch(source.name, place) or fnmatch(source.name, f"{place}/*") else None
