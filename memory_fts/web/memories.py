"""The view at /."""

from starlette.routing import Route

ROUTES: list[Route] = []
