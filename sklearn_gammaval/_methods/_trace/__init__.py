"""The paper's own method: a gamma density from the traces of a grid of factorizations."""
