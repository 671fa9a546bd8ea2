"""Shows how studies are doing: a line for each on a terminal, or else a plain line now and then."""

import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import RLock
from typing import NoReturn, Self

from tqdm import tqdm

from perfloom.core.events import Event, Reader, duration
from perfloom.engine.outcome import leader

# Seconds before anything is drawn, and between two drawings on a terminal.
_DELAY, _REDRAW = 0.5, 0.1
# Between two plain lines lies this share of the time so far, within these seconds.
_SHARE, _PAUSE = 0.5, (15, 300)
# Of a leader's description, as a flag set can fill several lines.
_WIDEST = 80


@dataclass
class _Study:
    name: str
    budget: float
    began: float = field(default_factory=time.monotonic)
    step: str = "preparing"
    step_began: float = field(default_factory=time.monotonic)
    done: int = 0
    total: int = 0
    leader: str = ""
    waiting: str = ""

    def line(self) -> str:
        now, parts = time.monotonic(), [self.waiting or self.step]
        if self.budget:
            left = self.began + self.budget - now
            parts.append(f"{duration(round(left))} left" if left >= 1 else "ending")
        elif self.done:
            left = (now - self.step_began) / self.done * max(0, self.total - self.done)
            parts.append(f"{self.done} of up to {self.total}")
            parts += [f"at most {duration(round(left))} left"] * (left >= 1)
        return f"{self.name}: {', '.join(parts)}{self.leader}"


class Progress:
    def __init__(self) -> None:
        self._studies: dict[str, _Study] = {}
        self._bars: dict[str, tqdm[NoReturn]] = {}
        self._began = self._drawn = time.monotonic()
        # Builds and boards tell of their work from threads.
        self._lock = RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed([*self._bars]):
            self._bars.pop(name).close()

    def reader(self, study: str, budget: float = 0) -> Reader:
        return partial(self._read, study, budget)

    def _read(self, name: str, budget: float, event: Event) -> None:
        with self._lock:
            # The latest to tell of itself comes last.
            study = self._studies[name] = self._studies.pop(name, _Study(name, budget))
            study.waiting = event.text if event.kind == "waiting" else ""
            if event.kind == "began":
                study.step, study.step_began = event.text, time.monotonic()
                study.done, study.total = 0, event.total
            elif event.kind == "deadline":
                study.began, study.budget = time.monotonic(), event.seconds
            elif event.kind in ("built", "sampled"):
                study.done += 1
            elif event.kind == "leader" and event.best:
                best = textwrap.shorten(leader(event.best[0]), _WIDEST, placeholder=" …")
                study.leader = f"; best so far: {best}"
            elif event.kind in ("note", "warning"):
                tqdm.write(f"{name}: {event.text}", sys.stderr)
            elif event.kind == "ended":
                del self._studies[name]
                self.__exit__()
            self.draw()

    def draw(self) -> None:
        now = time.monotonic()
        if not self._studies or now < self._began + _DELAY:
            return
        if not sys.stderr.isatty():
            pause = min(max(_SHARE * (self._drawn - self._began), _PAUSE[0]), _PAUSE[1])
            if now - self._drawn >= pause:
                self._drawn = now
                print([*self._studies.values()][-1].line(), file=sys.stderr, flush=True)
        elif now - self._drawn >= _REDRAW:
            self._drawn = now
            for name, study in self._studies.items():
                if name not in self._bars:
                    self._bars[name] = tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True)
                self._bars[name].set_description_str(study.line())


@contextmanager
def drawing(study: str) -> Iterator[Reader]:
    with Progress() as progress:
        yield progress.reader(study)
