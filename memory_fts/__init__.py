"""Long-term memory for AI agents, in one SQLite file."""

from .admin.doctor import DoctorReport
from .admin.recovery import Recovered
from .admin.stats import Stats
from .admin.tokens import Token
from .memories.provenance import Trace
from .model.errors import (
    BusyError,
    InvalidInputError,
    MemoryFtsError,
    NotFoundError,
    OutdatedError,
    StorageError,
)
from .model.imports import ImportReport
from .model.records import Hit, Memory, Stored
from .model.results import Changes, Details, Forgotten, Similar
from .projects.projects import Project
from .review.findings import Finding
from .review.pruning import Prunable
from .store import MemoryStore
from .store.embedding import EmbedReport
from .store.upkeep import recover
from .sync.report import Synced
from .vectors.model_files import ModelError

__version__ = "0.3.0"

__all__ = [
    "BusyError",
    "Changes",
    "Details",
    "DoctorReport",
    "EmbedReport",
    "Finding",
    "Forgotten",
    "Hit",
    "ImportReport",
    "InvalidInputError",
    "Memory",
    "MemoryFtsError",
    "MemoryStore",
    "ModelError",
    "NotFoundError",
    "OutdatedError",
    "Project",
    "Prunable",
    "Recovered",
    "Similar",
    "Stats",
    "StorageError",
    "Stored",
    "Synced",
    "Token",
    "Trace",
    "recover",
]
