"""Only the owner's own browser gets in."""

from urllib.parse import urlsplit

from memory_fts.core import limits
from memory_fts.storage import copies
from memory_fts.web.app import Keys

from ..helpers import eventually
from ..release.release_2 import copy_of_store
from .conftest import browsing
from .tab import ask


def root_and_origin(address):
    parts = urlsplit(address)
    return ask(address, f"/?{parts.query}").headers["Location"], f"http://{parts.netloc}"


def test_the_key_the_host_and_the_origin_are_checked(browse):
    address = browse()
    root, origin = root_and_origin(address)
    style = f"{root}static/style.css"
    assert origin.startswith("http://127.0.0.1:")
    assert "default-src 'none'" in ask(address, style).headers["Content-Security-Policy"]
    for path in ("/", "/?key=", "/?key=%C3%A9", "/static/style.css", f"{root[:-2]}/", "/%C3%A9/"):
        assert ask(address, path).status == 403
    assert ask(address, style).status == ask(address, style, Host="localhost:9").status == 200
    assert ask(address, style, Host="example.com").status == 403
    assert ask(address, style, Origin="http://example.com").status == 403
    for other in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        assert ask(address, f"{root}undo", {}, **other).status == 403
    assert ask(address, f"{root}undo", {}, Origin=origin).status == 303
    assert ask(address, f"{root}undo").status == 405
    huge = {"Origin": origin, "Content-Length": str(limits.MESSAGE_BYTES + 1)}
    assert ask(address, f"{root}undo", {}, **huge).status == 413


def test_each_run_has_its_own_key_and_read_only_refuses_every_change(browse, store):
    address = browse()
    with browsing(store.path, "--read-only") as other:
        root, origin = root_and_origin(other)
        assert ask(address, root).status == 403
        refused = ask(other, f"{root}undo", {}, Origin=origin)
    assert refused.status == 403 and "--read-only" in refused.text


def test_read_only_creates_no_store(tmp_path):
    with browsing(tmp_path / "mistyped.db", "--read-only") as address:
        assert not address
    assert not (tmp_path / "mistyped.db").exists()


def test_read_only_shows_an_older_store_without_upgrading_it(path):
    before = copy_of_store(path).read_bytes()
    with browsing(path, "--read-only") as address:
        root, _ = root_and_origin(address)
        assert "<mark>Metric</mark> units" in ask(address, f"{root}?q=metric").text
        for view in ("activity", "review", "overview?prompt=metric"):
            eventually(lambda view=view: "data-poll" not in ask(address, root + view).text)
            shown = ask(address, root + view)
            assert shown.status == 200 and "Cannot use" not in shown.text
    assert path.read_bytes() == before and not copies.beside(path)


def test_the_key_that_starts_the_browser_works_once():
    keys = Keys()
    ticket = keys.ticket
    assert not keys.is_key(ticket) and keys.redeem(ticket) and not keys.redeem(ticket)
