"""Jobs made of the C programs in workloads/, which pin and check themselves."""

from dataclasses import dataclass
from subprocess import PIPE, Popen

from .model import BUILD, EVENTIDE, REFERENCE, BenchError, Figures, Job, Library
from .process import output_of, running


def command(text: str) -> list[str]:
    program, *arguments = text.split()
    return [str(BUILD / program), *arguments]


def parse_figures(output: str) -> Figures:
    pairs = (line.split(maxsplit=1) for line in output.splitlines())
    return {name: float(value) for name, value in pairs if name != "library"}


def port_of(server: Popen[str]) -> int:
    for line in server.stdout or ():
        if line.startswith("port "):
            return int(line.split()[1])
    raise BenchError(f"{server.args!r} did not start")


def apply_load(load: str, pid: int, port: int) -> Figures:
    program, *arguments = command(load)
    output = output_of([program, str(pid), str(port), *arguments], REFERENCE)
    return parse_figures(output)


@dataclass(frozen=True)
class Alone:
    """A program that measures itself."""

    program: str

    def run(self, library: Library) -> Figures:
        return parse_figures(output_of(command(self.program), library))


@dataclass(frozen=True)
class Wrapped:
    """A program that measures itself, started by `wrapper` when it runs on eventide."""

    wrapper: tuple[str, ...]
    program: str

    def run(self, library: Library) -> Figures:
        wrapper = self.wrapper if library == EVENTIDE else ()
        return parse_figures(output_of([*wrapper, *command(self.program)], library))


@dataclass(frozen=True)
class Served:
    """A server, and the load generator that measures it."""

    server: str
    load: str

    def run(self, library: Library) -> Figures:
        with running(command(self.server), library, stdout=PIPE) as server:
            return apply_load(self.load, server.pid, port_of(server))


@dataclass(frozen=True)
class OnEventide:
    """A job that the reference cannot run."""

    job: Job

    def run(self, library: Library) -> Figures:
        del library
        return self.job.run(EVENTIDE)
