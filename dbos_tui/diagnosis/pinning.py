"""Whether an application keeps one version across its deploys, so that none of them shows in the tables."""

import re
from collections.abc import Sequence

from dbos_tui.model.resources import Version, latest_version
from dbos_tui.model.scope import Scope
from dbos_tui.model.times import DAY

PATCHING_VERSION = "PATCHING_ENABLED"  # what the SDKs' patching option sets
ONLY_VERSION_FOR = DAY
LATEST_VERSION_FOR = 30 * DAY
# The SDKs compute a version as a hash of the code, and a commit's ID changes with the code too.
_HASH = re.compile(r"[0-9a-f]{32,64}")


def is_pinned(
    name: str | None, scope: Scope, versions: Sequence[Version], now: int, first_seen: int | None = None
) -> bool:
    """Return whether this version was chosen by hand and has long stood still, or is the one for patching."""
    if name == PATCHING_VERSION:
        return True
    latest = latest_version(versions, scope)
    if not name or _HASH.fullmatch(name) or (latest and latest.name != name):
        return False
    if any(each.name != name and scope.includes(each.app) for each in versions):
        return latest is not None and now - latest.timestamp >= LATEST_VERSION_FOR
    since = min(latest.created_at if latest else now, first_seen or now)
    return now - since >= ONLY_VERSION_FOR
