"""make install and make uninstall, and the systemd drop-ins of docs/install.md."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from runner import libraries
from runner.config import ROOT
from runner.processes import Host, needs_namespaces

from command import _installed
from command._support import attempt, eventide, succeed


def make(host: Host, *words: str) -> subprocess.CompletedProcess[str]:
    """Uses the build under test as it is."""
    eventide(host)
    as_built = ["--old-file=all", "--old-file=command", f"OUT={host.prefix}"]
    return attempt(host, ["make", "-C", ROOT, *as_built, *words], MAKEFLAGS="")


def install(host: Host, prefix: Path) -> Path:
    done = make(host, "install", f"PREFIX={prefix}")
    assert done.returncode == 0, done.stderr
    return prefix


def files(folder: Path) -> set[str]:
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def test_an_installation_serves_programs_and_builds_and_then_leaves_nothing(host: Host) -> None:
    prefix = install(host, host.directory / "prefix")
    _installed.works(host, prefix)
    assert make(host, "uninstall", f"PREFIX={prefix}").returncode == 0
    assert not prefix.exists()


def test_destdir_stages_the_default_prefix(host: Host) -> None:
    stage = host.directory / "a stage"
    assert make(host, "install", f"DESTDIR={stage}").returncode == 0
    assert {name for name in files(stage) if not name.startswith("opt/eventide")} == {"opt"}
    assert (stage / "opt/eventide/bin/eventide").stat().st_mode & 0o777 == 0o755
    assert make(host, "uninstall", f"DESTDIR={stage}").returncode == 0
    assert files(stage) == {"opt"}


def test_an_upgrade_and_an_uninstall_touch_only_our_files(host: Host) -> None:
    prefix = host.directory / "shared"
    (prefix / "lib").mkdir(parents=True)
    (prefix / "lib/libother.so").touch()
    install(host, prefix)
    (prefix / "lib/retired").touch()
    with (prefix / "share/eventide/installed-files").open("a") as listed:
        listed.write("lib/retired\n")
    library = prefix / "lib" / libraries.LIBEVENT
    with library.open("rb") as in_use:
        install(host, prefix)
        assert not Path(f"/proc/self/fd/{in_use.fileno()}").samefile(library)
    assert not (prefix / "lib/retired").exists()
    assert make(host, "uninstall", f"PREFIX={prefix}").returncode == 0
    assert files(prefix) == {"lib", "lib/libother.so"}
    assert "Nothing was removed" in make(host, "uninstall", f"PREFIX={prefix}").stderr


def test_an_uninstall_goes_on_past_a_folder_that_must_stay(host: Host) -> None:
    prefix, elsewhere = host.directory / "prefix", host.directory / "elsewhere"
    prefix.mkdir()
    elsewhere.mkdir()
    (prefix / "lib").symlink_to(elsewhere)
    assert make(host, "uninstall", f"PREFIX={install(host, prefix)}").returncode == 0
    assert (files(prefix), files(elsewhere)) == ({"lib"}, set())


def test_a_prefix_may_be_relative_unless_it_is_staged(host: Host) -> None:
    prefix = host.directory / "prefix"
    relative = Path(os.path.relpath(prefix, ROOT))
    install(host, relative)
    succeed(host, [prefix / "bin/eventide", "check", "memcached"])
    assert make(host, "uninstall", f"PREFIX={relative}").returncode == 0
    for unclear in ["relative", "~/eventide", ""]:
        refused = make(host, "install", f"DESTDIR={prefix}/", f"PREFIX={unclear}")
        assert "Nothing was installed" in refused.stderr
        assert not prefix.exists()


def test_a_folder_that_the_loader_searches_is_refused(host: Host) -> None:
    """On an empty /usr/local that no other process sees."""
    needs_namespaces()
    eventide(host)
    installer = shutil.copy(ROOT / "packaging/install.sh", host.directory)
    script = 'mount -t tmpfs none /usr/local && ! "$@" && ls -A /usr/local'
    private: list[str | Path] = ["unshare", "--mount", "sh", "-c", script, "sh"]
    for prefix in ["/usr/local/", "/opt/../usr/local"]:
        done = succeed(host, [*private, installer, host.prefix, prefix])
        assert "would take the place of the system's libevent" in done.stderr
        assert not done.stdout


def test_another_libevent_is_never_replaced(host: Host) -> None:
    stage = host.directory / "stage"
    (stage / "lib").mkdir(parents=True)
    (stage / "lib" / libraries.LIBEVENT).write_text("theirs")
    assert f"{libraries.LIBEVENT} exists" in make(host, "install", f"PREFIX={stage}").stderr
    assert files(stage) == {"lib", f"lib/{libraries.LIBEVENT}"}
    assert (stage / "lib" / libraries.LIBEVENT).read_text() == "theirs"


def test_the_environment_of_the_drop_in_moves_memcached(host: Host) -> None:
    prefix = install(host, host.directory / "prefix")
    page = (ROOT / "docs/install.md").read_text().replace("/opt/eventide", str(prefix))
    variables = dict(re.findall(r"^Environment=(\w+)=(.*)$", page, re.MULTILINE))
    _installed.serves_memcached(host, [], prefix / "lib", variables)


def test_systemd_accepts_each_drop_in(host: Host) -> None:
    prefix = install(host, host.directory / "prefix")
    page = (ROOT / "docs/install.md").read_text().replace("/opt/eventide", str(prefix))
    drop_ins = re.findall(r"^\[Service\]\n(?:\w+=.*\n)+", page, re.MULTILINE)
    unit = host.write("memcached.service", "[Service]\nExecStart=/usr/bin/memcached\n")
    (host.directory / "memcached.service.d").mkdir()

    def complaints(drop_in: str) -> str:
        host.write("memcached.service.d/eventide.conf", drop_in)
        done = attempt(host, ["systemd-analyze", "verify", unit])
        ours = "".join(line for line in done.stderr.splitlines() if "memcached.service" in line)
        return ours or (done.stderr if done.returncode else "")

    assert [complaints(drop_in) for drop_in in drop_ins] == ["", ""]
    assert "more than one ExecStart=" in complaints(drop_ins[1].replace("ExecStart=\n", ""))
