"""statsmodels in and out: the only layer that knows its internals and versions."""
