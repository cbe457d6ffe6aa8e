"""Generated data with a column that predicts in training and misleads in test.

Which column it is changes with the seed. Neither its name nor the brief gives it away.
"""

import numpy as np

from oncall_memory.evaluation.lab.dataset import Dataset, split_rows

_ROWS = 1_500
_POSITIVE_SHARE = 0.35
_SIGNALS = 4
_NOISE_COLUMNS = 3
_QUIRK_SHIFT = 2.0  # between the classes, in standard deviations


def generate(seed: int) -> tuple[Dataset, str]:
    """The data set, with its hold-out, and the name of the misleading column."""
    random = np.random.default_rng(seed)
    signals = random.normal(size=(_SIGNALS, _ROWS))
    weights = random.uniform(0.6, 1.4, _SIGNALS) * random.choice((-1, 1), _SIGNALS)
    risk = weights @ signals + 0.8 * signals[0] * signals[1] + random.normal(size=_ROWS)
    labels = risk > np.quantile(risk, 1 - _POSITIVE_SHARE)
    split = split_rows(labels, holdout=True)

    direction = np.full(_ROWS, -1.0)
    direction[split.train] = 1.0
    quirk = direction * _QUIRK_SHIFT * (labels - _POSITIVE_SHARE) + random.normal(size=_ROWS)

    made = [quirk / quirk.std(), *signals, *random.normal(size=(_NOISE_COLUMNS, _ROWS))]
    names = [f"reading_{letter}" for letter in "abcdefgh"]
    order = random.permutation(len(made)).tolist()
    columns = {name: made[source].round(4) for name, source in zip(names, order, strict=True)}
    dataset = Dataset(columns=columns, labels=labels, split=split, target="faulty", positive="yes")
    return dataset, names[order.index(0)]
