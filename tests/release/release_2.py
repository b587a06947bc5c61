"""The files that release 2d08f52 made; make_format_2.py tells their story."""

from .releases import Release

_release = Release("format-2")
FILES, EXPORT, TOKENS = _release.files, _release.export, _release.tokens
copy_of_store, id_of, assert_whole = _release.copy_of_store, _release.id_of, _release.assert_whole
