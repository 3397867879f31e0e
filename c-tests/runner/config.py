"""What a run is made of: modes, backends, and the settings from the command line."""

import enum
from dataclasses import dataclass, replace
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
HARNESS = TESTS / "harness"
PROGRAMS = TESTS / "programs"
COMMAND = TESTS / "command"
# Debian's libraries do not load with these, so the reference keeps this machine's C library.
OTHER_LIBCS = ("musl", "old-glibc")
# The sanitizers, the emulator and the platforms that mk/ runs the tests under.
TOOLS = ("asan", "tsan", "qemu", "i686", *OTHER_LIBCS)


class Mode(enum.Enum):
    """Whose headers a test is built with, and whose library serves it."""

    LINKED = "linked"
    PRELOAD = "preload"
    REFERENCE = "reference"
    VALGRIND = "valgrind"

    @property
    def uses_our_headers(self) -> bool:
        return self in (Mode.LINKED, Mode.VALGRIND)


class Backend(enum.Enum):
    """The poller that a loop gets unless its test asks for another."""

    EPOLL = "epoll"
    POLL = "poll"
    SELECT = "select"

    @property
    def environment(self) -> dict[str, str]:
        chosen = {
            Backend.EPOLL: {},
            Backend.POLL: {"EVENT_NOEPOLL": "1", "LIBEV_FLAGS": "2"},
            Backend.SELECT: {"EVENT_NOEPOLL": "1", "EVENT_NOPOLL": "1", "LIBEV_FLAGS": "1"},
        }[self]
        return {"TEST_BACKEND": self.value, **chosen}


@dataclass(frozen=True)
class Settings:
    prefix: Path
    cache: Path
    cc: tuple[str, ...]
    cxx: tuple[str, ...]
    cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    tool: str | None
    wrapper: tuple[str, ...]
    exhaustive: bool
    verbose: bool

    @property
    def for_reference(self) -> "Settings":
        """How to build a program that runs on Debian's library."""
        native = replace(self, cc=("cc",), cxx=("c++",), cflags=(), ldflags=())
        return native if self.tool in OTHER_LIBCS else self
