"""The origin of a model written as text: R's term order, coding and coefficient names."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rstep.fit.model import Sample
from rstep.fit.solve import Huber, Solution
from rstep.formula.encoder import Encoder
from rstep.models.origin import Columns, Results, attach

if TYPE_CHECKING:
    from rstep.models.recipe import Recipe


@dataclass(frozen=True)
class Native:
    offset_name: str | None = None
    """The column that was given as ``offset=``."""
    matrix_names: tuple[str, ...] | None = None
    """The columns of the matrix form of `regsubsets`, whose names take no backticks."""
    recipe: "Recipe | None" = None
    """How the owner has fitted the model again."""

    def columns(self, sample: Sample) -> Columns:
        design, formula = sample.design, sample.model.formula
        layout, source = design.layout(formula), design.source
        owners = [
            term for term, columns in zip(layout.terms, layout.term_columns, strict=True) for _ in columns
        ]
        names = layout.names
        if self.matrix_names is not None:
            names = [formula.variables[name].text if name in formula.variables else name for name in names]
        encoder = Encoder(source.environment, source.memory, design.variables, layout.blocks, formula.offsets)
        return Columns(design.matrix(layout.blocks), names, owners, encoder)

    def result(self, sample: Sample, columns: Columns, solution: Solution) -> Results:
        from rstep.models.results import Predictor, build_result

        only, kept = sample.model.only, solution.kept
        encoder = columns.maker.taking(kept if only is None else [only[j] for j in kept])
        predictor = Predictor(encoder, sample.model.offset is not None, self.offset_name, self.matrix_names)
        found = build_result(
            sample, columns if len(kept) == len(columns.names) else columns.take(kept), solution, predictor
        )
        if self.recipe is None or isinstance(solution.kind, Huber):
            return found
        refitted = self.recipe.fit_as_is(found.model, sample.model.rows)
        if hasattr(found, "theta"):
            attach(refitted, theta=found.theta)
        return refitted
