"""Runs actions through the command line, and checks what they changed."""

from contextlib import closing

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.actions.declaration import Request
from dbos_tui.actions.gate import Gate
from dbos_tui.db.urls import parse_target
from tests.support.command import run_cli
from tests.support.reading import inspect


class Operator:
    """Runs commands on one database. `command` is split at spaces, and each of `words` stays whole."""

    def __init__(self, database):
        self.database = database

    def run(self, command, *words, typed=None):
        return run_cli("--db", self.database.url, *command.split(), *words, typed=typed)

    def does(self, command, *words):
        """Run an action with --yes, assert that it succeeds, and return its JSON."""
        result = self.run(command, *words, "--yes", "--json")
        assert result.status == 0, result.err + result.out
        return result.json

    def previews(self, command, *words):
        result = self.run(command, *words, "--dry-run")
        assert result.status == 0, result.err
        return result.out

    def is_refused(self, command, *words, status=1):
        """Assert that an action is refused in one line and changes nothing, and return that line."""
        before = contents(self.database)
        result = self.run(command, *words, "--yes")
        assert (result.status, result.err.count("\n")) == (status, 1), result.out + result.err
        assert "unexpected" not in result.err
        assert contents(self.database) == before
        return result.err

    def hazards(self, command, *words):
        """Assert that an action changes nothing, and return the names of the hazards that skip its first
        target.
        """
        before = contents(self.database)
        result = self.run(command, *words, "--yes", "--json")
        assert result.status == 1, result.out + result.err
        assert contents(self.database) == before
        return result.json["results"][0]["hazards"]

    def plans(self, name, *targets, **options):
        """Plan an action as the TUI does. Return the plan, and a function that applies it."""
        action = next(action for action in ACTIONS if action.name == name)
        gate = Gate(parse_target(self.database.url, None))
        request = Request(targets, {key.replace("_", "-"): value for key, value in options.items()})
        with inspect(self.database) as inspector:
            plan = gate.plan(inspector.db, action, request)
        return plan, lambda **hooks: gate.apply(action, plan.confirmed_by(plan.confirm_word), **hooks)


def contents(database, ignoring=()):
    """Return every table's rows, in a fixed order and without the ignored columns."""
    with closing(database.connect()) as connection:
        if database.dialect == "sqlite":
            connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        tables = {t: connection.execute(f'SELECT * FROM "{t}"').fetchall() for t in database.tables()}
    return {
        table: sorted(({c: v for c, v in row.items() if c not in ignoring} for row in rows), key=repr)
        for table, rows in tables.items()
    }
