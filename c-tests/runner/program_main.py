"""Runs the tests of one file of programs/, inside the network namespace made for it.

Usage: python -m runner.program_main FILE MODE BACKEND PREFIX [PART_OF_A_NAME...]
It reports as the C harness does.
"""

import fcntl
import runpy
import socket
import struct
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from .config import Backend, Mode
from .processes import Host

SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def _raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def _passes(test: Callable[[Host], None], host: Host) -> bool:
    try:
        test(host)
        assert host.proved, "the test never called prove_library"
    except Exception:
        for process in host.processes:
            print(*process.output().splitlines()[-20:], sep="\n")
        traceback.print_exc(file=sys.stdout)
        return False
    finally:
        host.close()
    return True


def main(file: str, mode: str, backend: str, prefix: str, *parts: str) -> None:
    _raise_loopback()
    for name, test in runpy.run_path(file).items():
        if name.startswith("test_") and any(part in name for part in parts or [""]):
            started = time.monotonic()
            with tempfile.TemporaryDirectory(prefix="eventide-") as directory:
                host = Host(Mode(mode), Backend(backend), Path(prefix), Path(directory).resolve())
                verdict = "ok" if _passes(test, host) else "FAIL"
            print(f"=== {verdict} {name} {(time.monotonic() - started) * 1000:.0f} ")


if __name__ == "__main__":
    main(*sys.argv[1:])
