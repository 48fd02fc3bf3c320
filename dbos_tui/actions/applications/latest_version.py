"""The action that sets an application's latest version, and the list of all actions on applications."""

from dbos_tui.actions.applications.ownership import ADOPT, RENAME
from dbos_tui.actions.declaration import Action, ActionParam, Plan, Request, Subject
from dbos_tui.actions.draft import Draft, Objection, drafted, option_text
from dbos_tui.actions.sdk_detection import sdks_without_owners
from dbos_tui.db.connection import Connection
from dbos_tui.db.queries.applications.versions import read_versions
from dbos_tui.db.queries.schedules.runs import recent_example_runs
from dbos_tui.db.writes.applications import promote_version
from dbos_tui.model.errors import UsageError
from dbos_tui.model.hazards import Hazard, HazardKind, WayForward
from dbos_tui.model.resources import Version, latest_version
from dbos_tui.model.results import Result
from dbos_tui.model.scope import EVERYTHING, Scope
from dbos_tui.model.times import full_time
from dbos_tui.model.words import did_you_mean, listed


def _named_version(draft: Draft, versions: list[Version], scope: Scope) -> Version:
    """Return the registered version that the draft's target names, or raise if none or several match."""
    names = draft.suggestions["VERSION"] = [
        version.name for version in versions if scope.includes(version.app)
    ]
    if not draft.target:
        raise UsageError("name the version" + (f", such as {listed(names, 2)}" if names else ""))
    same_name = [version for version in versions if version.name == draft.target]
    if not same_name:
        hint = did_you_mean(draft.target, names[:500], 0.6)
        raise Objection(f"no version named '{draft.target}' is registered{hint}")
    within = [version for version in same_name if scope.includes(version.app)]
    if not within:
        raise Objection(f"version {draft.target} belongs to {same_name[0].app}, not to {scope.label}")
    if len({version.app for version in within} - {None}) > 1:
        raise Objection("several applications have a version of that name: give --owner")
    return max(within, key=lambda version: version.app is not None)


def _check_sdks_without_owners(db: Connection, draft: Draft, versions: list[Version]) -> None:
    """Add a hazard or warning to the plan for each SDK here that has no application names.

    Such an SDK takes the newest version of any application for its own.
    """
    newest = latest_version(versions, EVERYTHING)
    for sdk in sdks_without_owners(db, recent_example_runs(db)):
        harm = f"{sdk.name} application here takes it for its latest too, so its scheduled runs will wait"
        if newest and newest.app is None:
            way = WayForward(f"upgrade the {sdk.name} application to an SDK that has application names")
            draft.check(Hazard(HazardKind.STRANDS_WORK, f"the {harm}", ways=(way,)))
        else:  # its runs already wait for another application's version
            draft.warnings.append(f"The {harm}.")


@drafted
def _plan_set_latest(db: Connection, request: Request, draft: Draft) -> Plan:
    draft.headline = f"Make {draft.target or 'a version'} the latest version."
    versions, asked = read_versions(db), option_text(request, "owner")
    has_owners = db.schema.has("application_versions", "application_name")
    if asked and not has_owners:
        raise Objection(f"leave out --owner: {db.schema.lacks('application_versions', 'application_name')}")
    apps = draft.suggestions["owner"] = sorted({version.app for version in versions if version.app})
    version = _named_version(draft, versions, Scope((asked,)) if asked else request.scope)
    owner = (version.app or asked or request.scope.only_app) if has_owners else None
    scope = Scope.of_owner(owner)
    others = [other for other in versions if other != version]
    latest = latest_version(others, scope)
    if latest is None or latest.timestamp < version.timestamp:
        return draft.no_change("it is already the latest")
    if owner:
        draft.headline = f"Make {version.name} the latest version of {owner}."
        draft.defaults["owner"] = owner
    draft.facts += [("Replaces", latest.name), ("First seen", full_time(version.created_at))]
    draft.warnings.append(
        f"Scheduled runs and unversioned work then need an executor of {version.name}."
        " Workflows that have a version keep it."
    )
    if version.app is not None:
        _check_sdks_without_owners(db, draft, versions)
    elif owner:
        draft.warnings.append(f"The version is unclaimed, and becomes {owner}'s.")
    elif len(apps) > 1:
        summary = (
            f"it is unclaimed, so it would become the latest of {listed(apps)}, whose runs may never start"
        )
        ways = tuple(WayForward(f"if it is a version of {app}", {"owner": app}) for app in apps[:3])
        draft.check(Hazard(HazardKind.STRANDS_WORK, summary, ways=ways))
    elif apps:
        draft.warnings.append(f"It is unclaimed, so it becomes the latest of {apps[0]}. --owner claims it.")
    draft.logged = {"application_name": owner, "latest_before": latest.name}

    def apply(db: Connection) -> Result:
        current = (other for other in read_versions(db, scope) if other != version)
        # The application's clock stamped the last one, and may be ahead of the database's.
        timestamp = max(db.now(), latest.timestamp + 1)
        if latest_version(current, scope) != latest or not promote_version(db, version, timestamp, owner):
            return draft.skipped("the versions changed after the plan was made")
        return draft.done()

    def landed(db: Connection) -> bool:
        return any(
            v.name == version.name and v.timestamp > latest.timestamp for v in read_versions(db, scope)
        )

    return draft.change(apply, landed)


ACTIONS = (
    Action(
        "app",
        "set-latest",
        "Set latest version",
        "make a version the latest, to roll back",
        Subject.TYPED,
        _plan_set_latest,
        (ActionParam("owner", "Owner", "the application that claims an unclaimed version", metavar="APP"),),
        target_label="VERSION",
        key="v",
        needs=(("application_versions", None),),
        updates=("application_versions",),
    ),
    RENAME,
    ADOPT,
)
