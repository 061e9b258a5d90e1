"""Families and links, from R's names and statsmodels' objects, and back."""

import re
from dataclasses import dataclass
from typing import Any

from rstep.arrays import Floats
from rstep.errors import OptionError, listed
from rstep.fit.families import FAMILIES, Family, NegativeBinomial
from rstep.fit.links import LINKS, Link

_LINK_CLASSES = {
    "identity": "Identity",
    "log": "Log",
    "logit": "Logit",
    "probit": "Probit",
    "cauchit": "Cauchy",
    "cloglog": "CLogLog",
    "sqrt": "Sqrt",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
}
_POWERS = {1: "identity", 0.5: "sqrt", -1: "inverse", -2: "1/mu^2"}
_BY_CLASS: dict[str, type[Family]] = {
    family.__name__: family for family in (*FAMILIES.values(), NegativeBinomial)
}
_BY_NAME = {name.lower(): family for name, family in _BY_CLASS.items()}
_R_CALL = re.compile(r"\s*([\w. ]+?)\s*(?:\(\s*(?:link\s*=)?\s*[\"']?([^\"')]*)[\"']?\s*\))?\s*")


@dataclass(frozen=True)
class _Slope:
    link: Any

    def __call__(self, eta: Floats, mu: Floats) -> Floats:
        return self.link.inverse_deriv(eta)


def _read_link(link: Any) -> Link:
    if isinstance(link, str) and link.lower() in LINKS:
        return LINKS[link.lower()]
    link = link() if isinstance(link, type) else link
    if not hasattr(link, "inverse_deriv"):
        raise OptionError(f"link must be one of {listed(LINKS, 10)} or a statsmodels link, not {link!r}.")
    title = type(link).__name__.lower().replace("_", "")
    name = next((name for name, cls in _LINK_CLASSES.items() if cls.lower() == title), None)
    name = name or _POWERS.get(getattr(link, "power", 0))
    return LINKS[name] if name else Link(type(link).__name__, link, link.inverse, _Slope(link))


def read_family(family: Any, link: Any = None) -> Family:
    """From a name, R's call such as ``"binomial(link='probit')"``, or a statsmodels family."""
    if isinstance(family, str):
        match = _R_CALL.fullmatch(family)
        name = re.sub("[._ ]", "", match[1].lower()) if match else ""
        quasi = name in ("quasibinomial", "quasipoisson")
        if match and (cls := _BY_NAME.get(name.removeprefix("quasi") if quasi else name)):
            return cls(_read_link(link or match[2] or cls.default_link), quasi)
    else:
        given = family() if isinstance(family, type) else family
        if (cls := _BY_CLASS.get(type(given).__name__)) and hasattr(given, "link"):
            if cls is NegativeBinomial:
                return NegativeBinomial(
                    _read_link(link or given.link), theta=1 / given.alpha, estimated=False
                )
            return cls(_read_link(link or given.link))
        family = type(given).__name__
    names = [
        *(each.title for each in FAMILIES.values()),
        "quasibinomial",
        "quasipoisson",
        "negative.binomial",
    ]
    raise OptionError(f"family must be one of {listed(names, 10)} or its statsmodels family, not {family!r}.")


def to_statsmodels(family: Family) -> Any:
    from statsmodels.genmod import families

    name = family.link.name
    link = getattr(families.links, _LINK_CLASSES[name])() if name in _LINK_CLASSES else family.link.forward
    options = {"alpha": 1 / family.theta} if isinstance(family, NegativeBinomial) else {}
    made = getattr(families, type(family).__name__)(link, check_link=False, **options)
    made.safe_links = [type(link)]  # Or R's default link for Gamma would draw a warning.
    return made
