"""Threads and forks."""

import os

from . import _native

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork_in_parent,
        after_in_child=_native.after_fork_in_child,
    )


def set_threads(count: int | None) -> None:
    """Sets the threads that this process works on. `None`, as at the start, means all cores.

    Results do not depend on it. The datasets of `seldgen.torch` set it to 1 in a loader's workers.
    """
    _native.set_threads(count)
