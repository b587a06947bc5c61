"""Builds the report of `doctor`, for both the command line and the web page."""

from .admin.doctor import DoctorReport
from .clients.checking import check_clients
from .core.results import StrPath


def report(of_file: DoctorReport | None, database: StrPath | None) -> DoctorReport:
    """Check the clients' setup, and merge the findings with `of_file`, the store's report."""
    known = of_file or DoctorReport(ok=True, faults=[], notes=[], fixed=[])
    clients = check_clients(database)
    faults, notes = known["faults"] + clients.faults, known["notes"] + clients.notes
    return DoctorReport(ok=not faults, faults=faults, notes=notes, fixed=known["fixed"])
