"""Runs the tests of one file of programs/ or command/.

Usage: python -m runner.program_main FILE MODE BACKEND PREFIX [PART_OF_A_NAME...]
It reports as the C harness does.
"""

import runpy
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from unittest import SkipTest

from .config import PROGRAMS, Backend, Mode
from .processes import Host


def _verdict(test: Callable[[Host], None], host: Host, *, needs_proof: bool) -> tuple[str, str]:
    try:
        test(host)
        assert host.proved or not needs_proof, "the test never called prove_library"
    except SkipTest as reason:
        return "skip", str(reason)
    except Exception:
        for process in host.processes:
            print(*process.output().splitlines()[-20:], sep="\n")
        traceback.print_exc(file=sys.stdout)
        return "FAIL", ""
    finally:
        host.close()
    return "ok", ""


def main(file: str, mode: str, backend: str, prefix: str, *parts: str) -> None:
    for name, test in runpy.run_path(file).items():
        if name.startswith("test_") and any(part in name for part in parts or [""]):
            started = time.monotonic()
            with tempfile.TemporaryDirectory(prefix="eventide-") as directory:
                host = Host(Mode(mode), Backend(backend), Path(prefix), Path(directory).resolve())
                verdict, reason = _verdict(test, host, needs_proof=Path(file).parent == PROGRAMS)
            print(f"=== {verdict} {name} {(time.monotonic() - started) * 1000:.0f} {reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])
