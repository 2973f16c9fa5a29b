"""This module turns patsy's and formulaic's spellings into ours as they are parsed.

Nothing later meets them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from mlrlang.errors import MlrError, Span
from mlrlang.syntax.nodes import Call, Chain, Name, Node, Number, Text, Unary


def _call(function: str) -> Callable[..., Node]:
    return lambda *arguments: Call(function, arguments)


def _operator(sign: str) -> Callable[..., Node]:
    return lambda left, right: Call("I", (Chain((left, right), (sign,)),))


def _variance(x: Node) -> Node:
    """Write NumPy's variance, which divides by n where sd() divides by n - 1."""
    deviation = Chain((x, Call("mean", (x,))), ("-",))
    return Call("mean", (Chain((deviation, Number(2.0)), ("^",)),))


_SAME = "log log2 log10 log1p exp sqrt abs sin cos floor round mean median min max sum cumsum"
_NUMPY: dict[tuple[str, int], Callable[..., Node]] = {
    **{(name, 1): _call(name) for name in _SAME.split()},
    ("absolute", 1): _call("abs"),
    ("fabs", 1): _call("abs"),
    ("ceil", 1): _call("ceiling"),
    ("rint", 1): _call("round"),
    ("around", 1): _call("round"),
    ("around", 2): _call("round"),
    ("round", 2): _call("round"),
    ("isnan", 1): _call("is.na"),
    ("minimum", 2): _call("pmin"),
    ("maximum", 2): _call("pmax"),
    ("where", 3): _call("ifelse"),
    ("quantile", 2): _call("quantile"),
    **{(f"nan{name}", 1): _call(name) for name in ("mean", "median", "min", "max", "sum")},
    ("power", 2): _operator("^"),
    ("multiply", 2): _operator("*"),
    ("divide", 2): _operator("/"),
    ("add", 2): _operator("+"),
    ("subtract", 2): _operator("-"),
    ("mod", 2): _operator("%%"),
    ("isin", 2): _operator("%in%"),
    ("logical_and", 2): _operator("&"),
    ("logical_or", 2): _operator("|"),
    ("logical_not", 1): lambda x: Call("I", (Unary("!", x),)),
    ("reciprocal", 1): lambda x: _operator("/")(Number(1.0), x),
    ("negative", 1): lambda x: Call("I", (Unary("-", x),)),
    ("exp2", 1): lambda x: _operator("^")(Number(2.0), x),
    ("tan", 1): lambda x: _operator("/")(Call("sin", (x,)), Call("cos", (x,))),
    ("sign", 1): lambda x: _operator("-")(*(Chain((x, Number(0.0)), (sign,)) for sign in "><")),
    ("square", 1): lambda x: _operator("^")(x, Number(2.0)),
    ("clip", 3): lambda x, low, high: Call("pmin", (Call("pmax", (x, low)), high)),
    ("var", 1): _variance,
    ("std", 1): lambda x: Call("sqrt", (_variance(x),)),
}
"""A function is found by its name and its number of arguments: with others it may mean something else."""

_CONSTANTS = {"np.pi": "pi", "np.inf": "Inf", "np.nan": "NA"}


def own_name(name: str) -> str:
    """Return our name for one of NumPy's constants. Any other name is left as it is."""
    return _CONSTANTS.get(name, name)


def own_call(call: Call) -> Node:
    """Rewrite a call that has patsy's or formulaic's spelling. Any other is left as it is."""
    module, _, name = call.function.partition(".")
    made: Node = call
    if module in ("np", "numpy") and not call.keywords and (name, len(call.arguments)) in _NUMPY:
        made = _NUMPY[name, len(call.arguments)](*call.arguments)
    elif call.function == "Q" and len(call.children) == 1 and isinstance(call.children[0], Text):
        made = Name(call.children[0].value)
    elif call.function == "C" and call.arguments:
        made = _coded(call)
    elif call.function == "bs":
        made = _spline(call)
    return made if made is call else replace(made, span=call.span)


def remainders(operands: Sequence[Node], operators: Sequence[str], span: Span) -> Node:
    """Build a product with Python's `%` in it, which binds as `*` does, where our `%%` binds tighter."""
    result = operands[0]
    for sign, operand in zip(operators, operands[1:], strict=True):
        result = Chain((result, operand), ("%%" if sign == "%" else sign,), span=span)
    return result


def _spline(call: Call) -> Call:
    """Rename patsy's keywords of `bs()` to R's."""
    keywords = {"intercept" if key == "include_intercept" else key: value for key, value in call.keywords}
    if "lower_bound" in keywords and "upper_bound" in keywords:
        keywords["Boundary.knots"] = Call("c", (keywords.pop("lower_bound"), keywords.pop("upper_bound")))
    return replace(call, keywords=tuple(keywords.items()))


def _coded(call: Call) -> Node:
    """Rewrite patsy's `C()`: `levels=` becomes factor(), and a named reference level becomes relevel()."""
    column, *rest = call.arguments
    keywords = dict(call.keywords)
    levels = keywords.pop("levels", None)
    rest += [keywords.pop(key) for key in ("contrast", "contrasts") if key in keywords]
    if keywords or len(rest) > 1:
        return call
    if levels:
        column = Call("factor", (column,), (("levels", levels),), span=call.span)
    match rest:
        case []:
            return column if levels else call
        case [Call(coding, (), ())]:
            return Call("C", (column, Name(coding, span=rest[0].span)))
        case [Call("Treatment" | "contr.treatment" as coding) as given] if _names_a_reference(given):
            reference = given.children[0]
            counted = (
                (("origin", Number(0.0)),)
                if coding == "Treatment" and not isinstance(reference, Text)
                else ()
            )
            return Call("relevel", (column,), (("ref", reference), *counted))
        case [Call(coding)]:
            hint = f"write {coding} alone, and put the levels in the order that you want with levels=[...]"
            raise MlrError("bad-argument", f"{coding}() takes no such arguments here", hint, rest[0].span)
    return Call("C", (column, *rest))


def _names_a_reference(coding: Call) -> bool:
    """Say whether a coding names its reference level. R's contr.treatment(3) only counts levels."""
    if len(coding.children) != 1:
        return False
    if coding.keywords:
        return coding.keywords[0][0] in ("reference", "base")
    return coding.function == "Treatment" or isinstance(coding.arguments[0], Text)
