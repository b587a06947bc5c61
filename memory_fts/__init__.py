"""Long-term memory for AI agents, in one SQLite file."""

from .model.errors import (
    BusyError,
    InvalidInputError,
    MemoryFtsError,
    NotFoundError,
    OutdatedError,
    StorageError,
)
from .model.records import Hit, Memory, Stored
from .store import MemoryStore

__version__ = "0.1.0"

__all__ = [
    "BusyError",
    "Hit",
    "InvalidInputError",
    "Memory",
    "MemoryFtsError",
    "MemoryStore",
    "NotFoundError",
    "OutdatedError",
    "StorageError",
    "Stored",
]
