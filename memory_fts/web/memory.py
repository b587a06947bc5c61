"""The view at /memory."""

from starlette.routing import Route

ROUTES: list[Route] = []
