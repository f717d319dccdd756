"""What users give, in the form that the extension module takes."""

import json
import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Path = str | os.PathLike[str]
Paths = Path | Sequence[Path]
#: `"starss"`, a class map, names as a list or with commas, or their number.
Classes = Path | Sequence[str] | int
#: `"dst"`, `"none"`, or the tables of a recipe's `augment`.
Augment = str | Mapping[str, Mapping[str, Any]]
Floats = NDArray[np.float32]
Labels = NDArray[np.float64]


class Notice(UserWarning):
    """Something that you should know about the inputs."""


def tell(notices: Iterable[str], *, callers: int = 1) -> None:
    """Warns at the line that called the package, which is so many `callers` above."""
    for notice in notices:
        warnings.warn(notice, Notice, stacklevel=callers + 2)


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return _plain(key, value.tolist())
    if isinstance(value, Mapping):
        return {name: _plain(name, own) for name, own in value.items() if own is not None}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | set | frozenset):
        return [_plain(key, own) for own in value]
    is_number = isinstance(value, int | float) and abs(value) < 2**63
    if is_number or isinstance(value, str):
        return value
    limit = ": numbers must be finite and below 2**63" if isinstance(value, int | float) else ""
    raise ValueError(f"{key} cannot be {value!r}{limit}")


def keywords(**keys: Any) -> str:
    """The keys of a recipe as JSON. Those that are `None` are left out."""
    return json.dumps(_plain("", keys))


def flags_as_keys(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Two flags of `seldgen synth` are the opposites of their keys."""
    plain = dict(keys)
    for key in ("turn", "same_class_overlap"):
        if plain.pop(f"no_{key}", False):
            plain[key] = False
    return plain


def position(index: int, count: int, what: str, *, limit: int | None = None) -> int:
    """An index from 0, given one that may count from the end. It may reach past `count` up to `limit`."""
    index = operator.index(index)
    if not -count <= index < (limit or count):
        raise IndexError(f"there is no index {index} among {count} {what}")
    return index + count if index < 0 else index


def _with_axes(name: str, array: NDArray[Any], axes: str) -> NDArray[Any]:
    if array.ndim != len(axes.split(",")) or array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be real numbers as [{axes}], not {array.dtype} of shape {array.shape}")
    return array


def floats(name: str, values: ArrayLike, axes: str) -> Floats:
    """An array to read, which is copied only if it is not f32."""
    return np.require(_with_axes(name, np.asarray(values), axes), np.float32, "A")


def changeable(name: str, values: ArrayLike, axes: str, *, copy: bool) -> tuple[Floats, Floats]:
    """An array to change in place, with or without a first axis of examples, and a view that has one."""
    array = np.asarray(values)
    _with_axes(name, array, f"example, {axes}" if array.ndim > len(axes.split(",")) else axes)
    own = array.astype(np.float32, order="C") if copy else np.require(array, np.float32, ["C", "A", "W"])
    return own, own if own.ndim > len(axes.split(",")) else own[np.newaxis]


def rows(name: str, labels: ArrayLike) -> Labels:
    """Labels as [row, column]. `numpy.loadtxt` gives a file of one row or none with a single axis."""
    array = np.asarray(labels)
    array = np.atleast_2d(array) if array.ndim == 1 else array
    return np.require(_with_axes(name, array, "row, column"), np.float64, "A")
