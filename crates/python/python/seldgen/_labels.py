"""Label files."""

from numpy.typing import ArrayLike

from . import _native
from ._convert import Classes, Labels, Path, keywords, rows


def read_labels(path: Path, *, columns: str | None = None, classes: Classes | None = None) -> Labels:
    """Reads a label file in any of DCASE's forms from 2019 to 2024.

    Args:
        path: References or predictions.
        columns: Their meaning, such as `"frame,class,x,y,z"`. Without it the header or the values decide, and
            the form of the references where they allow several.
        classes: For the form of 2019, which has names. By default STARSS's.

    Returns:
        Rows of frame, class, source, azimuth, elevation, and the distance in cm if the file has any.
    """
    return _native.read_labels(path, keywords(columns=columns, classes=classes))


def write_labels(path: Path, labels: ArrayLike, *, stereo: bool = False) -> None:
    """Writes a label file, whole or not at all, and makes its folder.

    Args:
        path: A file that is there is replaced.
        labels: The seven columns of `Targets.decode` are written as `seldgen predict` writes them. Other
            forms are written as references, in whole degrees and centimetres.
        stereo: Writes the form of DCASE 2025 instead, with the back folded onto the front.
    """
    _native.write_labels(path, rows("labels", labels), stereo)
