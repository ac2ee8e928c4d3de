"""Figures, and how they stand against their targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

US = "Leastwise"


@dataclass(frozen=True)
class Table:
    title: str
    unit: str
    figures: Mapping[str, float]
    """By contender. One of them is `US`."""
    targets: Mapping[str, float | None] = field(default_factory=dict)
    """The peers to compare with, and how many times better to be; None shows the ratio alone."""
    more_is_better: bool = False

    def __str__(self) -> str:
        rows = (_row(name, figure, self.unit, self._comparison(name)) for name, figure in self.figures.items())
        return "\n".join([self.title, *rows])

    def _comparison(self, peer: str) -> str:
        if peer not in self.targets:
            return ""
        ours, theirs, target = self.figures[US], self.figures[peer], self.targets[peer]
        ratio = ours / theirs if self.more_is_better else theirs / ours
        if target is None:
            return f"{ratio:6.2f}x"
        return f"{ratio:6.2f}x  target {target:.2g}x  {'met' if ratio >= target else 'MISSED'}"


@dataclass(frozen=True)
class Growth:
    """One cost on a small store, then on a large one."""

    title: str
    unit: str
    figures: Mapping[str, float]
    most: float | None = None
    """How many times the first figure the second may be."""

    def __str__(self) -> str:
        small, large = self.figures.items()
        ratio = large[1] / small[1]
        verdict = f"  at most {self.most:g}x  {'met' if ratio <= self.most else 'MISSED'}" if self.most else ""
        comparison = f"{ratio:6.2f}x as much{verdict}"
        return "\n".join([self.title, _row(*small, self.unit, ""), _row(*large, self.unit, comparison)])


@dataclass(frozen=True)
class Drift:
    """One figure, taken again and again as the work goes on."""

    title: str
    unit: str
    figures: Mapping[str, float]
    settled: str
    """The figure that the last one is held to."""
    within: float
    """As a fraction of that figure."""

    def __str__(self) -> str:
        *earlier, last = self.figures.items()
        change = last[1] / self.figures[self.settled] - 1
        verdict = "met" if abs(change) <= self.within else "MISSED"
        comparison = f"{change:+7.1%} on that {self.settled}  within {self.within:.0%}  {verdict}"
        rows = (_row(*figure, self.unit, "") for figure in earlier)
        return "\n".join([self.title, *rows, _row(*last, self.unit, comparison)])


def _row(name: str, figure: float, unit: str, comparison: str) -> str:
    return f"  {name:<44}{_rounded(figure):>8} {unit:<8}{comparison}".rstrip()


def _rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:#.3g}"
