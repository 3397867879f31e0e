"""A network of its own for each file: nothing can call out, or meet another file's ports."""

import functools
import os
import subprocess

# What tells a test that it has one.
MARK = "TEST_OWN_NETWORK"
REFUSAL = "namespaces are refused"

_AS_USER = () if os.geteuid() == 0 else ("--map-current-user", "--keep-caps")
_WITH_LOOPBACK = ("sh", "-c", f'PATH=$PATH:/usr/sbin ip link set lo up && {MARK}=1 exec "$@"', "-")


@functools.cache
def isolation() -> tuple[str, ...]:
    """The words to put before a command. There are none where namespaces are refused."""
    # Some tests go on to take a host name and mounts of their own.
    trial = ["unshare", "--net", "--uts", "--mount", *_AS_USER, *_WITH_LOOPBACK, "true"]
    allowed = subprocess.run(trial, capture_output=True, check=False).returncode == 0
    return ("unshare", "--net", *_AS_USER, *_WITH_LOOPBACK) if allowed else ()
