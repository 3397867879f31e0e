"""Where each library is, and the environment that makes a process use it."""

import functools
import os
import subprocess
from pathlib import Path

from .config import Settings

LIBEVENT = "libevent-2.1.so.7"
LIBEV = "libev.so.4"


def ours(settings: Settings, soname: str) -> Path:
    return (settings.prefix / "lib" / soname).resolve()


@functools.cache
def reference(settings: Settings, soname: str) -> Path:
    command = [*settings.for_reference.cc, f"-print-file-name={soname}"]
    found = subprocess.check_output(command, text=True)
    return Path(found.strip()).resolve()


def clean_environment() -> dict[str, str]:
    """Our environment, less whatever would choose a library, a backend or a proxy."""
    steering = ("EVENT_", "EVENTIDE_", "LIBEV_", "LD_PRELOAD", "LD_LIBRARY_PATH")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(steering) and not name.lower().endswith("_proxy")
    }
