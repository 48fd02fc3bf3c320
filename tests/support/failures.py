"""Many failed workflows, copied from one that a real SDK wrote."""

from contextlib import closing


def multiply(database, original, count, prefix="bulk-"):
    """Make `count` copies of a workflow and its steps, each a millisecond older than the last. Return
    their IDs.
    """
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    changed = {"workflow_uuid": f"'{prefix}' || i", "created_at": "created_at - i"}
    tables = ("workflow_status", "workflow_input", "workflow_output", "operation_outputs")
    with closing(database.connect()) as connection:
        for table in filter(set(database.tables()).__contains__, tables):
            source = f"{table}, n WHERE workflow_uuid = '{original}'"
            columns = [each[0] for each in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]
            values = ", ".join(changed.get(column, column) for column in columns)
            connection.execute(
                f"{numbers} INSERT INTO {table} ({', '.join(columns)}) SELECT {values} FROM {source}"
            )
    return [f"{prefix}{number + 1}" for number in range(count)]


def fork_counts(database, prefix="bulk-"):
    """Return the number of forks of each workflow whose ID has this prefix, omitting those with none."""
    rows = database.rows(
        "SELECT forked_from, count(*) AS forks FROM workflow_status WHERE forked_from LIKE ? GROUP BY 1",
        [f"{prefix}%"],
    )
    return {row["forked_from"]: row["forks"] for row in rows}
