"""The outcome of each case, and the tally."""

from collections import Counter, defaultdict
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    name: str
    verdict: str
    reason: str = ""
    output: str = ""
    milliseconds: int = 0

    @property
    def failed(self) -> bool:
        return self.verdict == "FAIL"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float


class Tally:
    def __init__(self, *, verbose: bool, quiet: bool) -> None:
        self._quiet = quiet
        self._verbose = verbose
        self._counts: Counter[str] = Counter()
        self._skips: Counter[str] = Counter()
        self._cpu_by_area: defaultdict[str, float] = defaultdict(float)

    def add(self, title: str, results: list[Result], cost: Cost) -> None:
        self._cpu_by_area[title.partition("/")[0]] += cost.cpu_seconds
        counts = Counter(result.verdict for result in results)
        self._counts += counts
        self._skips.update(result.reason.strip() for result in results if result.verdict == "skip")
        if counts["FAIL"] or (results and not self._quiet):
            summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
            spent = f"{cost.seconds:.1f} s, {cost.cpu_seconds:.1f} of CPU"
            print(f"{title}: {summary} ({spent})", flush=True)
        for result in results:
            if result.failed or self._verbose:
                print(f"  {result.verdict} {result.name} {result.milliseconds} ms {result.reason}")
                lines = result.output.splitlines()
                # A sanitizer's report begins with what matters, and a check's ends with it.
                for line in [*lines[:40], "...", *lines[-30:]] if len(lines) > 70 else lines:
                    print(f"    {line}")

    def finish(self) -> int:
        """Prints the last line, and returns the exit status."""
        counts = self._counts
        areas = (f"{area} {cpu:.0f}" for area, cpu in sorted(self._cpu_by_area.items()))
        print(f"CPU-seconds, compiling included: {', '.join(areas)}")
        for reason, count in self._skips.most_common():
            print(f"{count} skipped: {reason}")
        if counts["differs"]:
            print(f"{counts['differs']} differ on purpose")
        print(f"{counts['ok']} passed, {counts['FAIL']} failed, {counts['skip']} skipped")
        return 1 if counts["FAIL"] or not counts.total() else 0
