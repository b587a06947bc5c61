"""The methods that show what needs the owner's eye."""

from ..model import fields
from ..review import findings, pruning
from ..review.findings import Finding
from ..review.pruning import Prunable
from .base import Base


class Reviewing(Base):
    def review(self, *, project: str | None = None, limit: int | None = None) -> list[Finding]:
        """List what needs the owner's eye, the most pressing first. It changes nothing.

        :param project: As in `recall`.
        :param limit: At most this many.
        """
        limit = None if limit is None else fields.parse("count", limit, "limit")
        filters, meaning = self._filters(project, {}), self._engine.meaning
        with self._readable.long_read() as connection:
            found = findings.Review(connection, meaning, filters, self._clock(), self._half_life)
            return found.findings(limit)

    def keep(self, finding: Finding) -> None:
        """Answer a finding with "all is in order", so that it is not raised again.

        :param finding: From `review`. A prunable memory is made fresh and loses a past expiry. A
            new one counts as seen, and so do those of its project that came before it.
        """
        with self._database.write() as connection:
            findings.keep(connection, finding, self._now())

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
