import os
import sys

from .cli import main

# Clients start us with -E, and the processes that we start must ignore PYTHONPATH too.
if sys.flags.ignore_environment:
    os.environ.pop("PYTHONPATH", None)
main()
