"""Generic utilities: arrays, parameter validation, parallelism and compilation."""
