"""Whose rows a listing shows."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scope:
    """Some applications plus the unclaimed rows, which belong to all of them.

    None is everything, and no applications at all leaves the unclaimed rows alone.
    """

    apps: tuple[str, ...] | None = None

    @classmethod
    def of_owner(cls, owner: str | None) -> "Scope":
        """What the executors of a row's owner see. Anyone may take an unclaimed row."""
        return cls(None if owner is None else (owner,))

    @classmethod
    def only(cls, owner: str | None) -> "Scope":
        """One application. Unlike in `of_owner`, no owner means the unclaimed rows alone."""
        return cls(() if owner is None else (owner,))

    def includes(self, owner: str | None) -> bool:
        return self.apps is None or owner is None or owner in self.apps

    @property
    def only_app(self) -> str | None:
        return self.apps[0] if self.apps and len(self.apps) == 1 else None

    @property
    def label(self) -> str:
        return "all" if self.apps is None else " + ".join((*self.apps, "unclaimed"))


EVERYTHING = Scope()
