"""Several applications in one database: what each listing and count shows with --app."""

import pytest

SHOP = {"shop-old-1", "shop-1", "shop-2", "shop-parent", "shop-blocker", "shop-waiting"}
BILLING = {"billing-1", "billing-2", "shop-parent.1"}
UNCLAIMED = {"unclaimed-1", "unclaimed-2"}


@pytest.fixture(scope="module")
def ask(shared, dialect, cli):
    return asker(cli, shared(dialect))


def asker(cli, database):
    def ask(command, *apps):
        result = cli("--db", database.url, *command.split(), "--json", *(f"--app={app}" for app in apps))
        assert (result.status, bool(result.err)) == (0, "sho%" in apps), result.err
        return result.json

    return ask


def ids(workflows):
    return {each["workflow_id"] for each in workflows}


@pytest.mark.parametrize(
    ("apps", "everything", "failed", "enqueued"),
    [
        ((), SHOP | BILLING | {"reports-1"}, {"shop-2", "billing-2"}, {"shop-waiting", "reports-1"}),
        (("shop",), SHOP, {"shop-2"}, {"shop-waiting"}),
        (("billing", "reports"), BILLING | {"reports-1"}, {"billing-2"}, {"reports-1"}),
        (("sho%",), set(), set(), set()),
    ],
)
def test_workflows_are_the_applications_own_and_the_unclaimed(ask, apps, everything, failed, enqueued):
    assert ids(ask("workflow list -name:tick", *apps)) == everything | UNCLAIMED
    assert ids(ask("workflow list is:failed", *apps)) == failed
    assert ids(ask("workflow list error:GatewayDown", *apps)) == failed
    assert ids(ask("workflow list status:enqueued", *apps)) == enqueued | {"unclaimed-1"}


def test_the_app_key_narrows_the_scope_and_never_widens_it(ask):
    assert ask("workflow list app:billing", "shop") == []
    assert ids(ask("workflow list app:shop -name:tick", "shop")) == SHOP
    assert ids(ask('workflow list app:""', "shop")) == UNCLAIMED


def test_an_id_finds_a_workflow_outside_the_app_scope(ask):
    assert ask("workflow get shop-parent", "shop")["children"] == ["shop-parent.1"]
    child = ask("workflow get shop-parent.1", "shop")
    assert (child["application_name"], child["parent_workflow_id"]) == ("billing", "shop-parent")
    steps = ask("workflow steps shop-parent.1", "shop")
    assert [step["function_name"] for step in steps] == ["reserve", "charge", "ship"]
    for text in ("shop-parent.1", "id:shop-parent.1", "parent:shop-parent"):
        assert ids(ask(f"workflow list {text}", "shop")) == {"shop-parent.1"}
    assert ask("workflow list id:shop-parent.*", "shop") == []


def test_queues_are_counted_within_the_scope(ask):
    def depths(*apps):
        queues = (queue for queue in ask("queue list", *apps) if queue["registered"])
        return {q["name"]: (q["application_name"], q["enqueued"], q["pending"]) for q in queues}

    payments, invoices = {"payments": ("shop", 1, 1)}, {"invoices": ("billing", 0, 0)}
    assert depths() == {"common": (None, 2, 0)} | payments | invoices
    assert depths("shop") == {"common": (None, 1, 0)} | payments
    assert depths("reports") == {"common": (None, 2, 0)}
    assert "invoices" not in [queue["name"] for queue in ask("queue list", "shop")]


def test_schedules_and_their_runs(ask):
    def owners_of_runs(*apps):
        return {
            s["name"]: [r["application_name"] for r in s["last_runs"]] for s in ask("schedule list", *apps)
        }

    assert owners_of_runs() == {"billing-monthly": ["billing"], "common-yearly": [], "shop-nightly": ["shop"]}
    assert owners_of_runs("shop") == {"common-yearly": [], "shop-nightly": ["shop"]}


def test_the_latest_version_is_among_its_own_and_the_unowned(ask):
    def latest(*apps):
        return {version["name"]: version["latest"] for version in ask("app versions", *apps)}

    assert latest() == {"shop-v2": True, "billing-v1": True, "shop-v1": False, "legacy-v0": False}
    assert latest("shop") == {"shop-v2": True, "shop-v1": False, "legacy-v0": False}
    assert latest("reports") == {"legacy-v0": True}


def test_applications_with_their_own_counts(ask):
    keys = ("name", "latest_version", "in_flight", "succeeded", "failed")
    assert [tuple(app[key] for key in keys) for app in ask("app list")] == [
        ("billing", "billing-v1", 0, 3, 1),
        ("reports", "legacy-v0", 1, 0, 0),
        ("shop", "shop-v2", 2, 4, 1),
        (None, "legacy-v0", 1, 0, 0),
    ]
    assert [app["name"] for app in ask("app list", "shop")] == ["shop", None]


def test_work_on_an_unclaimed_schedule_and_queue_belongs_to_whoever_took_it(shared_db, cli):
    shared_db.execute("UPDATE workflow_schedules SET application_name = NULL")
    shared_db.execute("UPDATE workflow_status SET queue_name = 'adhoc' WHERE workflow_uuid = 'billing-1'")
    ask = asker(cli, shared_db)
    assert [s["name"] for s in ask("schedule list", "shop") if s["last_runs"]] == ["shop-nightly"]
    has_adhoc = {app: "adhoc" in [q["name"] for q in ask("queue list", app)] for app in ("shop", "billing")}
    assert has_adhoc == {"shop": False, "billing": True}


def test_a_scan_finds_an_application_that_only_old_rows_name(shared_db, cli, monkeypatch):
    monkeypatch.setattr("dbos_tui.db.queries.applications.listing.SAMPLE_ROWS", 3)
    monkeypatch.setattr("dbos_tui.db.queries.applications.listing.TABLE_SLICE", 3)
    shared_db.execute(
        "UPDATE workflow_status SET application_name = 'retired', created_at = 1"
        " WHERE workflow_uuid = 'shop-1'"
    )
    ask = asker(cli, shared_db)
    assert "retired" not in [app["name"] for app in ask("app list")]
    assert {app["name"]: app["languages"] for app in ask("app list --scan")}["retired"] == ["Python"]
