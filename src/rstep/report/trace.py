"""The record of a stepwise search, which prints as R's trace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rstep.report.markup import Format, Rendered, paragraph, render
from rstep.report.moves import Names
from rstep.report.table import Table
from rstep.search.moves import Moves, Place

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(repr=False)
class Step:
    """One model that a search visited.

    Attributes
    ----------
    formula : str
    value : float
        The criterion.
    change : str
        The move that led here, such as ``"- Examination"``. It is empty for the starting model.
    table : Table or None
        The moves that were weighed from here.
    """

    _place: Place
    _names: Names
    _moves: Moves | None = None

    @property
    def change(self) -> str:
        return self._place.change

    @property
    def formula(self) -> str:
        return self._place.formula.text

    @property
    def value(self) -> float:
        return self._place.value

    @cached_property
    def table(self) -> Table | None:
        return Table.of(self._names.grid(self._moves)) if self._moves else None

    def __repr__(self) -> str:
        return f"Step({self.formula!r}, {self._names.header(self.value)})"

    def _title(self) -> str:
        return f"{'Step' if self.change else 'Start'}:  {self._names.header(self.value)}"

    def _header_text(self) -> str:
        return "\n" * bool(self.change) + "\n".join([self._title(), *self._place.formula.lines, "", ""])

    def _table_text(self) -> str:
        return f"{self._names.grid(self._moves)}\n" if self._moves else ""


class Trace(Rendered, Sequence[Step]):
    """The `Step` of each model visited. ``str(trace)`` is the text that the search prints."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._steps: list[Step] = []

    def _record(self, event: Place | Moves, *, show: bool) -> None:
        if isinstance(event, Place):
            self._steps.append(Step(event, self._names))
        else:
            self._steps[-1]._moves = event
        if show:
            step = self._steps[-1]
            print(step._header_text() if isinstance(event, Place) else step._table_text(), end="", flush=True)

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def __str__(self) -> str:
        return "".join(step._header_text() + step._table_text() for step in self._steps)

    def _render(self, form: Format) -> str:
        def parts() -> Iterator[str]:
            for step in self._steps:
                yield paragraph(f"{step._title()}\n{step.formula}", form)
                if step._moves:
                    yield render(self._names.grid(step._moves), form)

        return "\n\n".join(parts())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the criterion at each step, with the move that led to it."""
        from rstep.report.plots import plot_path

        return plot_path([step.change for step in self], [step.value for step in self], self._names.label, ax)
