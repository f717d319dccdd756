"""Labelled mixtures, features, augmentations and scores for sound event localization and detection.

`seldgen.torch`, which needs PyTorch, has datasets for a `DataLoader`. Bad input raises `ValueError` or
`OSError`, and what the command would print as a notice is a `Notice` warning.
"""

from . import _native, augment
from ._convert import Notice
from ._features import Targets, features, standardise, statistics
from ._labels import read_labels, write_labels
from ._process import set_threads
from ._score import score
from ._synthesizer import Mixture, Synthesizer

__version__: str = _native.VERSION

__all__ = [
    "Mixture",
    "Notice",
    "Synthesizer",
    "Targets",
    "augment",
    "features",
    "read_labels",
    "score",
    "set_threads",
    "standardise",
    "statistics",
    "write_labels",
]
