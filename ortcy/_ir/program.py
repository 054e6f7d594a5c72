"""A whole model: what it reads, what it refuses, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ortcy._ir.description import Description
from ortcy._ir.explained import Explained
from ortcy._ir.value import Value, in_order


@dataclass(frozen=True, eq=False)
class Output:
    name: str
    value: Value
    is_vector: bool = False  # its one column is returned with the shape [rows]

    @property
    def shape(self) -> list[int | None]:
        """None stands for the rows."""
        return [None] if self.is_vector else [None, self.value.width]


@dataclass(frozen=True, eq=False, kw_only=True)
class Program:
    """Every importer writes one of these, and nothing else.

    Attributes:
        inputs: The values of the operation `input`. `description` ties them to the user's columns.
        checks: The values of the operation `require`, which run before any output is written.
        estimator: The last estimator's `forest` or `product`, if `explained` describes one.
        members: Otherwise, each `forest` or `product` that an estimator inside the model ends in.
    """

    inputs: list[Value]
    outputs: list[Output]
    checks: list[Value] = field(default_factory=list)
    description: Description = field(default_factory=Description)
    explained: Explained | None = None
    estimator: Value | None = None
    members: dict[Value, Explained] = field(default_factory=dict)

    @property
    def roots(self) -> list[Value]:
        """The values that a run must compute."""
        return [*self.checks, *(output.value for output in self.outputs)]

    def values(self) -> list[Value]:
        """Lists all values that a run needs, each after its arguments."""
        return in_order(self.roots)

    def substituted(self, replacements: dict[Value, Value]) -> "Program":
        """Returns the program with each of these values replaced by another."""
        return self._rebuilt(lambda value, _: replacements.get(value))

    def spelled_out(self) -> "Program":
        """Returns the program with a `forest` for each `symmetric`, which only the kernel runs."""
        return self._rebuilt(
            lambda x, arguments: (
                x.attributes["spell_out"](*arguments) if x.op == "symmetric" else None
            )
        )

    def _rebuilt(self, rule: Callable[[Value, list[Value]], Value | None]) -> "Program":
        """`rule` takes a value and its new arguments, and returns its replacement or None."""
        new: dict[Value, Value] = {}
        for value in self.values():
            arguments = [new.get(argument, argument) for argument in value.arguments]
            if (replacement := rule(value, arguments)) is not None:
                new[value] = replacement
            elif any(argument in new for argument in value.arguments):
                new[value] = Value(value.op, *arguments, **value.attributes)
        return replace(
            self,
            outputs=[replace(x, value=new.get(x.value, x.value)) for x in self.outputs],
            checks=[new.get(check, check) for check in self.checks],
            estimator=None if self.estimator is None else new.get(self.estimator, self.estimator),
            members={new.get(value, value): member for value, member in self.members.items()},
        )
