"""The generator."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from . import _native
from ._convert import Floats, Labels, Path, Paths, flags_as_keys, keywords, position, tell

_MAX_MIXTURES = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """One scene.

    Attributes:
        formats: Its sound in each format that was asked for, as f32 of [channel, sample] at 24 kHz.
        stems: With `stems=True`, each format's parts: `stems["foa"]["events"]`, `"interferers"`, `"noise"`.
        labels: The rows of its label file: frame, class, source, azimuth, elevation, and the distance in cm
            where every position has one.
        stereo_labels: The rows of its label file for stereo, in the form of DCASE 2025.
        plan: Its saved plan, from which all of that follows.
    """

    rate_hz: ClassVar[int] = _native.RATE_HZ

    formats: dict[str, Floats]
    stems: dict[str, dict[str, Floats]]
    labels: Labels
    stereo_labels: Labels
    plan: dict[str, Any]

    @property
    def audio(self) -> Floats:
        """Its sound in the first format that was asked for. In memory, the channels are interleaved."""
        return next(iter(self.formats.values()))

    def __repr__(self) -> str:
        seconds, events = self.audio.shape[1] / self.rate_hz, len(self.plan["events"])
        return f"<Mixture {self.plan['number']}: {seconds:g} s, {events} events, in {self.plan['room']}>"


class Synthesizer:
    """The mixtures of `seldgen synth`, rendered when they are asked for.

    `synthesizer[i]` is the one that the command numbers i + 1, before it is rounded to 16 bits. Its length
    follows from `mixtures` or `hours`. Without either it is the command's 10, but any index works.

    It can be shared between threads, forked and pickled. A pickle holds the settings, not the inputs.

    >>> synthesizer = Synthesizer(rirs="builtin:shoebox", clips="builtin:demo", duration=10, snr=(6, 30))
    >>> synthesizer[0].audio.shape
    (4, 240000)

    Args:
        rirs: Room responses: TAU-SRIR, a SOFA file, a folder with `positions.csv`, or `"builtin:shoebox"`.
        clips: Labelled clips: a folder per class, a list, a catalogue, or `"builtin:demo"`.
        recipe: A file or built-in name. Keywords override it.
        part: Which subset of a recipe that makes several, counted from 1.
        **keys: Any flag of the command or key of its recipes, such as `seed`, `rir_format` or
            `shoebox={"rt60_s": (0.2, 0.6)}`. A range is a pair, a number, or text such as `"6..30"`.
    """

    def __init__(
        self,
        *,
        rirs: Paths | None = None,
        clips: Paths | None = None,
        recipe: Path | None = None,
        part: int | None = None,
        **keys: Any,
    ) -> None:
        self._open(keywords(rirs=rirs, clips=clips, **flags_as_keys(keys)), recipe, part, None)
        tell(self._native.notices)

    def _open(self, keys: str, recipe: Path | None, part: int | None, spill: Path | None) -> None:
        self._native = _native.Synthesizer(keys, recipe, part, spill)
        self._settings = self.settings
        self._skipped: set[str] = set()

    def __getstate__(self) -> tuple[str, Path | None]:
        return self._native.settings, self._native.spill

    def __setstate__(self, state: tuple[str, Path | None]) -> None:
        self._open(state[0], None, None, state[1])

    @property
    def settings(self) -> dict[str, Any]:
        """Every key, with absolute paths. `Synthesizer(**settings)` gives the same mixtures."""
        return dict(json.loads(self._native.settings))

    @property
    def classes(self) -> list[str]:
        """The name of each class, by index."""
        return self._native.classes

    @property
    def rooms(self) -> list[str]:
        """The names of the rooms."""
        return self._native.rooms

    def __len__(self) -> int:
        return self._native.count

    def __iter__(self) -> Iterator[Mixture]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Mixture:
        return self.render(self.plan(index))

    def plan(self, index: int) -> dict[str, Any]:
        """The plan of `self[index]`, without rendering it."""
        limit = None if {"mixtures", "hours"} & self._settings.keys() else _MAX_MIXTURES
        return dict(json.loads(self._native.plan(position(index, len(self), "mixtures", limit=limit) + 1)))

    def render(self, plan: Mapping[str, Any]) -> Mixture:
        """Renders a plan, which may be saved or edited. One that does not fit the inputs is refused."""
        text = keywords(**plan)
        recordings, labels, stereo_labels = self._native.render(text)
        recordings.sort(key=lambda recording: self._settings["format"].index(recording[0]))
        skipped = set(self._native.skipped) - self._skipped
        self._skipped |= skipped
        tell(f"skipped {cause}" for cause in sorted(skipped))
        return Mixture(
            formats={name: audio for name, audio, _ in recordings},
            stems={name: dict(stems) for name, _, stems in recordings if stems},
            labels=labels,
            stereo_labels=stereo_labels,
            plan=json.loads(text),
        )

    def __repr__(self) -> str:
        return f"<Synthesizer: {len(self)} mixtures, {len(self.rooms)} rooms, {len(self.classes)} classes>"
