"""Operators on two applications' database: one for each test, and one for tests that write nothing."""

import pytest

from tests.support.operator import Operator


@pytest.fixture
def operator(shared):
    return Operator(shared("sqlite"))


@pytest.fixture(scope="module")
def untouched(shared):
    return Operator(shared("sqlite"))
