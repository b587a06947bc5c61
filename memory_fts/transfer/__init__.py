"""Moving memories in and out: one reader for each format, the importer and the exporter."""

from typing import Any

from ..model.errors import InvalidInputError

# What a reader gives: where in the input, and either the fields found there or why there are none.
Entry = tuple[str, dict[str, Any] | InvalidInputError]
