"""The billing service: a second application on the same database, with a serializer of its own."""

import itertools
import json
import random
import time
from datetime import datetime, timedelta
from typing import Any

from dbos import DBOS, Serializer, SetEnqueueOptions, SetWorkflowID

from dbos_tui.demo.staging import POLL_SECONDS, Backdater, DemoApplication, Service

PAST_RENEWALS = range(301, 313)
TRIAL = timedelta(days=14)
DOWN_FOR_THE_DEPLOY = (timedelta(minutes=53), timedelta(minutes=48))  # ago

ledger = Service(0.02)
tax_office = Service(0.06)


class TaxServiceTimeout(Exception):
    pass


class BillingJson(Serializer):
    def name(self) -> str:
        return "billing_json"

    def serialize(self, data: Any) -> str:
        return json.dumps(data, default=self._write)

    def deserialize(self, serialized_data: str) -> Any:
        return json.loads(serialized_data, object_hook=self._read)

    @staticmethod
    def _write(value: datetime | Exception) -> dict[str, str]:
        if isinstance(value, datetime):
            return {"$time": value.isoformat()}
        return {"name": type(value).__name__, "message": str(value)}

    @staticmethod
    def _read(fields: dict[str, Any]) -> object:
        if "$time" in fields:
            return datetime.fromisoformat(fields["$time"])
        return RuntimeError(fields["message"]) if fields.keys() == {"name", "message"} else fields


@DBOS.step()
def post_to_ledger(reference: str) -> str:
    ledger.call(reference)
    return f"entry-{random.randint(10_000, 99_999)}"


@DBOS.step()
def look_up_tax(account: str) -> dict[str, float]:
    if not tax_office.call(account):
        raise TaxServiceTimeout(f"no answer for {account} after {random.randint(3000, 3400)} ms")
    return {"rate": 0.21}


@DBOS.workflow()
def issue_invoice(order_id: str, total: str) -> dict[str, str]:
    return {"invoice": order_id.replace("order", "inv"), "total": total, "entry": post_to_ledger(order_id)}


@DBOS.workflow()
def renew_subscription(account: str, plan: str) -> dict[str, object]:
    return {"plan": plan, "tax": look_up_tax(account), "entry": post_to_ledger(account)}


@DBOS.workflow()
def end_trial(account: str) -> str:
    DBOS.sleep(TRIAL.total_seconds())
    return post_to_ledger(account)


@DBOS.workflow()
def close_books(tick: datetime, context: dict[str, str]) -> None:
    post_to_ledger(f"{context['ledger']}-{tick}")


@DBOS.workflow()
def send_reminders(tick: datetime, context: dict[str, str]) -> None:
    post_to_ledger(f"reminders-{context['ledger']}-{tick}")


def renew(number: int) -> str:
    """Enqueue one account's renewal, and return its workflow ID.

    One in six past renewals is made to fail, and one in three new ones.
    """
    account = f"account-{number}"
    if number % (6 if number in PAST_RENEWALS else 3) == 0:
        tax_office.fail(account)
    with SetWorkflowID(f"renewal-{number}"):
        plan = "yearly" if number % 5 == 0 else "monthly"
        return DBOS.enqueue_workflow("renewals", renew_subscription, account, plan).workflow_id


def write_history(past: Backdater) -> None:
    """Create the billing service's queues, schedule and past workflows."""
    past.deployed(timedelta(days=9))
    DBOS.register_queue("invoices", polling_interval_sec=POLL_SECONDS)
    DBOS.register_queue("renewals", limiter={"limit": 60, "period": 60}, polling_interval_sec=POLL_SECONDS)
    for number in PAST_RENEWALS:
        past.finished(renew(number), timedelta(minutes=9) * (PAST_RENEWALS.stop - number) ** 2)
    DBOS.create_schedule(
        schedule_name="close-books",
        workflow_fn=close_books,
        schedule="30 23 * * *",
        context={"ledger": "eu"},
        cron_timezone="Europe/Amsterdam",
    )
    past.ticks("close-books", timedelta(days=3))
    DBOS.create_schedule(
        schedule_name="send-reminders",
        workflow_fn=send_reminders,
        schedule="*/5 * * * *",
        context={"ledger": "eu"},
    )
    past.ticks("send-reminders", timedelta(minutes=70), down=DOWN_FOR_THE_DEPLOY)
    with SetWorkflowID("trial-412"):
        DBOS.start_workflow(end_trial, "account-412")
    with SetWorkflowID("renewal-290"), SetEnqueueOptions(delay_seconds=6 * 3600):
        DBOS.enqueue_workflow("renewals", renew_subscription, "account-290", "yearly")


def renew_subscriptions() -> None:
    for number in itertools.count(PAST_RENEWALS.stop):
        time.sleep(random.uniform(3, 7))
        renew(number)


BILLING = DemoApplication(
    {
        "name": "billing",
        "application_version": "2.8.1",
        "executor_id": "billing-1",
        "serializer": BillingJson(),
    },
    write_history,
    renew_subscriptions,
)
