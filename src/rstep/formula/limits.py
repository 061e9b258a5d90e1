"""The stated limits, each far above real use."""

MAX_TERMS = 50_000
MAX_PRODUCTS = 750_000
"""The terms formed while a formula is multiplied out, counting repeats."""
MAX_TOKENS = 200_000
MAX_NESTING = 50
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
MAX_BASIS = 1_000
"""The columns of one spline or polynomial."""
MAX_ORDERED_LEVELS = 95
"""As in R: orthogonal polynomials of a higher degree are mostly rounding error."""
MAX_SIZE = 1e150
"""Of the largest number in a column. Its reciprocal is the least, short of 0."""
