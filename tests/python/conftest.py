import os
import tempfile

import numpy as np
import pytest

# Before any context opens: no test may read or write the user's database.
_home = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _home.name
os.environ.pop("GEMMDISPATCH_DB", None)


def pytest_unconfigure():
    _home.cleanup()


@pytest.fixture
def random():
    generator = np.random.default_rng(0)
    return lambda *shape, dtype=np.float32: generator.uniform(-1, 1, shape).astype(dtype)
