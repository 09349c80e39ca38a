"""The LocKDE paper's tables and sweeps, as docs/papers.md reports them: with private=false.

Usage: lockde_experiments.py [PART...]

Parts: table1, random-split, table2, figure5, figure8, simulations and fasttext.
Without any, all but fasttext run.
"""

import json
import sys
from functools import partial
from itertools import product

import harness
from harness import corpus, header, row

import geolect

CORPORA = ("barcelona", "london")
TABLE_1 = ("prior", "nb", "nb-igr", "kl", "kl-igr", "nb-igr-scop", "lockde", "lockde-scop")
TABLE_2 = [
    f"{method}:bandwidth={bandwidth}:weights={weights}"
    for method, bandwidth, weights in product(
        ("lockde", "lockde-scop"), ("scott", "igr"), ("uniform", "igr")
    )
]
FIGURE_5 = [
    f"{method}:pair_mode={mode}:{pairs}"
    for method, mode in product(("nb-igr", "lockde"), ("insert", "replace"))
    for pairs in (
        "pairs=scop",
        *(f"pairs=igr:pair_share={share}" for share in (0.1, 0.2, 0.4, 0.7)),
        "pairs=all",
    )
]
FIGURE_8 = ("lockde", "lockde-scop", "lockde-scop:pair_kind=cooccurrence")


def compare(methods, random_split=False):
    """Run `geolect compare` on each corpus, and print the paper's metrics."""
    for name in CORPORA:
        train, test = corpus(name, "train"), corpus(name, "test")
        split = [test, "--split", "random"] if random_split else ["--test", test]
        options = [part for method in methods for part in ("--method", f"{method}:private=false")]
        summary = json.loads(harness.geolect("compare", train, *split, *options, "--json").output)
        header(
            *(name, "Features", "Median km", "Cell", "0.5 km", "1 km", "5 km"),
            "McNemar's p at 1 km, by author",
        )
        for result in summary["methods"]:
            shares = result["cell_accuracy"], *map(result["within_km"].get, ("0.5", "1", "5"))
            row(
                *(
                    result["method"].replace(":private=false", ""),
                    f"{result['features']:,}",
                    f"{result['median_km']:.3f}",
                ),
                *(f"{share:.3f}" for share in shares),
                f"{result['mcnemar']['p_by_author']:.2g}" if "mcnemar" in result else "best",
            )


def simulations():
    """How many bigrams are selected or dropped otherwise than with 500 simulations and seed 0."""
    header(
        "Corpus", "Simulations", "Seed", "Selected", "Changed, of candidates", "Median km", "1 km"
    )
    for name in CORPORA:
        train, test = (geolect.read(corpus(name, split)) for split in ("train", "test"))
        usual = None
        for count, seed in (500, 0), (200, 0), (1000, 0), (500, 1):
            model = geolect.LocKDESCoP(simulations=count, seed=seed, private=False)
            model.fit(train["text"], train["lat", "lon"], authors=train["author"])
            selected = model.terms_.used[len(model.terms_.vocabulary) :]
            usual = selected if usual is None else usual
            scores = geolect.evaluate(model, test)
            row(
                *(name, f"{count:,}", seed, f"{selected.sum():,} of {len(selected):,}"),
                f"{(selected != usual).mean():.1%}",
                *(f"{scores['median_km']:.3f}", f"{scores['within_km']['1']:.3f}"),
            )


PARTS = {
    "table1": partial(compare, TABLE_1),
    "random-split": partial(compare, TABLE_1, random_split=True),
    "table2": partial(compare, TABLE_2),
    "figure5": partial(compare, FIGURE_5),
    "figure8": partial(compare, FIGURE_8),
    "simulations": simulations,
    "fasttext": partial(compare, ("fasttext", "lockde-scop")),
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or [name for name in PARTS if name != "fasttext"]
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    for name in chosen:
        print(f"\n## {name}")
        PARTS[name]()
