"""From word counts to the network's input, which stays sparse throughout."""

from dataclasses import dataclass, replace

import numpy as np

from geolect.methods.geonn.recipe import InputKind
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.threads import spans
from geolect.text.ragged import Counts

_ROWS_AT_A_TIME = 4096


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The `rows` of `inputs` and `targets` (label codes, or scaled points) that are meant."""

    inputs: Counts
    targets: Floats | Ints
    rows: Ints


def inverse_document_frequencies(counts: Counts) -> Floats:
    """Smoothed as scikit-learn's `TfidfVectorizer` smooths them."""
    holders = np.zeros(counts.width, np.int64)
    for span in spans(len(counts), _ROWS_AT_A_TIME):
        holders += np.bincount(counts[span].ids, minlength=counts.width)
    return (np.log((1 + len(counts)) / (1 + holders)) + 1).astype(np.float32)


def weighted(counts: Counts, kind: InputKind, idf: Floats) -> Counts:
    """TF-IDF is sublinear and of unit length. For embeddings, each row sums to 1: an average."""
    if kind == "counts":
        return counts
    if kind == "binary":
        return counts.presence()
    values = np.empty_like(counts.values)
    for span in spans(len(counts), _ROWS_AT_A_TIME):
        part = counts[span]
        rows = part.pattern.rows
        if kind == "tfidf":
            raw = (1 + np.log(part.values)) * idf[part.ids]
            totals = np.sqrt(np.bincount(rows, raw * raw))
        else:
            raw, totals = part.values, np.bincount(rows, part.values)
        values[counts.offsets[span.start] : counts.offsets[span.stop]] = raw / totals[rows]
    return replace(counts, values=values)


def read_embeddings(path: str, words: list[str]) -> tuple[Ints, Floats]:
    """The positions of the `words` that a word2vec, GloVe or fastText text file has, and their
    vectors. Case is ignored: the first spelling wins, and such files list the commonest first."""
    from xopen import xopen

    wanted = {word: position for position, word in enumerate(words) if word}
    found: dict[int, Floats] = {}
    problem = f"{path} must hold a word and its numbers on each line, as text"
    with xopen(path, encoding="utf-8", errors="replace") as file:
        for number, line in enumerate(file, 1):
            word, _, numbers = line.partition(" ")
            is_header = number == 1 and word.isdecimal() and numbers.strip().isdecimal()
            if is_header or word.lower() not in wanted:
                continue
            try:
                found[wanted.pop(word.lower())] = np.array(numbers.split(), np.float32)
            except ValueError:
                raise GeolectError(f"{problem}, and line {number} does not") from None
    if not found:
        raise GeolectError(f"{problem}, and none of its words is in the posts")
    lengths = {len(vector) for vector in found.values()}
    if len(lengths) > 1 or 0 in lengths or not all(np.isfinite(v).all() for v in found.values()):
        raise GeolectError(f"{problem}, with equally many finite numbers for each word")
    positions = sorted(found)
    return np.array(positions), np.stack([found[position] for position in positions])
