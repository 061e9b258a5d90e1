"""Stepwise and subset searches, which yield plain records."""
