"""This module expands a formula as written into its terms, in the order of R's terms()."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlrlang import limits
from mlrlang.errors import MlrError, Span
from mlrlang.formula.terms import Formula, Term, column_names
from mlrlang.syntax import parse_formula_tree, unparse
from mlrlang.syntax.keys import parts as key_parts
from mlrlang.syntax.nodes import (
    COMPARISONS,
    Call,
    Chain,
    Dot,
    Name,
    Node,
    Number,
    Text,
    Tilde,
    Unary,
    rewrite,
    walk,
)
from mlrlang.wording import quote_name

_Terms = dict[frozenset[int], Span | None]
"""This holds terms in order, each as the numbers of its variables, with the text that made it."""

_VARIABLES_A_PRODUCT = 16
"""Copying so many of a long term's variables costs about as much as making one more product."""
_MOST_PRODUCTS = 100 * limits.TERMS
"""Products that repeat each other can take long without passing the limit on terms."""


def parse_formula(text: str, columns: Iterable[str] | None = None) -> Formula:
    """Parse a formula into its terms. A dot stands for the `columns`, and without them stays a dot."""
    return expand(parse_formula_tree(text), None if columns is None else [str(name) for name in columns])


def has_dot(tree: Node) -> bool:
    """Say whether a dot stands anywhere in the tree."""
    return any(isinstance(node, Dot) for node in walk(tree))


def expand(tree: Tilde, dot: Sequence[str] | None = None) -> Formula:
    """Expand a formula into its terms. A dot stands for the columns `dot` that no other part uses."""
    later = [part for part in (tree.fixed, tree.first_stage) if part]
    for part in later:
        if has_dot(part):
            raise MlrError("formula", "a dot cannot stand after |", "name the columns one by one", part.span)
    if dot is not None and later:
        used = {name.name for part in later for name in column_names(part)}
        dot = [name for name in dot if name not in used]
    formula = _expand_side(tree.response, tree.right, dot)
    if tree.fixed:
        formula = replace(formula, fixed=_keys(tree.fixed))
    return _instrumented(formula, tree.first_stage) if tree.first_stage else formula


def _keys(node: Node) -> tuple[Term, ...]:
    """Return the keys in `a + b:c` as written. `b^c` crosses too, `-` removes, and 0 stands for none."""
    match node:
        case Number(0):
            return ()
        case Chain(operands, ("+" | "-", *_) as signs):
            found: dict[frozenset[Node], Term] = {}
            for sign, operand in zip(("+", *signs), operands, strict=True):
                for key in _keys(operand):
                    if sign == "+":
                        found.setdefault(frozenset(key.expressions), key)
                    else:
                        found.pop(frozenset(key.expressions), None)
            return tuple(found.values())
    return (Term(key_parts(node), node.span),)


def _instrumented(formula: Formula, first_stage: Tilde) -> Formula:
    """Add the endogenous terms and their instruments to a formula.

    An instrument that is among the terms is dropped, since every exogenous term is one already.
    """
    endogenous, instruments = (_expand_side(None, side, None) for side in first_stage.children)
    if endogenous.offsets or instruments.offsets:
        raise MlrError("formula", "an offset cannot stand after |", "move it before the |", first_stage.span)
    if instruments.terms and not endogenous.terms:
        hint = "write the endogenous terms, ~ and their instruments: y ~ x | d ~ z"
        raise MlrError("formula", "the instruments have no endogenous term", hint, first_stage.span)
    exogenous = {frozenset(term.expressions) for term in formula.terms}
    for term in (*endogenous.terms, *instruments.terms):
        if formula.response_node in term.expressions:
            raise MlrError("formula", f"{formula.response} is the response", "take it out here", term.span)
    for term in endogenous.terms:
        if frozenset(term.expressions) in exogenous:
            message = f"{term} is both an ordinary term and an endogenous one"
            raise MlrError("formula", message, "name it only after the |: y ~ x | d ~ z", term.span)
        if any(set(term.expressions) == set(other.expressions) for other in instruments.terms):
            hint = "if it is exogenous, move it before the |"
            raise MlrError("formula", f"{term} cannot be its own instrument", hint, term.span)
    excluded = tuple(term for term in instruments.terms if frozenset(term.expressions) not in exogenous)
    if endogenous.terms and not excluded:
        message = "there are too few instruments: none that is not already a term"
        hint = "an instrument is left out of the terms before the |: y ~ x | d ~ z"
        raise MlrError("formula", message, hint, first_stage.span)
    return replace(formula, endogenous=endogenous.terms, instruments=excluded)


def _expand_side(response: Node | None, right: Node, dot: Sequence[str] | None) -> Formula:
    """Expand one right side into terms in order of degree, leaving out the response."""
    if dot is not None and response is not None:
        if has_dot(response):
            hint = "name the response; a dot on the left belongs to update"
            raise MlrError("formula", "the response cannot be a dot", hint, response.span)
        used = {name.name for name in column_names(response)}
        dot = [name for name in dot if name not in used]
    expansion = _Expansion(response, dot)
    found = expansion.terms(right)
    variables = list(expansion.numbers)
    offsets = {
        n: node for n, node in enumerate(variables) if isinstance(node, Call) and node.function == "offset"
    }
    kept = [
        Term(tuple(variables[number] for number in sorted(term)), span)
        for term, span in found.items()
        if term.isdisjoint(offsets) and (response is None or term != {0})
    ]
    return Formula(
        response,
        tuple(sorted(kept, key=lambda term: len(term.expressions))),
        expansion.intercept,
        tuple(_offset(node) for number, node in offsets.items() if any(number in term for term in found)),
        right if Dot() in expansion.numbers else None,
    )


def update(old: Formula, tree: Tilde) -> Formula:
    """Edit a formula as R's update.formula does.

    A dot stands for that part of `old`, and a part left out after | is kept.
    """

    def filled(side: Node, former: Node | None) -> Node:
        if former is None and has_dot(side):
            raise MlrError("formula", "there is no response for the dot to stand for", "name one", side.span)
        return rewrite(side, lambda leaf: former if former and isinstance(leaf, Dot) else leaf)

    response = old.response_node if tree.response is None else filled(tree.response, old.response_node)
    nothing = Number(0.0)
    fixed, first_stage = old.tree.fixed, old.tree.first_stage
    if tree.fixed:
        fixed = filled(tree.fixed, fixed or nothing)
    if tree.first_stage:
        formers = first_stage.children if first_stage else (nothing, nothing)
        endogenous, instruments = map(filled, tree.first_stage.children, formers)
        first_stage = Tilde(endogenous, instruments, span=tree.first_stage.span)
    new = expand(Tilde(response, filled(tree.right, old.tree.right), fixed, first_stage))
    if new.unexpanded is not None:
        return new
    # R writes the terms out by degree and reads them again, which may reorder the factors inside them.
    mentions = [new.response_node, *(node for term in new.terms for node in term.expressions)]
    order = {node: at for at, node in enumerate(dict.fromkeys(mentions))}
    return new.with_terms(
        Term(tuple(sorted(t.expressions, key=order.__getitem__)), t.span) for t in new.terms
    )


def _offset(call: Call) -> Node:
    if len(call.children) != 1:
        raise MlrError(
            "formula", "offset() takes one argument", "write it as offset(log(exposure))", call.span
        )
    return call.children[0]


class _Expansion:
    """An `_Expansion` numbers the variables in order of first mention, and tracks the intercept."""

    def __init__(self, response: Node | None, dot: Sequence[str] | None) -> None:
        self.numbers: dict[Node, int] = {} if response is None else {response: 0}
        self.dot = dot
        self.intercept = True
        self.removing = False
        self.products = 0

    def terms(self, node: Node, within: Node | None = None) -> _Terms:
        """Expand a node. `within` is the product around it, to which an error about a number points."""
        match node:
            case Number(value) if value in (0, 1):
                self.intercept = bool(value) != self.removing
                return {}
            case Number():
                raise _arithmetic(within or node)
            case Text(value):
                hint = f"write a column without quotes: {quote_name(value)}"
                raise MlrError("formula", "text in quotes cannot be a term", hint, node.span)
            case Dot() if self.dot is not None:
                self.spend(len(self.dot), node)
                names = (Name(name, span=node.span) for name in self.dot)
                return self.limited({self.variable(name): node.span for name in names}, node)
            case Unary("+", operand):
                return self.terms(operand, within)
            case Unary("-", operand):
                self.removed(operand, within)
                return {}
            case Chain(operators=("+" | "-", *_)):
                return self.sum(node, within)
            case Chain(operators=("^",)):
                return self.power(node)
            case Chain(operators=(":" | "*" | "/" | "%in%" | "%%", *_)) if node.operators[-1] != "%%":
                return self.product(node)
            case Chain(operands, ("|", *_)) if not all(map(_is_condition, operands)):
                hint = (
                    "there are no random effects, but fixed ones follow the terms: "
                    f"y ~ x | {unparse(operands[-1])}; a logical or is I({unparse(node)})"
                )
                raise MlrError("formula", "| cannot stand in brackets in a formula", hint, node.span)
        if node.children and has_dot(node):
            hint = "name the columns one by one, as in log(a) + log(b)"
            raise MlrError("formula", "a dot cannot stand inside a function", hint, node.span)
        return {self.variable(node): node.span}

    def variable(self, node: Node) -> frozenset[int]:
        """Return the term that is this variable alone, and number the variable if it is new."""
        return frozenset([self.numbers.setdefault(node, len(self.numbers))])

    def removed(self, node: Node, within: Node | None) -> _Terms:
        """Expand what follows a minus sign, where 1 removes the intercept and 0 restores it."""
        self.removing = not self.removing
        terms = self.terms(node, within)
        self.removing = not self.removing
        return terms

    def sum(self, node: Chain, within: Node | None) -> _Terms:
        terms: _Terms = {}
        for sign, operand in zip(("+", *node.operators), node.operands, strict=True):
            if sign == "+":
                for term, span in self.terms(operand, within).items():
                    terms.setdefault(term, span)
                self.limited(terms, node)
            else:
                for term in self.removed(operand, within):
                    terms.pop(term, None)
        return terms

    def product(self, node: Chain) -> _Terms:
        operands, operators = node.operands, node.operators
        if "%%" in operators:  # It shares a precedence with %in%, but is arithmetic.
            cut = len(operators) - operators[::-1].index("%%")
            operands = (Chain(operands[: cut + 1], operators[:cut], span=node.span), *operands[cut + 1 :])
            operators = operators[cut:]
        if any(isinstance(operand, Number) for operand in operands):
            raise _arithmetic(node)
        left = self.terms(operands[0], node)
        for operator, operand in zip(operators, operands[1:], strict=True):
            right = self.terms(operand, node)
            self.spend(len(left) + sum(map(len, left)) // _VARIABLES_A_PRODUCT, node)
            if operator == "%in%":
                right = {frozenset().union(*right): None}
            products = self.crossed(
                {frozenset().union(*left): None} if operator == "/" else left, right, node
            )
            parts = {"*": [left, right, products], "/": [left, products]}.get(operator, [products])
            left = {}
            for part in parts:
                left |= {term: span for term, span in part.items() if term not in left}
            self.limited(left, node)
        return left

    def power(self, node: Chain) -> _Terms:
        base, exponent = node.operands
        terms = self.terms(base, node)
        whole = isinstance(exponent, Number) and exponent.value >= 1 and exponent.value % 1 == 0
        if len(frozenset().union(*terms)) < 2 and not has_dot(base):
            hint = f"write I({unparse(node)}) for the power alone"
            if whole:
                hint += f", or poly({unparse(base)}, {unparse(exponent)}) for the whole curve"
            message = f"in a formula ^ crosses terms, so {unparse(node)} is not a power"
            raise MlrError("formula", message, hint, node.span)
        if not (whole and isinstance(exponent, Number)):
            hint = f"(a + b + c)^2 gives all pairs; for arithmetic write I({unparse(node)})"
            raise MlrError("formula", "terms can only be crossed a whole number of times", hint, node.span)
        crossed = terms
        for _ in range(min(int(exponent.value), len(terms) + 1) - 1):
            crossed = self.crossed(terms, crossed, node)
        return {term: terms.get(term, span) for term, span in crossed.items()}

    def crossed(self, left: _Terms, right: _Terms, node: Node) -> _Terms:
        """Return the interaction of each term on the left with each on the right."""
        self.spend(len(left) * len(right) + sum(map(len, left)) * len(right) // _VARIABLES_A_PRODUCT, node)
        products: _Terms = {}
        for first in left:
            products.update(dict.fromkeys(map(first.union, right), node.span))
            self.limited(products, node)
        return products

    def spend(self, products: int, node: Node) -> None:
        """Count some work, and refuse a formula that takes too much."""
        self.products += products
        if self.products > _MOST_PRODUCTS:
            raise _too_many(node)

    def limited(self, terms: _Terms, node: Node) -> _Terms:
        """Return the terms, or refuse them if they are too many."""
        if len(terms) > limits.TERMS:
            raise _too_many(node)
        return terms


def _is_condition(node: Node) -> bool:
    if isinstance(node, Unary):
        return node.operator == "!"
    return isinstance(node, Chain) and node.operators[0] in (*COMPARISONS, "&", "|", "%in%")


def _too_many(node: Node) -> MlrError:
    message = f"this expands past the limit of {limits.TERMS:,} terms"
    return MlrError("limit", message, "cross fewer terms: (a + b + c)^2 stops at pairs", node.span)


def _arithmetic(node: Node) -> MlrError:
    hint = f"for arithmetic write I({unparse(node)})"
    if isinstance(node, Number):
        hint = f"put arithmetic inside I(), as in I(x + {unparse(node)}), and a column's name in backticks"
    return MlrError(
        "formula", "the only numbers in a formula are 0 and 1, for the intercept", hint, node.span
    )
