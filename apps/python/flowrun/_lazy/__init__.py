"""The lazy array. See docs/array.md.

`graph` has the nodes, and turns them into a job. `layout`, `elementwise`, `complex_functions`,
`indexing`, `reductions` and `products` build nodes that mean what NumPy means, and `running` runs
them. `array` is the class that users hold. The `numpy_*` modules answer NumPy's functions, and
register when imported.
"""

from flowrun._lazy import numpy_linalg, numpy_searching, numpy_shapes, numpy_values  # noqa: F401
from flowrun._lazy.array import Array, asarray, compute, open
from flowrun._lazy.graph import Unsupported
from flowrun._lazy.running import PendingSave, options

__all__ = ["Array", "PendingSave", "Unsupported", "asarray", "compute", "open", "options"]
