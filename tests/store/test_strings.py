"""Strings in bulk, against Python's lists and dicts."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from timeclust.store.record import Strings
from timeclust.store.string_table import Interner
from timeclust.store.strings import locate, numbered

pytestmark = pytest.mark.kernels

# Some are longer than a vector.
TEXTS = st.lists(st.lists(st.sampled_from(["a", "b", "é", "\0", "x" * 31]), max_size=5).map("".join), max_size=20)


@given(TEXTS, TEXTS)
@example([f"é{n}" for n in range(9000)], [])
def test_strings_are_numbered_and_found(texts, others):
    ids, distinct = numbered(Strings.of(texts * 2))
    assert (distinct.tolist(), distinct[ids].tolist()) == (list(dict.fromkeys(texts)), texts * 2)
    place = {text: at for at, text in enumerate(texts)}
    found = locate(Strings.of(others + texts), Strings.of(texts))
    assert found.tolist() == [place.get(text, -1) for text in others + texts]


@given(st.lists(TEXTS, max_size=6))
def test_a_table_keeps_its_ids_as_it_grows(batches):
    interner = Interner()
    id_of = {}
    for texts in batches:
        assert interner.add(Strings.of(texts)).tolist() == [id_of.setdefault(text, len(id_of)) for text in texts]
    assert interner.strings().tolist() == list(id_of)
