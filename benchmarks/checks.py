"""What every part of the benchmark reports."""

from dataclasses import dataclass

Figures = dict[str, dict[str, float]]  # method -> measure -> figure


@dataclass(frozen=True)
class Check:
    name: str
    figure: float
    target: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        return self.figure <= self.target if self.at_most else self.figure >= self.target


@dataclass(frozen=True)
class Table:
    title: str
    figures: Figures
    checks: list[Check]
