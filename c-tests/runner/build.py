"""Compiles tests, and keeps each result until a file that went into it changes."""

import functools
import hashlib
import threading
from collections import defaultdict
from pathlib import Path

from . import metered
from .config import HARNESS, Settings
from .sources import Source

WARNINGS = ("-Wall", "-Wextra", "-Werror")
FLAGS = ("-g", *WARNINGS, "-U_GNU_SOURCE", "-D_GNU_SOURCE=", "-pthread", f"-I{HARNESS}")
# Replaces functions of libc, so it joins only the tests that include its header.
INTERPOSER = HARNESS / "interpose.c"


class BuildError(Exception):
    """Holds the compiler's messages."""


class Builder:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
        is_alike = settings.for_reference == settings
        self._for_reference: Builder = self if is_alike else Builder(settings.for_reference)

    def binary(self, source: Source, *, our_headers: bool) -> Path:
        if not our_headers and self._for_reference is not self:
            return self._for_reference.binary(source, our_headers=False)
        prefix = self._settings.prefix
        flags = [f"-I{prefix}/include"] if our_headers else []
        if our_headers and source.is_libev:
            flags.insert(0, f"-I{prefix}/include/libev")
        test, headers = self._object(source.path, [*flags, *source.cflags])
        objects = [test, *self._harness(with_interposer=HARNESS / "faults.h" in headers)]
        libs = ["-lev"] if source.is_libev else ["-levent", "-levent_pthreads"]
        if our_headers:
            libs = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", *libs]
        command = [*self._compiler(source.path), *map(str, objects)]
        command += [
            "-Wl,--no-as-needed",
            *libs,
            *self._settings.ldflags,
            *source.libs,
            "-Wl,--as-needed",
            "-lm",
            "-rdynamic",
        ]
        output = test.with_suffix("")
        with self._locks[output]:
            if _is_stale(output, objects):
                _run([*command, "-o", str(output)])
        return output

    def _harness(self, *, with_interposer: bool) -> list[Path]:
        files = [f for f in sorted(HARNESS.glob("*.c")) if with_interposer or f != INTERPOSER]
        return [self._object(file, ["-O1"])[0] for file in files]

    def _compiler(self, path: Path) -> list[str]:
        settings = self._settings
        return [*(settings.cxx if path.suffix == ".cc" else settings.cc), *FLAGS, *settings.cflags]

    def _object(self, path: Path, flags: list[str]) -> tuple[Path, list[Path]]:
        """Compiles one file. Returns the object, and the files that it was made from."""
        command = [*self._compiler(path), *flags, "-MMD", "-c", str(path)]
        digest = hashlib.sha256("\0".join(command).encode()).hexdigest()[:8]
        output = self._settings.cache / path.parent.name / f"{path.stem}-{digest}.o"
        with self._locks[output]:
            if _is_stale(output, [path, *_inputs(output)]):
                output.parent.mkdir(parents=True, exist_ok=True)
                _run([*command, "-o", str(output)])
            return output, _inputs(output)


def _inputs(output: Path) -> list[Path]:
    rule = output.with_suffix(".d")
    words = rule.read_text().partition(":")[2].split() if rule.exists() else []
    return [_resolved(word) for word in words if word != "\\"]


@functools.cache
def _resolved(path: str) -> Path:
    return Path(path).resolve()


def _is_stale(output: Path, inputs: list[Path]) -> bool:
    try:
        return max(path.stat().st_mtime_ns for path in inputs) > output.stat().st_mtime_ns
    except FileNotFoundError:
        return True


def _run(command: list[str]) -> None:
    done = metered.run(command)
    if done.returncode != 0:
        raise BuildError(done.stderr)
