"""Finds the test files, and reads what each asks for."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from .config import COMMAND, HARNESS, OTHER_LIBCS, PROGRAMS, TESTS, TOOLS

DIRECTIVE = re.compile(r"^(?://|/\*| \*|#) *test-(\w+): *(.*?) *(?:\*/)?$", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    libs: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    skips: tuple[str, ...] = ()
    has_peers: bool = False
    has_sweeps: bool = False
    is_slow: bool = False

    @staticmethod
    def read(path: Path) -> "Source":
        text = path.read_text()
        asked = {key: tuple(words.split()) for key, words in DIRECTIVE.findall(text)}
        if path.parent == COMMAND:
            asked["skip"] = ("preload", "reference", "valgrind", *TOOLS)
        if "only" in asked:
            usual = ("valgrind", *TOOLS) if path.suffix == ".py" else ()
            asked["skip"] = ("preload", "reference", *asked.get("skip", usual))
        if path.suffix == ".py":
            asked = {"backends": ("epoll",), "skip": ("valgrind", *TOOLS)} | asked
        # Debian has no C++ library for either of these, and no OpenSSL for musl.
        if path.suffix == ".cc":
            asked["skip"] = (*asked.get("skip", ()), *OTHER_LIBCS)
        if "-lssl" in asked.get("libs", ()) or path.parent.name == "tls":
            asked["skip"] = (*asked.get("skip", ()), "musl")
        return Source(
            path,
            libs=asked.get("libs", ()),
            cflags=asked.get("cflags", ()),
            backends=asked.get("backends", ()),
            skips=asked.get("skip", ()),
            has_sweeps="sweep_" in text,
            is_slow="slow" in asked,
            has_peers="\nPEER(" in text,
        )

    @property
    def name(self) -> str:
        return str(self.path.relative_to(TESTS).with_suffix(""))

    @property
    def is_libev(self) -> bool:
        return self.name.startswith("ev/")

    @property
    def is_program(self) -> bool:
        return self.path.suffix == ".py"

    @property
    def is_trace(self) -> bool:
        return self.name.endswith("_trace")


def select(filters: list[str]) -> list[tuple[Source, list[str]]]:
    """The files that `filters` name, each with the parts of case names wanted from it."""
    chosen = []
    compiled = [*TESTS.glob("*/*.c"), *TESTS.glob("*/*.cc")]
    paths = [path for path in compiled if path.parent not in (HARNESS, PROGRAMS)]
    for path in sorted([*paths, *PROGRAMS.glob("[!_]*.py"), *COMMAND.glob("[!_]*.py")]):
        source = Source.read(path)
        cases = [case for text in filters or ["*"] if (case := _match(source, text)) is not None]
        if cases:
            chosen.append((source, [] if "" in cases else cases))
    return chosen


def _match(source: Source, text: str) -> str | None:
    place, _, case = text.partition(":")
    place = re.sub(r"^c-tests/|\.(cc?|py)$|/$", "", place) or "*"
    return case if fnmatch(source.name, place) or fnmatch(source.name, f"{place}/*") else None
