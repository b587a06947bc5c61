from .projects import merge as merge
