"""This module says where a term's coefficients hold, when the model also has products that contain it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from mlrlang.design.spec import CodedTerm, Spec
from mlrlang.design.variable import Variable
from mlrlang.expressions.steps import Step
from mlrlang.result import Note
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number
from mlrlang.wording import listed, quote_name

Multiplicand = tuple[Variable, bool]
"""This is a variable, and whether it is a factor with an indicator for every level."""

_HIGHEST_POWER = 6
"""A higher power is read as a variable of its own, since the ways to expand it grow as a factorial."""


def multiplicands(spec: Spec, term: CodedTerm, steps: Sequence[Step] = ()) -> list[Multiplicand]:
    """Return the variables that a term multiplies together.

    `I(x^2)` is x twice, provided that the model also has x itself. So is a column that one of the `steps`
    derived in that way.
    """
    meanings: dict[Node, Node] = {Name(step.name): step.expression for step in steps}
    found: list[Multiplicand] = []
    for variable, full in zip(term.variables, term.full, strict=True):
        names = _multiplied(meanings.get(variable.node, variable.node)) if variable.levels is None else None
        if names and len(names) > 1 and any(spec.variables.get(name) in spec.used for name in names):
            known = [spec.variables.get(name) or Variable(name) for name in names]
            if all(each.levels is None for each in known):
                found += [(each, False) for each in known]
                continue
        found.append((variable, full))
    return found


def _multiplied(node: Node) -> list[Node] | None:
    """Return the columns of a product of whole powers, with repeats, or None for any other expression."""
    match node:
        case Name():
            return [node]
        case Call("I", (inner,)):
            return _multiplied(inner)
        case Chain((Name() as base, Number(power)), ("^",)) if power in range(1, _HIGHEST_POWER + 1):
            return [base] * int(power)
        case Chain(operands, signs) if set(signs) == {"*"}:
            parts = [_multiplied(operand) for operand in operands]
            return [name for part in parts for name in part or ()] if all(parts) else None
    return None


def conditional_notes(spec: Spec, tested: Collection[int], type3: bool = False) -> Iterator[Note]:
    """Yield a note if the tests of the terms at these positions hold only at a reference level or at zero.

    `test` tests its terms together, so a product that is among them sets no condition. Type 3 tests each
    alone, and averages over the levels of factors.
    """
    products = [multiplicands(spec, term) for term in spec.terms]
    counts = [Counter(variable.node for variable, _ in parts) for parts in products]
    containing = [at for at, parts in enumerate(products) if len(parts) > 1 and (type3 or at not in tested)]
    conditioned: dict[str, list[int]] = {}
    for at in sorted(tested):
        others = {
            variable.node: variable
            for wider in containing
            if counts[at] < counts[wider]
            for variable, _ in products[wider]
            if variable.node in counts[wider] - counts[at]
        }
        if places := [place for variable in others.values() if (place := _origin(variable, type3))]:
            conditioned.setdefault(listed(places, 4), []).append(at)
    if not conditioned:
        return
    claims = [
        f"of {listed((spec.terms[at].term for at in terms), 4)} holds only where {place}"
        for place, terms in conditioned.items()
    ]
    message = f"The test {'; that '.join(claims[:4])}{'; and so on' if claims[4:] else ''}."
    variable = spec.terms[next(iter(conditioned.values()))[0]].variables[0]
    hint = None
    if columns := spec.reads[variable.node]:
        command = "slopes" if variable.levels is None else "means"
        hint = f"for the average effect: {command} {quote_name(columns[0])}"
    yield Note("conditional", message, hint)


def _origin(variable: Variable, type3: bool) -> str | None:
    """Say where a variable's columns are zero, or return None if its coding averages over its levels."""
    if variable.levels is None:
        return f"{variable.label} is 0"
    if type3 or variable.contrast != "treatment":
        return None
    return f"{variable.label} is {variable.levels[0]}"
