"""The examples of `seldgen train`, as datasets for PyTorch.

An example is a pair of f32 tensors: standardised, augmented features of [channel, time, bin], and a target of
[label frame, value]. It follows from the seed, the epoch and its index alone, so workers and ranks that are
given different indices never draw the same one. Call `set_epoch` before each pass, as on a
`DistributedSampler`.
"""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch.utils.data import Dataset, get_worker_info

from . import _native
from ._convert import (
    Augment,
    Classes,
    Floats,
    Labels,
    Path,
    Paths,
    flags_as_keys,
    floats,
    keywords,
    position,
    tell,
)
from ._features import STATISTICS_AXES, Form, Kind, Padding, Targets

__all__ = ["FreshDataset", "Recording", "StoredDataset"]

Example = tuple[torch.Tensor, torch.Tensor]


class _Examples(Dataset[Example]):
    """What stored and fresh examples share."""

    def __init__(self, keys: str, statistics: ArrayLike | None, form: Form, **common: Any) -> None:
        self._keys, self._common = keys, keywords(folder=os.getcwd(), form=form, **common)
        given = None if statistics is None else floats("statistics", statistics, STATISTICS_AXES)
        self._native = self._open(given, None)
        # Shared, so that it reaches workers that outlive an epoch.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()
        #: The layout of the targets, which also decodes a network's output.
        self.targets = Targets(len(self.classes), form)
        tell(self._native.notices, callers=2)

    def _open(self, statistics: Floats | None, spill: Path | None) -> _native.Examples:
        raise NotImplementedError

    def _first_number(self, epoch: int) -> int:
        return 0

    def __len__(self) -> int:
        return self._native.count

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_native": (self.statistics, self._native.spill)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._native = self._open(*state["_native"])
        for value in state.values():
            if isinstance(value, torch.Tensor):
                value.share_memory_()

    @property
    def classes(self) -> list[str]:
        """The name of each class, by index."""
        return self._native.classes

    @property
    def statistics(self) -> Floats:
        """What the features are standardised with. Keep it with the model, and give it to other datasets."""
        return self._native.statistics

    def set_epoch(self, epoch: int) -> None:
        """Chooses the epoch's crops, augmentations and fresh mixtures. Call it before iterating a loader."""
        if epoch < 0:
            raise ValueError(f"the epoch is {epoch}, but counts from 0")
        self._epoch.fill_(epoch)

    def __getitem__(self, index: int) -> Example:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Example]:
        """A loader asks for its batches in this way, which lets mix-up pair their examples."""
        if get_worker_info() is not None:
            _native.set_threads(1)
        epoch = int(self._epoch)
        numbers = [self._first_number(epoch) + position(index, len(self), "examples") for index in indices]
        features, targets = map(torch.from_numpy, self._native.batch(epoch, numbers))
        return list(zip(features, targets, strict=True))


class Recording(NamedTuple):
    """A whole recording, to predict and score.

    Attributes:
        name: That of its files.
        chunks: Standardised features of [chunk, channel, time, bin]. The last chunk is padded.
        frames: Its label frames. A network's output beyond them is for the padding.
        labels: Its references.
    """

    name: str
    chunks: torch.Tensor
    frames: int
    labels: Labels


class StoredDataset(_Examples):
    """Back-to-back chunks of datasets in DCASE's layout, without what is left at a recording's end.

    Args:
        data: One dataset or several.
        role: As `seldgen train` divides them: `"test"` is fold 4, and `"validation"` is held out of the rest.
        validation_share: About how much is held out. With 0, all but the test fold is trained on.
        crops: With `"random"` there are as many examples, but each lies anywhere in its recording.
        cache: The folder of features, which processes and `seldgen train --cache` may share. By default
            `seldgen` in `$XDG_CACHE_HOME` or `~/.cache`. It takes 0.3 GB an hour, and may be deleted.
        statistics: By default those of the recordings with the role `"train"`, whatever `role` is.
        augment: `"none"`, `"dst"`, or tables as for `seldgen.augment.Pipeline`.
        kind: The kind of the features.
        padding: As for `seldgen.features`.
        form: The form of the targets.
        frames: The label frames of 100 ms in an example.
        classes: Those of data that records none. By default STARSS's.
        seed: The root of crops and augmentations.
    """

    def __init__(
        self,
        data: Paths,
        role: Literal["train", "validation", "test"] = "train",
        *,
        validation_share: float = 0.1,
        crops: Literal["fixed", "random"] = "fixed",
        cache: Path | None = None,
        statistics: ArrayLike | None = None,
        augment: Augment = "none",
        kind: Kind = "logmel-iv",
        padding: Padding = "reflect",
        form: Form = "multi-accdoa",
        frames: int = 50,
        classes: Classes | None = None,
        seed: int = 0,
    ) -> None:
        if cache is None:
            cache = os.path.join(
                os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "seldgen"
            )
        keys = keywords(data=data, role=role, validation_share=validation_share, crops=crops, cache=cache)
        super().__init__(
            keys,
            statistics,
            form,
            augment=augment,
            kind=kind,
            padding=padding,
            frames=frames,
            classes=classes,
            seed=seed,
        )

    def _open(self, statistics: Floats | None, spill: Path | None) -> _native.Examples:
        return _native.Examples.stored(self._common, self._keys, statistics)

    def recordings(self) -> Iterator[Recording]:
        """Each recording whole and without augmentation, cut as `seldgen predict` cuts it."""
        for index, name in enumerate(self._native.names):
            chunks, frames, labels = self._native.recording(index)
            yield Recording(name, torch.from_numpy(chunks), frames, labels)


class FreshDataset(_Examples):
    """Examples of mixtures that are rendered when they are asked for. Each epoch has new ones.

    Test clips are never used. Each example is the end of a mixture that is a second longer. With
    `duration=10`, a mixture gives two neighbouring examples, and they are those of `seldgen train`.

    Args:
        rirs: Room responses, as for `seldgen.Synthesizer`.
        clips: Labelled clips, likewise.
        length: The examples in an epoch. The default is an hour of sound.
        statistics: By default those of the first 20 minutes of mixtures.
        augment: `"none"`, `"dst"`, or tables as for `seldgen.augment.Pipeline`.
        kind: The kind of the features, which decides between FOA and MIC.
        padding: As for `seldgen.features`.
        form: The form of the targets.
        frames: The label frames of 100 ms in an example.
        classes: Selects classes and fixes their order. By default they follow from the clips.
        seed: The root of all draws. Give every rank the same.
        **keys: Any key of a training recipe's `fresh` table, such as `rooms`, `snr` or `simulated_rooms`.
    """

    def __init__(
        self,
        *,
        rirs: Paths | None = None,
        clips: Paths,
        length: int = 720,
        statistics: ArrayLike | None = None,
        augment: Augment = "none",
        kind: Kind = "logmel-iv",
        padding: Padding = "reflect",
        form: Form = "multi-accdoa",
        frames: int = 50,
        classes: Classes | None = None,
        seed: int = 0,
        **keys: Any,
    ) -> None:
        if length < 1:
            raise ValueError(f"length is {length}, but must be at least 1")
        self._length = length
        # By all workers, since the epoch was set.
        self._drawn = torch.zeros((), dtype=torch.int64).share_memory_()
        own = keywords(rirs=rirs, clips=clips, **flags_as_keys(keys))
        super().__init__(
            own,
            statistics,
            form,
            augment=augment,
            kind=kind,
            padding=padding,
            frames=frames,
            classes=classes,
            seed=seed,
        )

    def _open(self, statistics: Floats | None, spill: Path | None) -> _native.Examples:
        return _native.Examples.fresh(self._common, self._keys, statistics, spill)

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._drawn.zero_()

    def __getitems__(self, indices: Sequence[int]) -> list[Example]:
        # Half an epoch more allows for a look at the data, and for batches that workers make ahead.
        if self._drawn.add_(len(indices)) > 1.5 * self._length:
            tell(["these examples are no longer fresh: call the dataset's set_epoch before each pass"])
        return super().__getitems__(indices)

    def _first_number(self, epoch: int) -> int:
        return epoch * self._length

    def __len__(self) -> int:
        return self._length
