"""How two texts are shown side by side."""

import pytest

from memory_fts.web import marking

LONG = "".join(f"Step {n} of the release is written down here. " for n in range(400))


@pytest.mark.parametrize(
    ("first", "second", "marks"),
    [
        ("Retry if n >= 3", "Retry if n <= 3", ([">"], ["<"])),
        ("会议在周三下午", "会议在周四下午", (["三"], ["四"])),
        ("Do deploy on Friday", "Do not deploy on Friday", ([], ["not"])),
        (f"{LONG}Port 80", f"{LONG}Port 81", (["80"], ["81"])),
        (f"Use npm. {LONG}Port 80", f"Use pnpm. {LONG}Port 81", (["npm", "80"], ["pnpm", "81"])),
        ("Dana is a vegetarian", "Her diet: vegan, no nuts", ([], [])),
    ],
    ids=range(6),
)
def test_the_difference_is_marked_and_near_the_top(first, second, marks):
    sides = marking.side_by_side(first, second)
    assert tuple([text for tag, text in side if tag] for side in sides) == marks
    assert all(sum(len(text) for _, text in side) < 400 for side in sides)
