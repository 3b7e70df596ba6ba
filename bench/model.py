"""What the parts of the benchmark share: a run's settings, rows, their results, and programs."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
NOT_INSTALLED = 77  # the exit status of a peer whose library is absent
PATIENCE = 120  # seconds that any one program may take
TILES_A_SECOND, CPU_MS, MS = "tiles/s", "CPU ms a tile", "ms"

Details = dict[str, Any]


class Skipped(Exception):
    """Something that the row needs is not installed."""


class Failed(Exception):
    """The row has no figure that can be trusted."""


@dataclass(frozen=True)
class Bench:
    lamella: str
    corpus: Path
    work: Path
    seconds: float
    cores: int
    card: str | None
    most_rate: int  # tiles a second that the large slides are sized for


@dataclass(frozen=True)
class Result:
    table: str
    work: str
    who: str
    value: float
    unit: str = TILES_A_SECOND
    name: str = ""  # the row's, unless given
    against: str | None = None  # the name of the result to compare with
    details: Details = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Bench], Sequence[Result]]
    inputs: Sequence[Callable[[Bench], object]] = ()  # made before anything is timed


def program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Skipped(f"{name} is not on PATH")
    return path


def output_of(name: str, *arguments: object, seconds: float = 0) -> str:
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False,
                          timeout=PATIENCE + 4 * seconds)
    if done.returncode == NOT_INSTALLED:
        raise Skipped(done.stderr.strip())
    if done.returncode != 0:
        raise Failed(f"{name} ended with {done.returncode}: {(done.stderr or done.stdout)[-500:]}")
    return done.stdout
