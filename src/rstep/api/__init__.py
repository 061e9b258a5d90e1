"""The public functions and their results: validate, wire, return."""
