"""A check stays quick far from the database."""

import pytest

from tests.support.round_trips import round_trips


# With a limit, `failures` also looks for older workflows that failed late, as it does in a large database.
@pytest.mark.parametrize(
    ("command", "most"), [("problems", 12), ("metrics", 15), ("failures --limit 250", 8)]
)
def test_round_trips_with_connecting(scale, cli, command, most):
    result, trips = round_trips(cli, scale(), *command.split())
    assert result.status == 0
    assert "failures" in result.out + result.err
    assert trips <= most
