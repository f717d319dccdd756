"""The scorers."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Classes, Labels, Path, keywords, rows, tell

Recordings = Path | Mapping[str, ArrayLike] | Sequence[ArrayLike] | ArrayLike


def _by_name(role: str, given: Any) -> Path | dict[str, Labels]:
    if isinstance(given, str | os.PathLike):
        return given
    if not isinstance(given, Mapping):
        # A list of rows is one recording, and a list of tables is several.
        is_several = isinstance(given, Sequence) and any(np.ndim(own) > 1 for own in given)
        is_arrays = isinstance(given, Sequence) and any(np.size(own) == 0 for own in given)
        given = dict(enumerate(given if is_several or is_arrays else [given]))
    return {str(name): rows(f"{role}[{name!r}]", labels) for name, labels in given.items()}


def score(
    ref: Recordings,
    pred: Recordings,
    *,
    rule: Literal[2023, 2024] = 2023,
    missing: Literal["error", "skip", "miss"] = "error",
    pred_columns: str | None = None,
    classes: Classes | None = None,
) -> dict[str, Any]:
    """Scores predictions as `seldgen score` and the official code do.

    An array may have the columns of any form of file. A distance is in cm after angles, and in m after xyz.

    >>> labels = [[frame, 0, 0, -120, 10] for frame in range(10)]
    >>> score(labels, labels, classes=1)["macro"]["scores"]["F"] > 0.999
    True

    Args:
        ref: A dataset or folder, a dictionary of arrays by name, a list of arrays, or one array.
        pred: The same. Dictionaries pair up with folders by the files' names without `.csv`.
        rule: 2023 (as in 2022: segments of a second), or 2024 (frames, with distance).
        missing: What to do about a reference without a prediction.
        pred_columns: The predictions' columns, such as `"frame,class,x,y,z"`. By default their values decide.
        classes: By default the dataset's if seldgen made it, else the 13 of STARSS.

    Returns:
        The document of `seldgen score --json`. `["macro"]["scores"]["SELD"]` is the figure of the papers.
    """
    keys = keywords(rule=str(rule), missing=missing, pred_columns=pred_columns, classes=classes)
    document = dict(json.loads(_native.score(_by_name("ref", ref), _by_name("pred", pred), keys)))
    tell(document["notices"])
    return document
