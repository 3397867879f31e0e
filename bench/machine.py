"""One line that says what the figures were measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path


def package_version(name: str) -> str:
    command = ["pkg-config", "--modversion", name]
    return subprocess.check_output(command, text=True).strip()


def describe() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.+)$", cpus, re.MULTILINE)
    kind = "virtual cores" if " hypervisor" in cpus else "cores"
    kernel = ".".join(platform.release().split(".")[:2])
    parts = [
        model[1] if model else platform.machine(),
        f"{len(os.sched_getaffinity(0))} {kind}",
        f"Linux {kernel}",
        platform.freedesktop_os_release()["PRETTY_NAME"],
        f"libevent {package_version('libevent')}",
        f"libuv {package_version('libuv')}",
    ]
    return ", ".join(parts)
