"""Text to terms, terms to a scope, and a scope to columns."""
