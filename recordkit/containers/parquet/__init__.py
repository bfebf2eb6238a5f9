"""Parquet as a third kind of record file: each row is read as an Example, and its offset is its number.

pyarrow is an extra, so this package is imported only once a Parquet file has been met.
"""

from recordkit.core.errors import import_extra

import_extra("pyarrow", "parquet")
