"""The inference methods. Each maps a table and a configuration to a `Result`."""

from ._calibrated._method import CalibratedMethod
from ._rank import infer_rank
from ._trace._method import TraceMethod

__all__ = ["CalibratedMethod", "TraceMethod", "infer_rank"]
