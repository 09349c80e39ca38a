import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geolect.text.characters import END_OF_TEXT, IGNORED, characters, kind_of
from geolect.text.keys import find, intern, run_keys, span_keys
from geolect.text.ragged import Ragged, offsets_of
from geolect.text.tokenizer import tokenize

any_text = st.text(st.characters(exclude_characters="|"), max_size=60)
rows = st.lists(st.lists(st.integers(0, 9), max_size=8), min_size=1, max_size=8)


def words(text):
    return tokenize([text]).to_lists()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sunset at #PrimroseHill with @Ann_B", "sunset at #primrosehill with @ann_b"),
        ("see https://example.org/a?b=c and www.example.org now", "see and now"),
        ("don’t STRASSE Straße ＦＵＬＬ", "don't strasse strasse full"),
        ("İstanbul", "istanbul"),
        ("great:-) <3 ^_^ :)))", "great :-) <3 ^_^ :)"),
        ("ok👍🏽👨‍👩‍👧🇪🇸🇫🇷❤️", "ok 👍🏽 👨‍👩‍👧 🇪🇸 🇫🇷 ❤"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("హైదరాబాద్ లో", "హైదరాబాద్ లో"),
        ("我在合肥", "我 在 合 肥"),
        ("東京タワーにいます", "東 京 タワー にいます"),
        ("เชียงใหม่", "เชี ย ง ให ม่"),
        ("", ""),
    ],
)
def test_tokens(text, expected):
    assert words(text) == expected.split()


def test_bars_part_a_text_into_posts():
    tokens = tokenize(["a b ||| c", "d"])
    assert tokens.to_lists() == [["a", "b"], ["c"], ["d"]]
    assert tokens.owners.tolist() == [0, 0, 1]


@given(st.lists(any_text, max_size=6))
def test_a_text_reads_the_same_alone_and_in_a_batch(texts):
    assert tokenize(texts).to_lists() == [words(text) for text in texts]


@given(any_text)
def test_composed_and_decomposed_spellings_agree(text):
    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


@given(any_text)
def test_no_token_is_empty_or_holds_a_space(text):
    assert all(word and not any(map(str.isspace, word)) for word in words(text))


def plain_characters(text):
    text = unicodedata.normalize("NFKC", text).casefold()
    text = text.replace("\0", " ").replace("’", "'").replace("i\u0307", "i")
    part = r"[!-~\xa1-\u0dff]"
    text = re.sub(rf"https?://{part}*|(?<!\w)www\.(?!https?://){part}+", " ", text)
    described = [(ord(letter), kind_of(ord(letter))) for letter in text]
    return [pair for pair in described if pair[1] != IGNORED] + [(0, END_OF_TEXT)]


AWKWARD = [
    "http://",
    "HTTPS://",
    "http:/",
    "www.",
    "WWW",
    "ｗｗｗ．",
    *" .a_5é東ะİßΐ…’\0\xad\u0307",
]
awkward_text = st.lists(st.sampled_from(AWKWARD) | st.characters(), max_size=12).map("".join)


@given(st.lists(awkward_text, max_size=20))
def test_folding_agrees_with_pythons_own(texts):
    codes, kinds = characters(texts)
    expected = [pair for text in texts for pair in plain_characters(text)]
    assert list(zip(codes.tolist(), kinds.tolist(), strict=True)) == expected


def test_every_character_folds_as_in_python():
    texts = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code)) != "Cn"]
    expected = [code for text in texts for code, _ in plain_characters(text)]
    assert characters(texts)[0].tolist() == expected


@given(rows, st.lists(st.integers(1, 4), unique=True))
def test_runs_have_the_keys_of_their_spans(lists, sizes):
    ids = np.array([each for row in lists for each in row], np.int32)
    edged = Ragged(offsets_of(np.array([len(row) for row in lists])), ids).between(77)
    found = run_keys(edged, np.array(sizes, np.int64), 5)
    for number, row in enumerate(lists):
        values = np.array([77, *row, 77], np.int32)
        spans = [(at, at + size) for size in sizes for at in range(len(values) - size + 1)]
        starts, ends = np.array(spans, np.int64).reshape(-1, 2).T.copy()
        assert np.array_equal(
            found.take(np.array([number])).ids, span_keys(values, starts, ends, 5)
        )


def test_a_large_batch_is_merged_from_its_parts():
    texts = [f"word{row % 977} and Ünïcode{row % 13}" for row in range(40_000)]
    assert tokenize(texts).to_lists() == [text.casefold().split() for text in texts]


@given(st.lists(st.integers(0, 2**63 - 1)), st.lists(st.integers(0, 2**63 - 1)))
def test_find_and_intern_agree_with_plain_lookups(known, others):
    keys, table = np.array(known + others + known, np.int64), sorted(set(known))
    found = find(np.array(table, np.int64), keys)
    assert found.tolist() == [table.index(key) if key in table else -1 for key in keys.tolist()]
    ids, firsts = intern(keys)
    assert keys[firsts].tolist() == list(dict.fromkeys(keys.tolist()))
    assert (keys[firsts][ids] == keys).all()


@given(rows, st.data())
def test_pooled_counts_are_dense_sums(lists, data):
    groups = np.array([data.draw(st.integers(0, 2)) for _ in lists])
    ids = np.array([each for row in lists for each in row], np.int32)
    ragged = Ragged(offsets_of(np.array([len(row) for row in lists])), ids)
    expected = np.zeros((3, 10))
    np.add.at(expected, (groups[ragged.rows], ids), 1)
    assert (ragged.counts(10).pooled(groups, 3).in_order().to_scipy().toarray() == expected).all()
