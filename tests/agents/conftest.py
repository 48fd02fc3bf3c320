import pytest

from tests.agents.recorded import load
from tests.support import PYTHON


@pytest.fixture(scope="module")
def recorded(databases, empty):
    """recorded(dialect): a copy of all that the frameworks wrote."""
    return lambda dialect="sqlite": databases.cached("agents", dialect, lambda: load(empty(PYTHON, dialect)))


@pytest.fixture(scope="module")
def runs(recorded):
    """For tests that only read."""
    return recorded()
