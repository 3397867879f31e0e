"""The outcome of each case, and the tally."""

from collections import Counter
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


class Tally:
    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._counts: Counter[str] = Counter()

    def add(self, title: str, results: list[Result], seconds: float) -> None:
        counts = Counter(result.verdict for result in results)
        self._counts += counts
        if results:
            summary = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
            print(f"{title}: {summary} ({seconds:.1f} s)", flush=True)
        for result in results:
            if result.failed or self._verbose:
                print(f"  {result.verdict} {result.name} {result.milliseconds} ms {result.reason}")
                for line in result.output.splitlines()[-60:]:
                    print(f"    {line}")

    def finish(self) -> int:
        """Prints the last line, and returns the exit status."""
        counts = self._counts
        if counts["differs"] or counts["skip"]:
            print(f"{counts['differs']} differ on purpose, {counts['skip']} do not apply")
        print(f"{counts['ok']} passed, {counts['FAIL']} failed")
        return 1 if counts["FAIL"] or not counts.total() else 0
