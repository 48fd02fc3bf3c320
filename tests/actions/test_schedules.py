"""Pausing, resuming and deleting schedules."""

from tests.support import PYTHON, LiveApp, wait_for


def test_a_paused_schedule_stops_firing(cli, empty_db):
    def runs(name):
        return empty_db.value("SELECT count(*) FROM workflow_status WHERE schedule_name = ?", [name])

    with LiveApp(PYTHON, empty_db) as app:
        app.create_schedule("beat", "* * * * * *")
        wait_for(lambda: runs("beat"))
        assert cli("--db", empty_db.url, "schedule", "pause", "beat", "--yes").status == 0
        # The poll that starts this one has also seen the pause.
        app.create_schedule("clock", "* * * * * *")
        wait_for(lambda: runs("clock"))
        paused_at, clock = runs("beat"), runs("clock")
        wait_for(lambda: runs("clock") >= clock + 2)
        assert runs("beat") == paused_at
        assert cli("--db", empty_db.url, "schedule", "resume", "beat", "--yes").status == 0
        wait_for(lambda: runs("beat") > paused_at)
