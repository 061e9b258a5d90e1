"""DataFrames that print as R prints them."""

from typing import Any, ClassVar

import pandas as pd

from rstep.report.grid import Grid, Style
from rstep.report.markup import Format, render


class Table(pd.DataFrame):
    """A DataFrame at full precision, which prints as R prints it.

    ``to_markdown()``, ``to_latex()`` and ``to_html()`` give the printed cells with names escaped. With any
    argument they are pandas' own methods. Any frame computed from a table is a plain DataFrame.
    """

    _metadata: ClassVar[list[str]] = ["heading", "_style", "_directions"]
    heading: str = ""
    _style: Style = "frame"
    _directions: dict[str, bool] | None = None

    @classmethod
    def of(cls, grid: Grid, directions: dict[str, bool] | None = None) -> "Table":
        """`directions` has the columns whose best value is marked in print, with whether higher is better."""
        table = cls(dict(grid.columns), index=grid.labels)
        table.heading, table._style, table._directions = grid.heading, grid.style, directions
        return table

    def _grid(self) -> Grid:
        columns = {str(name): column.to_numpy() for name, column in self.items()}
        winners = None
        if self._directions is not None:
            ranked = {
                name: high
                for name, high in self._directions.items()
                if name in self and self[name].notna().any()
            }
            winners = {
                name: int(self[name].argmax() if high else self[name].argmin())
                for name, high in ranked.items()
            }
        return Grid(self.index.tolist(), columns, self._style, self.heading, winners)

    def __repr__(self) -> str:
        return str(self._grid())

    def _markup(self, form: Format, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if arguments or options:
            return getattr(pd.DataFrame(self), f"to_{form}")(*arguments, **options)
        return render(self._grid(), form)

    def to_markdown(self, *arguments: Any, **options: Any) -> Any:
        return self._markup("markdown", arguments, options)

    def to_latex(self, *arguments: Any, **options: Any) -> Any:
        return self._markup("latex", arguments, {"escape": True} | options if arguments or options else {})

    def to_html(self, *arguments: Any, **options: Any) -> Any:
        return self._markup("html", arguments, options)

    def _repr_html_(self) -> str:
        return render(self._grid(), "html")
