"""Records as text in the layout of R, as markup and as plots."""
