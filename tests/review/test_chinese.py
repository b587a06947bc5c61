"""A change of address, as people write it in Chinese. The wording decides, without a model."""

import pytest

from ..helpers import fill

OLD = "用户住在北京朝阳区"


@pytest.mark.parametrize(
    ("text", "replaces"),
    [
        ("用户搬到了上海浦东", True),
        ("用户已经搬去深圳了", True),
        ("用户上个月搬家了，现在住在杭州西湖区", True),
        ("用户现在住在成都", True),
        ("用户的姐姐搬到了成都", False),
        ("用户的父母住在西安", False),
    ],
)
def test_a_move_outdates_the_address_of_whoever_moved(store, text, replaces):
    fill(store, [{"content": OLD, "created_at": "2020-01-01"}])
    stored = store.store(text)
    if replaces:
        assert [other["content"] for other in stored.similar] == [OLD]
    assert store.recall("北京朝阳区")[0].newer == (stored.id if replaces else None)


def test_a_move_in_the_first_person_is_marked_when_both_are_found(store):
    fill(store, [{"content": "我住在北京", "created_at": "2020-01-01"}])
    moved = store.store("我搬到了上海")
    assert {hit.newer for hit in store.recall("北京 上海")} == {moved.id, None}
