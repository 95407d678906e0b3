"""The package version. The build reads it from here, and the changelog's first heading names it."""

__version__ = "0.2.0"
