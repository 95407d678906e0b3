"""Fitting the judge's weights. This is not part of the installed package."""
