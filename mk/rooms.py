"""Checks the order of the rooms of src/, and where `unsafe` may stand."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path("src")
# From the bottom up. Rooms on one floor do not use each other.
FLOORS = [
    "sys",
    "mem",
    "probe",
    "engine",
    "util",
    "event ev",
    "buffer",
    "stream",
    "dns",
    "http",
    "rpc",
]
FLOOR_OF = {room: floor for floor, rooms in enumerate(FLOORS) for room in rooms.split()}
MAY_BE_UNSAFE = re.compile(r"(sys|mem)/|engine/(call|lock|signals)\b|\w+/(api|layout)\b")
# A module's declaration, with the attribute that lets it be unsafe.
ALLOWANCE = re.compile(r"#\[allow\(unsafe_code.*\n(?:pub(?:\(\w+\))? )?mod (\w+);")


def code_of(file: Path) -> str:
    return re.sub(r"//.*", "", file.read_text())


def rooms_used(code: str) -> set[str]:
    groups = " ".join(re.findall(r"\bcrate::\{([^;]*)\}", code))
    return {
        *re.findall(r"\bcrate::(\w+)", code),
        *re.findall(r"(?<![:\w])\w+", groups),
    } & FLOOR_OF.keys()


def faults(file: Path) -> Iterator[str]:
    place, code = file.relative_to(SOURCE), code_of(file)
    for module in ALLOWANCE.findall(code):
        if not MAY_BE_UNSAFE.match(f"{place.with_name(module)}/"):
            yield f"allows unsafe in {module}"
    rest = ALLOWANCE.sub("", code).replace("forbid(unsafe_code)", "")
    may_be_unsafe = MAY_BE_UNSAFE.match(str(place)) or place == Path("lib.rs")
    if re.search(r"\bunsafe(_code)?\b", rest) and not may_be_unsafe:
        yield "holds unsafe, which belongs in api/ or layout"
    if re.search(r"(?<!#\[forbid\(unsafe_code\)\]\n)^pub mod wire;", code, re.MULTILINE):
        yield "does not forbid unsafe in wire"
    if len(place.parts) == 1:
        return
    room = place.parts[0]
    if room not in FLOOR_OF:
        yield f"is in no room that {__file__} knows"
        return
    for other in sorted(rooms_used(code) - {room}):
        if FLOOR_OF[other] >= FLOOR_OF[room]:
            yield f"uses {other}, which does not come before {room}"
    if "api" not in place.parts and re.search(r"\b(crate::\w+|super)::api\b", code):
        yield "uses an api module, which only other api modules may"


def main() -> int:
    found = [f"{file} {fault}" for file in sorted(SOURCE.rglob("*.rs")) for fault in faults(file)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
