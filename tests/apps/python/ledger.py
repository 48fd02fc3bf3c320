"""An application whose workflow `refund` has a datasource transaction. Arguments: URL, ledger file.

It runs one refund to its end, leaves another waiting for a message, and lives until stdin ends.
"""

import os
import sys

from dbos import DBOS, SetWorkflowID, SQLAlchemyDatasource
from sqlalchemy import text

DBOS(config={"name": "bank", "system_database_url": sys.argv[1], "log_level": "WARNING"})
ledger = SQLAlchemyDatasource.create(f"sqlite:///{sys.argv[2]}")


@ledger.transaction
def credit(account):
    session = ledger.sql_session()
    session.execute(text("CREATE TABLE IF NOT EXISTS credits (account TEXT)"))
    session.execute(text("INSERT INTO credits VALUES (:account)"), {"account": account})


@DBOS.workflow()
def refund(waits):
    credit(DBOS.workflow_id)
    if waits:
        DBOS.recv(timeout_seconds=600)


DBOS.launch()
with SetWorkflowID("finished"):
    refund(False)
with SetWorkflowID("waiting"):
    DBOS.start_workflow(refund, True)
print("ready", flush=True)
sys.stdin.read()
os._exit(0)
