"""Matches misspelt names with a list, by the cosine of their trigrams' TF-IDF weights. Only the best are kept."""

import numpy as np
import rowfold
import scipy.sparse as sp

NAMES, QUERIES = 5000, 500


def made_up_names(rng: np.random.Generator) -> list[str]:
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    words = ["".join(rng.choice(syllables, rng.integers(3, 5))) for _ in range(2 * NAMES)]
    return [f"{first} {second}" for first, second in zip(words[:NAMES], words[NAMES:], strict=True)]


def tf_idf(texts: list[str]) -> sp.csr_array:
    """A row of length 1 for each text, and a column for each trigram."""
    pairs = [(row, f" {text} "[at : at + 3]) for row, text in enumerate(texts) for at in range(len(text))]
    rows, trigrams = zip(*pairs, strict=True)
    x = sp.csr_array((np.ones(len(rows)), (rows, np.unique(trigrams, return_inverse=True)[1])))
    x.data *= 1 + np.log(len(texts) / np.bincount(x.indices))[x.indices]
    x.data /= np.repeat(np.sqrt((x * x).sum(axis=1)), np.diff(x.indptr))
    return x


def main() -> None:
    rng = np.random.default_rng(0)
    names = made_up_names(rng)
    # Each query is a name that has lost a letter.
    lost = rng.integers(0, 12, QUERIES)
    queries = [name[:at] + name[at + 1 :] for name, at in zip(names, lost, strict=False)]
    x = tf_idf(names + queries)
    known, asked = x[:NAMES], x[NAMES:]

    best = rowfold.matmul(asked, known.T, above=0.5, top_k=1).tocoo()

    for query, name, score in zip(best.row[:3], best.col, best.data, strict=False):
        print(f"{queries[query]!r} is {names[name]!r}, with a cosine of {score:.2f}")
    found = np.count_nonzero(best.row == best.col)
    assert found > 0.99 * QUERIES
    print(f"{best.nnz} scores kept of {rowfold.count(asked, known.T).entries}; {found} of {QUERIES} names were found")


if __name__ == "__main__":
    main()
