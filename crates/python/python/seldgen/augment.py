"""Augmentations that move features and targets together.

Each takes features of [channel, time, bin] with their target of [label frame, value], or a batch of both, and
returns both. The features must cover the target's frames exactly. With `copy=False`, contiguous f32 arrays
are changed in place.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Augment, Floats, Labels, changeable, floats, keywords, rows
from ._features import FEATURE_AXES, STATISTICS_AXES, Kind, Targets

__all__ = ["Pipeline", "mask_bins", "mask_frames", "mix", "shift_bins", "shift_frames", "swap", "swap_audio"]

Pair = tuple[Floats, Floats]


def _changed(
    change: Callable[..., None], features: ArrayLike, target: ArrayLike, copy: bool, *arguments: Any
) -> Pair:
    own_features, all_features = changeable("features", features, FEATURE_AXES, copy=copy)
    own_target, all_targets = changeable("target", target, "frame, value", copy=copy)
    change((all_features, all_targets), *arguments)
    return own_features, own_target


def swap(features: ArrayLike, target: ArrayLike, number: int, targets: Targets, *, copy: bool = True) -> Pair:
    """Turns or mirrors the scene. The features must not yet be standardised.

    Swaps are numbered as in `seldgen augment`: 0 changes nothing, FOA has 16, and MIC the first 8.
    """
    return _changed(_native.swap, features, target, copy, number, targets)


def swap_audio(
    audio: ArrayLike, labels: ArrayLike, number: int, format: Literal["foa", "mic"] = "foa"
) -> tuple[Floats, Labels]:
    """The same swap, on audio of [channel, sample] and rows of labels."""
    samples = floats("audio", audio, "channel, sample")
    return _native.swap_audio(samples, rows("labels", labels), number, format)


def shift_frames(features: ArrayLike, target: ArrayLike, frames: int, *, copy: bool = True) -> Pair:
    """Frameshift: moves everything later by some label frames, or earlier, in a circle."""
    return _changed(_native.shift_frames, features, target, copy, frames)


def mask_frames(features: ArrayLike, target: ArrayLike, start: int, stop: int, *, copy: bool = True) -> Pair:
    """Time masking: sets the label frames `start:stop` to the example's lowest value, without labels."""
    return _changed(_native.mask_frames, features, target, copy, start, stop)


def shift_bins(features: ArrayLike, target: ArrayLike, bins: int, *, copy: bool = True) -> Pair:
    """Moves the features up in frequency, or down, and fills the gap by reflection."""
    return _changed(_native.shift_bins, features, target, copy, bins)


def mask_bins(features: ArrayLike, target: ArrayLike, start: int, stop: int, *, copy: bool = True) -> Pair:
    """Sets the bins `start:stop` to the example's lowest value."""
    return _changed(_native.mask_bins, features, target, copy, start, stop)


def mix(
    features: ArrayLike, target: ArrayLike, partners: ArrayLike, ratio: float, *, copy: bool = True
) -> Pair:
    """Moderate mix-up: example i of a batch has the share `ratio`, and example `partners[i]` the rest.

    The one with the larger share keeps its labels. `partners` is a permutation.
    """
    return _changed(_native.mix, features, target, copy, np.ravel(partners).tolist(), ratio)


class Pipeline:
    """Draws augmentations and applies them in order, as `seldgen train` does.

    Args:
        targets: The layout of the targets.
        statistics: With them, features are standardised after the swap and before the rest. Give features as
            they were extracted, since a swap is exact only on those.
        augment: `"dst"` for the DST report's four, or tables such as `{"mixup": {"probability": 0.5}}`. As in
            a recipe, what is not named there is off.
        kind: The kind of the features.
    """

    def __init__(
        self,
        targets: Targets,
        statistics: ArrayLike | None = None,
        augment: Augment = "dst",
        *,
        kind: Kind = "logmel-iv",
    ) -> None:
        own = None if statistics is None else floats("statistics", statistics, STATISTICS_AXES).copy()
        self.__setstate__((keywords(kind=kind, augment=augment), targets, own))

    def __getstate__(self) -> tuple[str, Targets, Floats | None]:
        return self._state

    def __setstate__(self, state: tuple[str, Targets, Floats | None]) -> None:
        self._state, self._native = state, _native.Pipeline(*state)

    def __call__(
        self, features: ArrayLike, target: ArrayLike, seed: int | Sequence[int], *, copy: bool = True
    ) -> Pair:
        """Augments an example or a batch. Mix-up needs a batch.

        The draws follow from `seed` alone, so give each call another, such as `(run, epoch, index)`.
        """
        parts = [operator.index(part) % 2**64 for part in np.ravel(np.asarray(seed, object))]
        return _changed(self._native.apply, features, target, copy, parts)
