"""The executors that Postgres shows as connected."""

from collections.abc import Iterable
from dataclasses import dataclass

NAME_PREFIX = "dbos_transact_"
DEFAULT_EXECUTOR_ID = "local"
# Postgres cuts a connection's name to this many bytes.
NAME_BYTES = 63


@dataclass(frozen=True, slots=True)
class ConnectedExecutors:
    """The names of open connections, of the form `dbos_transact_<executor ID>_<version>`.

    Presence is evidence and absence is none: most SDKs send no such name, and poolers and standbys hide it.
    """

    connection_names: frozenset[str] = frozenset()

    def includes(self, executor: str | None, version: str | None) -> bool:
        """Return whether a process with exactly this executor ID and version is connected.

        The default ID, a missing version and a name that Postgres may have cut short prove nothing:
        a new process could pass for the old one.
        """
        if not executor or not version or executor == DEFAULT_EXECUTOR_ID:
            return False
        name = f"{NAME_PREFIX}{executor}_{version}"
        return len(name.encode(errors="replace")) < NAME_BYTES and name in self.connection_names

    def on_versions(self, versions: Iterable[str]) -> set[tuple[str, str]]:
        """Return the ID and version of each connected executor that runs one of these versions.

        Both parts of a name may hold underscores, so the longest version that fits is taken.
        """
        longest_first, found = sorted(set(versions), key=len, reverse=True), set()
        for name in self.connection_names:
            version = next((each for each in longest_first if name.endswith(f"_{each}")), "")
            executor = name.removeprefix(NAME_PREFIX).removesuffix(f"_{version}")
            if self.includes(executor, version):
                found.add((executor, version))
        return found
