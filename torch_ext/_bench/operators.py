"""What the benchmark can time, by name: each operator, and the norms with kernels of their own."""

from math import inf

from .._operators import TABLE, norm_of_order

OPERATORS = TABLE | {"vector_norm_1": norm_of_order(1), "vector_norm_inf": norm_of_order(inf)}
