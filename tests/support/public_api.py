"""Describes the public API as lines of text. Run as a module, it rewrites the snapshot."""

import argparse
import dataclasses
import enum
import inspect
import re
from pathlib import Path

import voxelecs
import voxelecs.samples
from voxelecs.cli.main import _parser

SNAPSHOT = Path(__file__).parents[1] / "package" / "public_api.txt"
SPECIAL = {
    "__call__",
    "__contains__",
    "__enter__",
    "__getitem__",
    "__len__",
    "__setitem__",
    "__delitem__",
    "__await__",
}


def parameters(name, function):
    """A line for each parameter, so that adding an optional one only adds a line."""
    yield f"{name}()"
    signature = inspect.signature(getattr(function, "py_func", function))
    listed = [
        parameter for parameter in signature.parameters.values() if parameter.name not in ("self", "cls")
    ]
    for position, parameter in enumerate(listed):
        place = {
            parameter.KEYWORD_ONLY: "keyword",
            parameter.VAR_KEYWORD: "**",
            parameter.VAR_POSITIONAL: "*",
        }
        default = parameter.default
        plain = default is None or isinstance(default, bool | int | float | str | enum.Enum)
        plain = plain or (isinstance(default, tuple) and len(repr(default)) < 40)
        value = " required" if default is parameter.empty else f" = {default!r}" if plain else " = ..."
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            value = ""
        yield f"{name}({place.get(parameter.kind, position)} {parameter.name}{value})"


def documented_attributes(kind):
    """Instance attributes count as public when the class's docstring lists them."""
    section = re.search(r"^Attributes:\n((?: .*\n?)+)", inspect.getdoc(kind) or "", re.MULTILINE)
    return re.findall(r"^    (\w+):", section[1], re.MULTILINE) if section else []


def describe_class(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("voxelecs")]
    yield f"class {name}"
    yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:] if issubclass(base, Exception))
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in kind)
    elif documents_construction(kind, ours):
        yield from parameters(name, kind)
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    yield from (f"{name}.{each}" for each in (*fields, *documented_attributes(kind)) if each[0] != "_")
    yield from (f"{name}[{index}] is {field}" for index, field in enumerate(getattr(kind, "_fields", ())))
    for base in ours:
        for key, member in vars(base).items():
            if key[0] != "_" or key in SPECIAL:
                function = getattr(member, "__func__", member)
                if inspect.isfunction(function):
                    yield from parameters(f"{name}.{key}", function)
                elif not inspect.ismemberdescriptor(member) and not isinstance(member, enum.Enum):
                    yield f"{name}.{key}"


def documents_construction(kind, ours):
    """The constructors of what only the library makes, such as `Viewer`, are not public."""
    texts = (kind.__doc__, vars(kind).get("__init__").__doc__ if "__init__" in vars(kind) else "")
    return any("Args:" in (text or "") for text in texts) or kind.__name__ in MADE_BY_GAMES


MADE_BY_GAMES = {
    "Biome",
    "Blocks",
    "Caves",
    "ChunkCoord",
    "ChunkSource",
    "Empty",
    "FarTile",
    "Flat",
    "Landform",
    "Layer",
    "Limits",
    "Ore",
    "Region",
    "Resource",
    "ScenePresenter",
}


def describe(name, value):
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from describe(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        yield from describe_class(name, value)
    elif callable(value):
        yield from parameters(name, value)
    else:
        yield f"{name} = {value!r}"


def describe_command(name, parser):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for verb, child in action.choices.items():
                yield from describe_command(f"{name} {verb}", child)
        else:
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"{name} {flag}"
                yield from (f"{name} {flag} {choice}" for choice in action.choices or ())


def lines():
    found = {line for name in voxelecs.__all__ for line in describe(name, getattr(voxelecs, name))}
    found.update(describe_command("$ voxelecs", _parser("")))
    found.update(f"$ voxelecs run {name}" for name in voxelecs.samples.catalogue())
    return sorted(found)


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(lines()) + "\n", encoding="utf-8")
