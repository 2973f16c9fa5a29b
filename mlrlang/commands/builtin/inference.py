"""These commands test a model's terms, and one model against another."""

from __future__ import annotations

import re

from mlrlang.commands import shapes
from mlrlang.commands.declaration import CommandCall, command
from mlrlang.commands.outline import Outline
from mlrlang.commands.session import Session
from mlrlang.errors import MlrError
from mlrlang.result import Result
from mlrlang.syntax import label_of, options
from mlrlang.syntax.nodes import Name, Node, walk
from mlrlang.syntax.values import items, spelled


@command(
    "anova",
    group="Inference",
    summary="one F test for each term",
    help="Type 2 tests a term after all the others that do not contain it. Type 1 tests it after those "
    "before it, so the order of the formula matters. Type 3 tests it after all the others, as if factors "
    "were coded to sum to zero, whatever coding the model has.\n\n"
    "After se= or cluster= the tests use those errors. The sums of squares stay the same.",
    example="load example startups\nfit profit ~ rd * city + marketing\nanova\nanova type=3",
    options=[options.Choice("type", "what each term is tested after", "2", choices=["1", "2", "3"])],
    needs="model",
    requires=("rows", "least-squares"),
    prints=("anova",),
    values="type",
)
def anova(session: Session, call: CommandCall) -> Result:
    """Test each of the current model's terms."""
    from mlrlang.analysis.inference.anova import anova

    return anova(session.model, int(call["type"]))


def _test_step(outline: Outline, call: CommandCall) -> None:
    """Refuse a name that is no coefficient or term. Without a design, levels in brackets go unchecked."""
    model = outline.model
    if outline.purpose == "run" or model.formula is None:  # With the solution, test itself can say more.
        return
    from mlrlang.analysis.inference.restrictions import folded, unknown_coefficient

    spec = model.plan.spec if model.plan else None
    knows_levels = spec and not (model.searched or model.formula.endogenous)

    def key(name: str) -> str:
        return folded(name if knows_levels else re.sub(r"\[.*?\](?=:|$)", "", name))

    terms = [label_of(term.node) for term in (*model.formula.terms, *model.formula.endogenous)]
    names = list(dict.fromkeys([*(spec.names if spec else ["(Intercept)"]), *terms]))
    known = {key(name) for name in ["intercept", *names]}
    for node in (node for sides in call.argument for side in sides for node in walk(side)):
        if isinstance(node, Name) and key(node.name) not in known:
            raise unknown_coefficient(node.name, node, spec.names if spec and knows_levels else names, spec)


@command(
    "test",
    group="Inference",
    summary="a joint F test of linear restrictions",
    help="Write coefficients as they are printed, or in backticks. A name alone is tested against 0, and a "
    "term's name stands for all its coefficients. A single restriction also gives the estimate of its left "
    "side less its right, with an interval.\n\n"
    "The test uses the model's own standard errors, and works on an opened model too.",
    example="load example deliveries\nfit travelTime ~ miles + deliveries + gas\n"
    "test gas = 0, deliveries = 20*miles\ntest deliveries + 10*miles",
    takes=shapes.Restrictions(),
    options=[options.Share("level", "the confidence level of the interval, if not the model's")],
    needs="model",
    requires=("covariance",),
    step=_test_step,
    values="df estimate lower p se upper",
)
def test(session: Session, call: CommandCall) -> Result:
    """Test linear restrictions on the current model's coefficients."""
    from mlrlang.analysis.inference.restrictions import restrict

    return restrict(session.model, call.argument, call["level"])


class _Stars(options.Option):
    """`_Stars` takes up to three p-values, and gives a tuple that is empty for no stars."""

    def takes(self) -> str:
        return "up to three p-values, as c(0.1, 0.05, 0.01), or no"

    def read(self, node: Node) -> tuple[float, ...]:
        if options.choose(spelled(node), ["no", "none", "false"]):
            return ()
        levels = {options.Share(self.name, self.help).read(item) for item in items(node)}
        if len(levels) > 3:
            raise self.refusal(node)
        return tuple(sorted(levels, reverse=True))


def _compare_step(outline: Outline, call: CommandCall) -> None:
    """Refuse to compare all the named models where there are none."""
    if not call.argument and not outline.models and outline.to_print is not None:
        raise MlrError("no-model", "no model has a name yet", "name each as you fit it: fit y ~ a as small")


@command(
    "compare",
    group="Inference",
    summary="named models side by side, as a table for a paper",
    help="Without names it takes every named model. Where one model is a special case of its neighbour, a "
    "test says whether the larger is needed. AIC, BIC and the test are left blank for a model with other "
    "rows, another response or another method. After a split with validation rows, each model is scored on "
    "those too. Stars go by p_search or p_wild where a model has them.\n\n"
    'export estimates "table.tex" writes the table; so do .docx, .html and .md.',
    example="load example startups\nfit profit ~ rd as small\nfit profit ~ rd + marketing + city as large\n"
    "compare small, large hide=city",
    takes=shapes.Names(of="models"),
    options=[
        options.Terms("keep", "the only terms to print, in this order"),
        options.Terms("hide", "the terms to fold into one row each"),
        options.Choice(
            "rows", "each model's own rows, or those that all share", "own", choices=["own", "common"]
        ),
        _Stars("stars", "the p-values under which an estimate gets a star, or no stars", choices=["no"]),
        options.Whole("digits", "the decimals of every estimate", least=0, most=8),
    ],
    prints=("estimates", "models"),
    step=_compare_step,
)
def compare(session: Session, call: CommandCall) -> Result:
    """Set some named models side by side, or all of them."""
    from mlrlang.analysis.inference.compare import compare
    from mlrlang.analysis.inference.paper import PaperOptions

    named = [(name.name, session.named_model(name.name, name.span)) for name in call.argument]
    layout = PaperOptions(**{name: value for name, value in call.given.items() if name != "rows"})
    return compare(named or list(session.models.items()), layout, call["rows"] == "common")
