"""Gives each of the user's questions among the hits the answer that it got."""

import re

from ..model import records
from ..model.records import Answer, Hit
from ..storage.sqlfiles import sql
from .search import Search

# A question mark that ends a sentence, or the several lines of something pasted, such as an error.
_ASKS = re.compile(r"\?(?!\w)|[？؟]|\n.*\n")


def attach(search: Search, hits: list[Hit]) -> list[Hit]:
    """Set `answer` on the questions, unless that answer is a hit itself."""
    asking = {h.id: h for h in hits if h.is_turn and h.author == "user" and _ASKS.search(h.content)}
    if asking:
        shown = {hit.id for hit in hits}
        values = search.bindings | {"ids": records.to_json(list(asking))}
        for row in search.connection.execute(sql("turns.answers"), values):
            question, name, content = map(records.decode, row)
            if name not in shown:
                asking[question].answer = Answer(name, content)
    return hits
