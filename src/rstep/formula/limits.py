"""The stated limits, each far above real use."""

MAX_TERMS = 50_000
MAX_NESTING = 50
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
