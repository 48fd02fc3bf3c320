"""A minimal Textual program, as a lower bound for start-up time: one psycopg query into a 50-row
DataTable.
"""

import sys

import psycopg
from textual.app import App
from textual.widgets import DataTable

COLUMNS = ("status", "name", "workflow_uuid", "application_name", "queue_name", "created_at")


class Floor(App):
    def compose(self):
        yield DataTable()

    def on_mount(self):
        table = self.query_one(DataTable)
        table.add_columns(*COLUMNS)
        query = f"SELECT {', '.join(COLUMNS)} FROM dbos.workflow_status ORDER BY created_at DESC LIMIT 50"
        with psycopg.connect(sys.argv[1]) as connection:
            table.add_rows(connection.execute(query).fetchall())


Floor().run()
