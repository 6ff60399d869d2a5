"""Prints timeclust/__init__.pyi, in which editors and type checkers see each option. Run it with `make docs`."""

import ast
import inspect
import os
import textwrap
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin

import timeclust
from timeclust import api

# Where each name that a signature may use comes from. The options' types add theirs.
module_of = {"Literal": "typing"}
for statement in ast.parse(inspect.getsource(api)).body:
    for node in statement.body if isinstance(statement, ast.If) else [statement]:
        if isinstance(node, ast.ImportFrom):
            module_of |= {each.name: node.module for each in node.names}


class Source(str):
    """Text that a signature prints without quotes."""

    __repr__ = str.__str__


def spelled(annotation):
    origin, parts = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, str):
        return annotation
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, parts))}]"
    if origin in (Union, UnionType):
        return " | ".join(map(spelled, parts))
    if origin is os.PathLike:
        return "PathLike"
    if annotation is NoneType:
        return "None"
    kind = origin or annotation
    if kind.__module__ != "builtins":
        module_of[kind.__name__] = kind.__module__
    return kind.__name__ + (f"[{', '.join(map(spelled, parts))}]" if parts else "")


def definition(function):
    signature, lines = inspect.signature(function), []
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(line.startswith("*") for line in lines):
            lines.append("*")
        lines.append(str(each.replace(annotation=Source(spelled(each.annotation)))))
    about = inspect.getdoc(function).replace("\\", "\\\\")
    about = textwrap.indent('"""' + about + "\n" * ("\n" in about) + '"""', "    ")
    parameters = "".join(f"    {line},\n" for line in lines)
    return f"def {function.__name__}(\n{parameters}) -> {signature.return_annotation}:\n{about}\n"


public = {name: getattr(timeclust, name) for name in timeclust.__all__}
definitions = "\n".join(definition(each) for each in public.values() if inspect.isfunction(each))
classes = {name: each.__module__ for name, each in public.items() if inspect.isclass(each)}
used = {node.id for node in ast.walk(ast.parse(definitions)) if isinstance(node, ast.Name)}
imported = {name: module for name, module in module_of.items() if name in used} | classes

print("# Generated from api.py and the declared options by `make docs`.\n")
print(*sorted(f"from {module} import {name}" for name, module in imported.items()), sep="\n")
print("\n__version__: str\n__all__ = [", *(f"    {name!r}," for name in public), "]\n", sep="\n")
print(definitions, end="")
