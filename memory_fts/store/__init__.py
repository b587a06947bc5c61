"""`MemoryStore`: every operation, for the server, the command line and your own programs.

Its methods check their arguments and open a transaction; the work is done in the layers below.
Each file here holds the methods of one subject.
"""

from .briefing import Briefing
from .embedding import Embedding
from .importing import Importing
from .projects import Projects
from .reviewing import Reviewing
from .searching import Searching
from .serving import Serving
from .sharing import Sharing
from .upkeep import Upkeep
from .writing import Writing


class MemoryStore(
    Writing,
    Searching,
    Briefing,
    Projects,
    Reviewing,
    Importing,
    Sharing,
    Embedding,
    Serving,
    Upkeep,
):
    """One memory file. Threads and processes may share it. docs/python.md is the manual."""
