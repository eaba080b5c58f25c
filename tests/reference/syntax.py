"""The model language as Python's own syntax trees."""

import ast
import operator
import re
from fractions import Fraction
from functools import lru_cache

OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
}

_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_QUOTED = re.compile(rf"{_STRING}|`([^`]*)`")
_REPLACED = re.compile(rf"{_STRING}|(\w+)\s*:=")
_ODD, _MECHANISM = "_odd_", "_mechanism_"


def exact(value):
    """A value as a string, an int or a Fraction. A float is the decimal it prints."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        value = Fraction(str(value))
    return int(value) if value.denominator == 1 else value


def quote(name):
    return name if name.isidentifier() and name != "class" else f"`{name}`"


def literal(value):
    """A value as the language writes it."""
    if isinstance(value, str):
        return repr(value)
    value = exact(value)
    if isinstance(value, int):
        return str(value)
    return str(float(value)) if exact(float(value)) == value else f"({value})"


def _unmask(name):
    return bytes.fromhex(name[len(_ODD) :]).decode() if name.startswith(_ODD) else name


@lru_cache(maxsize=4096)
def parse(text):
    """An expression's tree, with backticks taken off and decimals made exact.

    `X := e` becomes a keyword whose `is_mechanism` is set.
    """
    masked = _QUOTED.sub(lambda m: _ODD + m[1].encode().hex() if m[1] else m[0], text)
    masked = _REPLACED.sub(lambda m: f"{_MECHANISM}{m[1]}=" if m[1] else m[0], masked)
    source = f"({masked}\n)"
    tree, lines = ast.parse(source, mode="eval").body, source.encode().splitlines()
    for node in ast.walk(tree):
        match node:
            case ast.Name():
                node.id = _unmask(node.id)
            case ast.keyword():
                node.is_mechanism = node.arg.startswith(_MECHANISM)
                node.arg = _unmask(node.arg.removeprefix(_MECHANISM))
            case ast.Constant(float()):
                digits = lines[node.lineno - 1][node.col_offset : node.end_col_offset]
                node.value = Fraction(digits.decode())
    return tree


def names(text):
    """Every name in an expression, those of functions too."""
    return {node.id for node in ast.walk(parse(text)) if isinstance(node, ast.Name)}
