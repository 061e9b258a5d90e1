"""The exact search for the best sets of whole terms, under least squares, a GLM's deviance or Huber's loss."""

from collections.abc import Sequence

import numpy as np

from rstep.arrays import Floats
from rstep.fit.leastsq import GLM_TOLERANCE, LM_TOLERANCE
from rstep.fit.records import Group, Response
from rstep.fit.solve import Kind, is_least_squares, make_loss
from rstep.search.bounded.bounds import Bounds
from rstep.search.bounded.curved import CurvedBounds
from rstep.search.bounded.design import Layout
from rstep.search.bounded.squares import SquareBounds
from rstep.search.bounded.tree import Tree
from rstep.search.records import Subset
from rstep.search.watch import Watch

__all__ = ["best_groups"]


def best_groups(
    x: Floats,
    response: Response,
    kind: Kind,
    *,
    forced: Sequence[int],
    groups: Sequence[Group],
    margins: Sequence[Sequence[int]],
    max_size: int,
    nbest: int,
    watch: Watch,
) -> list[Subset]:
    """The `nbest` legal sets of `groups` of each size with the least loss, by size and then by loss.

    A model's size is the rank that it adds to the `forced` columns. It is legal if each of its groups has its
    `margins`, and no group could leave without lowering the rank or orphaning another. Of tied models the
    lexicographically earlier comes first. If `watch` runs out, these are the best models found so far.

    Where the deviance is not convex, as under the cauchit link, a fit may stop at a local minimum. The search
    is then only as exact as its fits.

    >>> x = np.array([[1, 0, 1], [1, 1, 0], [1, 2, 0], [1, 3, 1], [1, 4, 3.0]])
    >>> y = Response(np.array([0, 2, 4, 6, 9.0]))
    >>> shape = dict(forced=[0], groups=[(1,), (2,)], margins=[(), ()])
    >>> [s.columns for s in best_groups(x, y, None, **shape, max_size=2, nbest=1, watch=Watch())]
    [(0,), (0, 1)]
    """
    if not len(groups) or max_size < 1:
        return []
    layout = Layout(forced, groups, margins)
    bounds: Bounds
    with np.errstate(all="ignore"):
        if kind is None or is_least_squares(kind):
            bounds = SquareBounds(x, response, layout, LM_TOLERANCE if kind is None else GLM_TOLERANCE)
        else:
            bounds = CurvedBounds(x, make_loss(response, kind), layout)
        return Tree(bounds, max_size, nbest, watch).search()
