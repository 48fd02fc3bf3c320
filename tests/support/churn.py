"""Fills the newest end of a Postgres database with dead rows, as a busy application does."""

TABLES = ("workflow_status", "operation_outputs", "workflow_input", "workflow_output")

CHURNED_ROWS = 100_000
# The rows are updated in this many groups, so that neighbours in time end up on different pages.
_GROUPS = 16


def churn(connection, rows=CHURNED_ROWS):
    """Update the newest workflows three times with autovacuum off, which leaves three dead versions of
    each row.
    """
    for table in TABLES:
        connection.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
    # Or the new versions would go into the gaps that a bulk load leaves, of which a living table has few.
    connection.execute("ALTER TABLE workflow_status SET (fillfactor = 95)")
    connection.execute(
        "CREATE TEMP TABLE was AS SELECT workflow_uuid AS id, status AS old FROM"
        f" (SELECT * FROM workflow_status ORDER BY created_at DESC LIMIT {rows}) newest"
        f" ORDER BY abs(mod(hashtext(workflow_uuid), {_GROUPS})), created_at"
    )
    # In that order at every size, whatever the planner would prefer.
    connection.execute("ANALYZE was; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off")
    for status in ("'ENQUEUED'", "'PENDING'", "old"):
        connection.execute(
            f"UPDATE workflow_status SET status = {status}, updated_at = updated_at + 1"
            " FROM (TABLE was OFFSET 0) was WHERE workflow_uuid = id"
        )
    connection.execute("ANALYZE workflow_status; RESET enable_hashjoin; RESET enable_mergejoin")
