"""The view at /overview."""

from starlette.routing import Route

ROUTES: list[Route] = []
