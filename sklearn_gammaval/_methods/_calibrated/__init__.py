"""The default method: the grid over every view, its features, and one scoring model."""
