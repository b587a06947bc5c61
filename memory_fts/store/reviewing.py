"""The methods that show what needs the owner's eye."""

from ..admin import pruning
from ..admin.pruning import Prunable
from .base import Base


class Reviewing(Base):
    def prune(self, *, apply: bool = False, project: str | None = None) -> list[Prunable]:
        """List the faded, expired and repeatedly useless memories.

        :param apply: Hide them too.
        :param project: As in `recall`.
        """
        project = self._project(project)
        with self._database.long_read() as connection:
            found = pruning.find(connection, project, self._clock(), self._half_life)
        if apply:
            pruning.hide(self._database, found, self._now())
        return found
