"""The errors that callers see. Each message is one sentence that names the cause."""


class MemoryFtsError(Exception):
    """Base of every error that this package raises on purpose."""


class InvalidInputError(MemoryFtsError, ValueError):
    """An argument, a setting or an imported record is not allowed."""


class NotFoundError(MemoryFtsError, LookupError):
    """No memory has the given id."""

    def __init__(self, memory_id: str) -> None:
        super().__init__(f"No memory has the id {memory_id}; use an id that a recall returned.")


class OutdatedError(MemoryFtsError):
    """The memory was corrected; `successor` is the id of its current version."""

    def __init__(self, memory_id: str, successor: str) -> None:
        super().__init__(f"Memory {memory_id} was superseded by {successor}; use that id.")
        self.successor = successor


class StorageError(MemoryFtsError):
    """The file cannot be opened, read or written."""


class DamagedError(StorageError):
    """The file is damaged. `recover` puts a backup in its place."""


class ReplacedError(StorageError):
    """Another file took the store's path during the call. That file was not changed."""


class BusyError(StorageError):
    """Another program held the write lock for too long. Nothing was written."""
