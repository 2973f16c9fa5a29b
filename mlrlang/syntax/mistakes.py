"""This module says why the parser stopped at a token, and what to type instead."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from mlrlang.errors import MlrError, Span
from mlrlang.syntax.printing import quote_text
from mlrlang.syntax.tokens import CLOSERS, OPERAND_ENDS, OPERATORS, Token, open_brackets, span_of
from mlrlang.wording import quote_name

_LOOKALIKES = {
    **dict.fromkeys("“”„«»", 'type a straight quote: "'),
    **dict.fromkeys("‘’´", "type a straight quote: '"),
    **dict.fromkeys("−–—", "type a plain hyphen: -"),
    **dict.fromkeys("∼˜～", "type a plain tilde: ~"),
    "×": "type *",
    "÷": "type /",
    "≤": "type <=",
    "≥": "type >=",
    "≠": "type !=",
    "$": "name the column alone: x, not data$x; a name that holds $ goes in backticks",
    "%": "a share is written as 0.05, a remainder as %%; a name that holds % goes in backticks",
    "\\": "end the line with an operator or a comma to go on; a path goes in quotes",
}
_DOUBLED = {"&&": "&", "||": "|", "<>": "!=", "=>": ">=", "=<": "<=", "~=": "!=", "===": "==", "~~": "~"}
_WORD_OPERATORS = {"and": "&", "or": "|", "in": "%in% c(...)", "if": "where", "eq": "==", "ne": "!="}
_VALUES = ("NAME", "NUMBER", "STRING", "DOT")


def explain(tokens: Sequence[Token], at: int, start: str) -> MlrError:
    """Make the error for tokens that could not be parsed past position `at`. The last token is $END."""
    message, hint, span = _unclosed(tokens, at) or _misplaced(tokens, at, start)
    return MlrError("syntax", message, hint, span)


def misplaced_bracket(token: Token) -> MlrError:
    """Make the error for a square or curly bracket after a value."""
    if token.text == "{":
        return MlrError(
            "syntax", "{ cannot be used here", "there are no blocks or loops; {a + b} is I(a + b)", token.span
        )
    hint = 'choose rows with where or filter, as in where city == "Izmir"; a name with [ goes in backticks'
    return MlrError("syntax", "square brackets cannot be used here", hint, token.span)


def _unclosed(tokens: Sequence[Token], at: int) -> tuple[str, str, Span] | None:
    """Give the message, hint and place for a quote or bracket without its partner, if that is the fault."""
    token = tokens[at]
    for quoted in tokens[: at + 1]:
        if quoted.text == "`" or (quoted.type == "NAME" and "\n" in quoted.text):
            span = Span(quoted.source, quoted.start, quoted.start + 1)
            return "this backtick is never closed", "end the name with another `", span
    if token.text in ('"', "'"):
        return (
            "this quote is never closed",
            f"end the text with another {token.text} on the same line",
            token.span,
        )
    before = open_brackets(tokens[:at])
    if before and before[0] in open_brackets(tokens) and token.type != "STRAY":
        last = open_brackets(tokens)[-1]
        return "this bracket is never closed", f"add the missing {CLOSERS[last.text]}", last.span
    if token.type == "CLOSE" and not before:
        opening = next(opening for opening, closing in CLOSERS.items() if closing == token.text)
        return "this bracket closes nothing", f"remove it, or add the missing {opening}", token.span
    return None


def _misplaced(tokens: Sequence[Token], at: int, start: str) -> tuple[str, str | None, Span]:
    """Give the message, hint and place for a token that cannot stand where it does."""
    token = tokens[at]
    previous = tokens[at - 1] if at else token._replace(type="", text="")
    in_formula = start == "formula" or tokens[0].type == "FORMULA"
    in_formula &= not any(other.type in ("WHERE", "OPTION", "AS") for other in tokens[:at])
    pair = previous.text + token.text
    if tokens[0].type == "WORDS" and (path := _bare_path(tokens, at)):
        return "a file's name goes in quotes", f"write {quote_text(path.text)}", path
    if token.type == "STRAY":
        return _stray(token)
    if pair in _DOUBLED:
        return f"{pair} is not an operator", f"write {_DOUBLED[pair]}", span_of([previous, token])
    if token.type == "LEVEL" or token.text in ("[", "{"):
        error = misplaced_bracket(token)
        return error.message, error.hint, token.span
    if previous.type == "EQUALS" and (token.type in OPERATORS or token.type == "$END"):
        hint = 'give one after the =; a sign goes in quotes, as in sep=";"'
        return "a value is missing", hint, previous.span
    if previous.type == "AS":
        hint = "write one such as: as first; any other goes in backticks, as in `(1)`"
        return "as needs a name", hint, span_of([previous, token])
    if previous.type in (*OPERATORS, "WHERE") and token.type == "$END":
        hint = "name the inputs, or write . for all other columns" if previous.type == "TILDE" else ""
        return f"nothing follows {previous.text}", hint or "finish the statement, or remove it", previous.span
    if in_formula and not any(other.type == "TILDE" for other in tokens):
        words = [other for other in tokens[start != "formula" : -1] if other.type == "NAME"][:4]
        example = (
            f"{words[0].text} ~ {' + '.join(word.text for word in words[1:])}" if words[1:] else "y ~ a + b"
        )
        return (
            "the formula has no ~",
            f"write the response, ~ and the inputs: {example}",
            (previous if token.type == "$END" else token).span,
        )
    if token.type == "EQUALS":
        return (
            "= cannot be used here",
            "compare with ==; an option follows the arguments as name=value",
            token.span,
        )
    if token.type == "TILDE":
        hint = (
            "a second ~ follows |, for instruments: y ~ x | d ~ z"
            if in_formula
            else "a formula goes with fit: fit y ~ a + b"
        )
        return "~ cannot be used here", hint, token.span
    if token.type == "COMPARE" and previous.type in OPERAND_ENDS and tokens[0].type != "WORDS":
        return "comparisons cannot be chained", "join them with &, as in 1 < x & x < 5", token.span
    if token.type == "COMMA" and re.fullmatch(r"\d,\d", token.source.text[token.start - 1 : token.end + 1]):
        return "a number cannot hold a comma", "write 10000 or 0.5", span_of(tokens[at - 1 : at + 2])
    if token.type == "COMMA" and in_formula and previous.type in OPERAND_ENDS:
        return "a comma cannot be used here", "join terms with +; options are written name=value", token.span
    if token.type in _VALUES and previous.type in OPERAND_ENDS:
        return _side_by_side(tokens, at, in_formula)
    if token.type == "$END":
        return "the text ends too soon", "finish it", previous.span
    if previous.type in OPERATORS or previous.type == "OPEN":
        return (
            f"a value is missing between {previous.text} and {token.text}",
            "add it, or remove one",
            token.span,
        )
    # In a statement, the command's usage is a better hint.
    return f"{token.text} cannot be used here", None if start == "statement" else "remove it", token.span


def _stray(token: Token) -> tuple[str, str, Span]:
    """Give the message, hint and place for a character that the language does not use."""
    offset = next(
        (i for i, sign in enumerate(token.text) if not f"a{sign}".isidentifier() and sign != "."), 0
    )
    sign = token.text[offset]
    shown = sign if sign.isprintable() else f"the character U+{ord(sign):04X}"
    hint = _LOOKALIKES.get(sign, "a name that holds such a sign goes in backticks")
    if unicodedata.category(sign) in ("Cc", "Cf", "Cs"):
        hint = "it is invisible: type the line again, and see that the file is plain text"
    elif len(token.text) > 1 and sign not in _LOOKALIKES:
        hint = f"put the name in backticks: {quote_name(token.text)}"
    return (
        f"{shown} cannot be used here",
        hint,
        Span(token.source, token.start + offset, token.start + offset + 1),
    )


def _bare_path(tokens: Sequence[Token], at: int) -> Span | None:
    """Return the run of touching tokens around `at`, if it looks like a path."""
    first = last = at
    while first > 1 and tokens[first - 1].end == tokens[first].start and tokens[first - 1].type != "EQUALS":
        first -= 1
    while last < len(tokens) - 2 and tokens[last].end == tokens[last + 1].start:
        last += 1
    span = span_of(tokens[first : last + 1])
    return span if re.fullmatch(r"[^\"'“”‘’()]*\.[A-Za-z]\w*", span.text) else None


def _side_by_side(tokens: Sequence[Token], at: int, in_formula: bool) -> tuple[str, str, Span]:
    """Give the message, hint and place for two values with nothing to join them."""
    token, previous = tokens[at], tokens[at - 1]
    if token.text.lower() in _WORD_OPERATORS:
        return f"{token.text} is not an operator", f"write {_WORD_OPERATORS[token.text.lower()]}", token.span
    last = at
    while tokens[last + 1].type in ("NAME", "NUMBER"):
        last += 1
    run = span_of(tokens[at - 1 : last + 1])
    if at > 1 and tokens[at - 2].type == "EQUALS" and tokens[at - 3].type == "OPTION":
        return "this value is more than one word", f"put it in quotes: {quote_text(run.text)}", run
    message = f"nothing joins {previous.text} and {token.text}"
    if previous.type == "NUMBER" and previous.end == token.start:
        product = f"{previous.text} * {token.text}"
        hint = f"a name that starts with a digit goes in backticks: `{run.text}`; a product is {product}"
        return message, hint, run
    if open_brackets(tokens[:at]):
        joint = "a comma or an operator"
    elif tokens[0].type == "LIST":
        joint = "a comma"
    else:
        joint = "+" if in_formula else "an operator"
    hint = f"put {joint} between them"
    if previous.type == "NAME" and token.type != "STRING" and "`" not in run.text:
        hint += f", or write one name in backticks: `{run.text}`"
    return message, hint, span_of([previous, token])
