"""An application's classes, to be pickled."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import pydantic


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Box:
    content: object


@dataclass(slots=True)
class Slotted:
    sku: str
    qty: int


@dataclass(slots=True, frozen=True)
class Frozen:
    sku: str


class Point(NamedTuple):
    x: int
    y: int


class Customer(pydantic.BaseModel, extra="allow"):
    age: int


class Address(pydantic.BaseModel):
    city: str = "Oslo"
    floor: int = 0


class Profile(pydantic.BaseModel):
    name: str
    email: str | None = None
    phone: str | None = None
    address: Address = Address()


class Basket(list):
    pass


class Prices(dict):
    pass


class ByKeyword:
    def __getnewargs_ex__(self):
        return (1,), {"size": 2}


class Declined(Exception):
    """Not named like an exception."""

    def __init__(self, order, code):
        super().__init__(order, code)
        self.message = f"{order} was declined"


class GatewayError(Exception):
    pass


class WritesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")
