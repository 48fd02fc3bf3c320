"""Acting on one database as a person would, and seeing what that changed."""

from contextlib import closing

from dbos_tui.actions.catalog import ACTIONS
from dbos_tui.actions.declaration import Request
from dbos_tui.actions.gate import Gate
from dbos_tui.db.urls import parse_target
from tests.support.command import run_cli
from tests.support.reading import inspect


class Operator:
    """A command is text that is split at spaces, followed by any words that must stay whole."""

    def __init__(self, database):
        self.database = database

    def run(self, command, *words, typed=None):
        return run_cli("--db", self.database.url, *command.split(), *words, typed=typed)

    def does(self, command, *words):
        """The JSON of an action that must succeed."""
        result = self.run(command, *words, "--yes", "--json")
        assert result.status == 0, result.err + result.out
        return result.json

    def previews(self, command, *words):
        result = self.run(command, *words, "--dry-run")
        assert result.status == 0, result.err
        return result.out

    def is_refused(self, command, *words, status=1):
        """The one line that says why. Nothing may change."""
        before = contents(self.database)
        result = self.run(command, *words, "--yes")
        assert (result.status, result.err.count("\n")) == (status, 1), result.out + result.err
        assert "unexpected" not in result.err
        assert contents(self.database) == before
        return result.err

    def hazards(self, command, *words):
        """The names of the hazards for which the first target is skipped. Nothing may change."""
        before = contents(self.database)
        result = self.run(command, *words, "--yes", "--json")
        assert result.status == 1, result.out + result.err
        assert contents(self.database) == before
        return result.json["results"][0]["hazards"]

    def plans(self, name, *targets, **options):
        """As the dialog does. Returns the plan, and a function that applies it."""
        action = next(action for action in ACTIONS if action.name == name)
        gate = Gate(parse_target(self.database.url, None))
        request = Request(targets, {key.replace("_", "-"): value for key, value in options.items()})
        with inspect(self.database) as inspector:
            plan = gate.plan(inspector.db, action, request)
        return plan, lambda **hooks: gate.apply(action, plan.confirmed_by(plan.confirm_word), **hooks)


def contents(database, ignoring=()):
    """Every table's rows, in a fixed order, without the ignored columns."""
    with closing(database.connect()) as connection:
        if database.dialect == "sqlite":
            connection.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        tables = {t: connection.execute(f'SELECT * FROM "{t}"').fetchall() for t in database.tables()}
    return {
        table: sorted(({c: v for c, v in row.items() if c not in ignoring} for row in rows), key=repr)
        for table, rows in tables.items()
    }
