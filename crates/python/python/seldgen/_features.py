"""What a network reads and what it is taught."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._convert import Floats, Labels, Path, changeable, floats, rows

Kind = Literal["logmel-iv", "logmel-gcc", "salsa-lite", "einv2"]
Padding = Literal["reflect", "zeros"]
Form = Literal["accdoa", "multi-accdoa", "multi-accdoa-distance", "trackwise"]

FEATURE_AXES = "channel, time, bin"
STATISTICS_AXES = "mean and deviation, channel, bin"


def features(
    audio: ArrayLike | Path,
    kind: Kind = "logmel-iv",
    *,
    rate_hz: float = _native.RATE_HZ,
    padding: Padding = "reflect",
) -> Floats:
    """The features of `seldgen features`, as f32 of [channel, time, bin], not standardised.

    Args:
        audio: A file, or floats of [channel, sample] with full scale at 1. FOA is W, Y, Z, X in SN3D.
        kind: `"logmel-iv"` and `"einv2"` are for FOA, and the others for MIC.
        rate_hz: An array's sample rate. Others than 24 kHz are resampled.
        padding: What lies before the start: as up to librosa 0.8, or `"zeros"` as from 0.9 on.
    """
    if isinstance(audio, str | os.PathLike):
        return _native.features_of_file(audio, kind, padding)
    samples = np.asarray(audio)
    if samples.dtype.kind != "f":
        raise ValueError(f"audio must be floats with full scale at 1, not {samples.dtype}")
    return _native.features_of_array(floats("audio", samples, "channel, sample"), rate_hz, kind, padding)


def statistics(recordings: Iterable[ArrayLike]) -> Floats:
    """The mean and deviation of some recordings' features, as [2, channel, bin]. One is held at a time."""
    return _native.statistics(floats("features", own, FEATURE_AXES) for own in recordings)


def standardise(features: ArrayLike, statistics: ArrayLike, *, copy: bool = True) -> Floats:
    """Takes the mean from features, or a batch of them, and divides by the deviation.

    With `copy=False`, contiguous f32 is changed in place.
    """
    own, batch = changeable("features", features, FEATURE_AXES, copy=copy)
    _native.standardise(batch, floats("statistics", statistics, STATISTICS_AXES))
    return own


@dataclass(frozen=True)
class Targets:
    """How a frame's sources are laid out in a target and in a network's output.

    With K classes, and the last axis varying fastest:

    - `"accdoa"`: both are [xyz, K].
    - `"multi-accdoa"`: the target is [6 slots, active and xyz, K], for the ADPIT loss, and the output is
      [3 tracks, xyz, K].
    - `"multi-accdoa-distance"`: the same, with the distance in metres after each xyz.
    - `"trackwise"`: both are [3 tracks, K and then xyz], with the classes as logits in the output.

    >>> targets = Targets(13, "accdoa")
    >>> targets.decode(targets.encode([[0, 2, 0, 0, 0]], frames=1)).tolist()
    [[0.0, 2.0, 0.0, 1.0, 0.0, 0.0, 0.0]]
    """

    classes: int
    form: Form = "multi-accdoa"

    def __post_init__(self) -> None:
        _native.widths(self)

    @property
    def width(self) -> int:
        """The values in a frame of a target."""
        return _native.widths(self)[0]

    @property
    def output_width(self) -> int:
        """The values in a frame of an output."""
        return _native.widths(self)[1]

    def encode(self, labels: ArrayLike, frames: int) -> Floats:
        """The target, as [frame of 100 ms, value], for rows of labels. Those past `frames` are dropped."""
        return _native.encode(self, rows("labels", labels), frames)

    def decode(self, output: ArrayLike, threshold: ArrayLike = _native.USUAL_THRESHOLD) -> Labels:
        """The sources in an output of [frame, value], with one threshold or one for each class.

        Returns:
            The rows of `seldgen predict`: frame, class, 0, x, y, z, and the distance in metres or 0.
        """
        thresholds = np.ravel(threshold) if np.ndim(threshold) else np.full(self.classes, threshold)
        return _native.decode(self, floats("output", output, "frame, value"), thresholds.tolist())
