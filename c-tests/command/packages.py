"""The Debian package, the tarball and a fresh clone, each installed away from the checkout."""

# test-slow: the clone builds everything again

import os
import re
from pathlib import Path

from runner.config import ROOT
from runner.processes import Host

from command import _installed
from command._support import succeed
from command.install import make

BUILD_LIMIT_S = 1500


def package(host: Host, target: str) -> Path:
    folder = host.directory / "dist"
    done = make(host, "--old-file=portable", target, f"DIST={folder}")
    assert done.returncode == 0, done.stderr
    [file] = folder.iterdir()
    return file


def test_the_deb_works_and_purges(host: Host) -> None:
    deb, root = package(host, "deb"), host.directory / "root"
    assert "libc6 (>= 2.17)" in succeed(host, ["dpkg-deb", "--field", deb, "Depends"]).stdout
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--force-depends,not-root"]
    succeed(host, [*dpkg, "--install", deb])

    def outside(*folders: str) -> set[str]:
        names = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
        return {name for name in names if not name.startswith(folders)}

    assert outside("var/", "opt/eventide/", "usr/share/man/man1/eventide") == {
        "usr/bin/eventide",
        "usr/share/bash-completion/completions/eventide",
        "usr/share/fish/vendor_completions.d/eventide.fish",
        "usr/share/zsh/vendor-completions/_eventide",
        "usr/share/doc/eventide/copyright",
    }
    assert (root / "usr/bin/eventide").readlink() == Path("/opt/eventide/bin/eventide")
    notice = (root / "usr/share/doc/eventide/copyright").read_text()
    in_libraries, in_command = notice.split("The command holds")
    assert all(f"\n{name} v" in in_libraries for name in ["base64", "bitflags", "sha1_smol"])
    assert "\ncrossterm v" in in_command
    _installed.works(host, root / "opt/eventide")
    succeed(host, [*dpkg, "--purge", "eventide"])
    assert not outside("var/")


def test_the_tarball_works_wherever_it_is_moved(host: Host) -> None:
    tarball = package(host, "dist")
    succeed(host, ["tar", "-xf", tarball])
    unpacked = host.directory / tarball.name.removesuffix(".tar.gz")
    prefix = unpacked.rename(host.directory / "moved")
    binaries = [prefix / "bin/eventide", *prefix.glob("lib/*.so*")]
    versions = succeed(host, ["readelf", "--version-info", "--wide", *binaries]).stdout
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", versions)) <= 17
    link = host.directory / "link"
    link.symlink_to(prefix / "bin/eventide")
    _installed.works(host, prefix, link)


def test_a_clone_installs_and_works_once_it_is_deleted(host: Host) -> None:
    """Builds the last commit, from the crates that building the checkout has fetched."""
    clone, prefix = host.directory / "clone", host.directory / "prefix"
    succeed(host, ["git", "clone", "--quiet", ROOT.as_uri(), clone])
    own = {"HOME": os.environ["HOME"], "CARGO_NET_OFFLINE": "true", "CARGO_TARGET_DIR": "target"}
    in_clone: list[str | Path] = ["make", "-C", clone]
    succeed(host, in_clone, seconds=BUILD_LIMIT_S, MAKEFLAGS="", **own)
    assert not succeed(host, ["git", "-C", clone, "status", "--porcelain"]).stdout
    # As under sudo, with no cargo to be had.
    as_root = ["install", f"PREFIX={prefix}", "CARGO=false"]
    succeed(host, [*in_clone, *as_root], MAKEFLAGS="", SUDO_USER="someone")
    succeed(host, ["rm", "-rf", clone])
    _installed.works(host, prefix)
    assert make(host, "uninstall", f"PREFIX={prefix}").returncode == 0
    assert not prefix.exists()
