"""What a run is made of: modes, backends, and the settings from the command line."""

import enum
from dataclasses import dataclass
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
ROOT = TESTS.parent
HARNESS = TESTS / "harness"
PROGRAMS = TESTS / "programs"
COMMAND = TESTS / "command"
# The sanitizers and the emulator that mk/ runs the tests under.
TOOLS = ("asan", "tsan", "qemu")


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
