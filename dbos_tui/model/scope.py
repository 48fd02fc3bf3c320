"""The applications whose rows a listing shows."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scope:
    """A set of applications, plus the unclaimed rows, which belong to all of them.

    `apps=None` means every application, and `apps=()` means only the unclaimed rows.
    """

    apps: tuple[str, ...] | None = None

    @classmethod
    def of_owner(cls, owner: str | None) -> "Scope":
        """Return the scope of the executors that may run a row of this owner: all, if it is unclaimed."""
        return cls(None if owner is None else (owner,))

    @classmethod
    def only(cls, owner: str | None) -> "Scope":
        """Return the scope of one application, or of only the unclaimed rows if `owner` is None."""
        return cls(() if owner is None else (owner,))

    def includes(self, owner: str | None) -> bool:
        return self.apps is None or owner is None or owner in self.apps

    @property
    def only_app(self) -> str | None:
        """Return the application's name if the scope has exactly one."""
        return self.apps[0] if self.apps and len(self.apps) == 1 else None

    @property
    def label(self) -> str:
        return "all" if self.apps is None else " + ".join((*self.apps, "unclaimed"))


EVERYTHING = Scope()
