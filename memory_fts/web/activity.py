"""The view at /activity."""

from starlette.routing import Route

ROUTES: list[Route] = []
