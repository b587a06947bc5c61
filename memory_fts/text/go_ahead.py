"""Words with which a user greets an agent or tells it to go on, and which name no topic."""

import re

_GO_AHEAD = re.compile(
    r"\b(?:y|yes|yeah|yep|yup|no|nope|ok|okay|sure|fine|great|good|cool|nice|perfect|right|lgtm"
    r"|sounds|looks|please|pls|thanks?|hi|hello|hey|go|going|ahead|continue|proceed|carry|keep"
    r"|resume|retry|try|again|next|now|done|let'?s|implement|apply|fix|plan|option|step|both|\d+)\b"
    r"|好的?|可以|继续|行|谢谢|是的?|对",
    re.IGNORECASE,
)


def without_go_ahead(text: str) -> str:
    return _GO_AHEAD.sub(" ", text)
