"""Simulated tables: the default method's training data, and a customer table for examples."""

from ._customers import make_customers
from ._simulator import KINDS, SimulatedTable, make_table

__all__ = ["KINDS", "SimulatedTable", "make_customers", "make_table"]
