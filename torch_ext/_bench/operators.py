"""What the benchmark can time, by name."""

from math import inf

from .._operators import TABLE, norm_of_order
from .._takeovers import takeovers

# Each of our operators, and the norms with kernels of their own.
OPERATORS = TABLE | {"vector_norm_1": norm_of_order(1), "vector_norm_inf": norm_of_order(inf)}
# Plain torch under the default override, with the name of its takeover.
OVERRIDDEN = {f"aten::{name}": name for name in takeovers()}
NAMES = [*OPERATORS, *OVERRIDDEN]
