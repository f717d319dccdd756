import faulthandler

import pytest
from support import BUILT_IN, command, flags


@pytest.fixture(autouse=True)
def no_hang():
    """A deadlock ends the run, with every thread's stack."""
    faulthandler.dump_traceback_later(300, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """Ten training mixtures and three for testing, of 12 s each."""
    folder = tmp_path_factory.mktemp("dataset")
    for fold, mixtures in [(1, 10), (4, 3)]:
        command("synth", *flags(**BUILT_IN, duration=12, fold=fold, mixtures=mixtures, out=folder))
    return folder
