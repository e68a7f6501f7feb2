"""Writes docs/api.md from the docstrings: `python docs/make_api.py`.

It parses the source and imports none of it, so every Python gives the same text and no package is needed.
"""

from __future__ import annotations

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
WIDTH = 110

INTRODUCTION = """\
# API reference

<!-- Written by docs/make_api.py from the docstrings. Edit those, and run it again. -->

Every name here imports from `voxelecs`. Anything else, and any module below `voxelecs` other than `net`,
`noise` and `testing`, may change in any release. A bad argument raises `ValueError` or `TypeError` at the
call, and changes nothing. A class that is shown with no constructor comes from the library, or takes no
arguments.

In signatures, a `Voxel` is a tuple of three integers and a `Point` one of three floats. `VoxelLike` and
`PointLike` also take lists and arrays. A `BlockLike` is an id or a name, and `Rows` is an int64 array of rows
of the chunk table."""

TOPICS = {
    "The world": "VoxelWorld Viewer Viewers warm_up",
    "Editing and saves": "Tools History VoxelData Notes Saves restore_backup EditRecord",
    "Saved entities": "Persistent Entities EntitySystem",
    "Signals and statistics": "Signal ChunkEvent ErrorEvent RebaseEvent FrameStats Overlay",
    "Components": "ChunkCoord ChunkState Phase ChunkVersion ChunkMesh ChunkVoxels ChunkOwner FarTile Body",
    "Systems": "tick add_system replace_system remove_system VoxelSystem Budget Stage Resource",
    "Built-in systems": """DirtySystem ScheduleSystem GenerateSystem MeshSystem SwapSystem UploadSystem
        DetailSystem CullingSystem ChunkJobSystem RuleSystem BodySystem ColliderSystem CutAwaySystem
        SaveSystem""",
    "The chunk table": "ChunkTable ChunkFlag Interest Layer ScenePresenter RawVoxels ChunkSource",
    "The change feed": "ChangeFeed ChunkBatch ChunkEdit VoxelWrite",
    "Jobs over chunks": "JobQueue JobResults VoxelSnapshot ChunkJobs ChunkResult",
    "Blocks and block updates": "Blocks Block Shape Animation RandomTexture Rules",
    "Generators": """Generator kernel Region Empty Flat Terrain Planet Heightmap Landform Biome Caves Ore
        Structure Climate Ground CubeFace""",
    "Noise functions": "noise",
    "Meshes": "mesh_voxels mesh_smooth Mesh SmoothMesh MeshArrays RenderPass Mesher add_face add_quad",
    "Rendering": "RenderOptions Sky Palette FlyCamera VoxelOverlay block_node block_icon icon_texture",
    "Raycasts, physics and pathfinding": """Queries Hit BodyHit Hits Move Bodies Overlap
        FirstPerson PlayerState Colliders""",
    "Navigators": "Navigator Navigation NavigationStatus NavigationFailure NavigationEvent NavigationSystem",
    "Smooth terrain": "Density Sculpt",
    "Destruction": "Explosion Debris Piece Landing DebrisSystem",
    "Models": "load_model load_vox voxelize show Model Material model_node export_model export_voxels",
    "Multiplayer": "net ServerSystem ClientSystem",
    "The thread pool": """ThreadPoolManager PoolCategory Job PoolMetrics CategoryMetrics BatchSizer
        cancel_requested current_job testing""",
    "Errors": """VoxelError UsageError ChunkError OutOfBounds NotArrived GenerationFailed MeshingFailed
        AllocationFailed DamagedChunk ReadFailed StorageError EntityError FormatError QueueFull PoolError""",
}

# A constructor is public if a docstring describes its `Args`, or if the class is one of these.
MADE_BY_GAMES = {
    *("Biome", "Blocks", "Caves", "ChunkCoord", "Empty", "FarTile", "Flat", "Landform", "Mesher", "Ore"),
    *("ChunkSource", "Layer", "Limits", "Palette", "Region", "Resource", "ScenePresenter"),
}
OPERATORS = re.compile(r"__(await|call|contains|enter|iter|len|(get|set|del)item)__")
SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Yields):\n((?: .*\n?)+)", re.MULTILINE)
ITEM = re.compile(r"^(\S[^:\n]*): (.*(?:\n .*)*)", re.MULTILINE)

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(NamedTuple):
    module: str
    node: ast.AST


class Attribute(NamedTuple):
    type: str = ""
    value: str = ""
    text: str = ""


# Finding things in the source


@functools.cache
def parse(module: str) -> ast.Module | None:
    parts = module.split(".")
    if parts[1:2] in (["components"], ["systems"]):  # an sdist lacks the links to these
        parts = parts[1:]
    stem = ROOT.joinpath(*parts)
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        if module.startswith("voxelecs") and path.is_file():
            tree = with_plain_defaults(ast.parse(path.read_text(encoding="utf-8")))
            if module == "voxelecs":  # its public names are the imports under TYPE_CHECKING
                tree.body = next(node.body for node in tree.body if isinstance(node, ast.If))
            return tree
    return None


def with_plain_defaults(tree: ast.Module) -> ast.Module:
    """Put the value in place of each default that is a private constant."""
    values = {name: node.value for node in tree.body for name in assigned(node) if name.startswith("_")}
    for args in [node for node in ast.walk(tree) if isinstance(node, ast.arguments)]:
        for defaults in (args.defaults, args.kw_defaults):
            defaults[:] = [values.get(getattr(each, "id", ""), each) for each in defaults]
    return tree


def find(module: str, name: str) -> Definition | None:
    """Follow imports to where a name is defined. None if that is outside voxelecs."""
    tree = parse(module)
    for node in reversed(tree.body if tree else []):  # the last of several overloads is the real one
        if getattr(node, "name", None) == name or name in assigned(node):
            return Definition(module, node)
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if (alias.asname or alias.name) == name:
                if node.module == module:
                    return Definition(f"{module}.{name}", parse(f"{module}.{name}"))
                return find(node.module, alias.name)
    return None


def assigned(node: ast.AST) -> list[str]:
    targets = [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [])
    names = [each for target in targets for each in getattr(target, "elts", [target])]
    return [name.id for name in names if isinstance(name, ast.Name)]


def public_names() -> list[str]:
    imports = [node for node in parse("voxelecs").body if isinstance(node, ast.ImportFrom)]
    return [alias.name for node in imports for alias in node.names]


def ancestry(definition: Definition) -> tuple[list[ast.ClassDef], list[str]]:
    """A class with its private bases, whose members count as its own; and the names of its other bases."""
    classes, bases = [definition.node], []
    for base in definition.node.bases:
        name = ast.unparse(base).split("[")[0]
        found = find(definition.module, name)
        if found is not None and name not in public_names():
            more_classes, more_bases = ancestry(found)
            classes, bases = classes + more_classes, bases + more_bases
        elif name != "Generic":
            bases.append(name)
    return classes, bases


def docstring(node: ast.AST) -> str:
    return (ast.get_docstring(node) or "").replace("``", "`")


def decorators(node: Function | ast.ClassDef) -> str:
    return " ".join(map(ast.unparse, node.decorator_list))


def is_property(node: Function) -> bool:
    return "property" in decorators(node) or ".setter" in decorators(node)


def inherited_names(bases: list[str]) -> set[str]:
    """The members that are described under a public base."""
    names = set()
    for base in set(bases) & set(public_names()):
        classes, others = ancestry(find("voxelecs", base))
        names |= {*methods_of(classes), *attributes_of(classes), *inherited_names(others)}
    return names


def methods_of(classes: list[ast.ClassDef]) -> dict[str, Function]:
    """An override with no docstring, other than `__init__`, gives way to the method that has one."""
    methods: dict[str, Function] = {}
    for node in itertools.chain.from_iterable(kind.body for kind in classes):
        is_method = isinstance(node, Function) and not is_property(node) and decorators(node) != "overload"
        if is_method and node.name != "__init__" and not docstring(methods.setdefault(node.name, node)):
            methods[node.name] = node if docstring(node) else methods[node.name]
        elif is_method:
            methods.setdefault(node.name, node)
    return methods


def attributes_of(classes: list[ast.ClassDef]) -> dict[str, Attribute]:
    """Fields, constants, properties, and what `Attributes` lists. `ref`, in components, is internal."""
    merged: dict[str, Attribute] = {}
    for kind in classes:
        for name, new in own_attributes(kind):
            old = merged.get(name, Attribute())
            merged[name] = Attribute(*(first or second for first, second in zip(old, new, strict=True)))
    return {name: each for name, each in merged.items() if not name.startswith("_") and name != "ref"}


def own_attributes(kind: ast.ClassDef) -> Iterator[tuple[str, Attribute]]:
    for node, following in itertools.pairwise([*kind.body, None]):
        if isinstance(node, Function) and is_property(node):
            yield node.name, Attribute(code(node.returns), text=docstring(node))
        has_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
        text = following.value.value if has_text else ""
        for index, name in enumerate(assigned(node)):
            if isinstance(node.value, ast.Call) and code(node.value.func) == "_read_only":
                text = node.value.args[-1].value
            yield name, Attribute(type_of(node), value_of(node, index), text)
    for title, body in SECTION.findall(docstring(kind)):
        for name, text in ITEM.findall(textwrap.dedent(body)) if title == "Attributes" else ():
            yield name, Attribute(text=text)


def type_of(node: ast.AST) -> str:
    """Nothing for a private descriptor that does not name the type of its values."""
    text = re.sub(r"^(?:ClassVar|_Cell)\[(.*)\]$", r"\1", code(getattr(node, "annotation", None)))
    return "" if text.startswith("_") else text


def value_of(node: ast.Assign | ast.AnnAssign, index: int) -> str:
    """Nothing for a descriptor, or for a name that only its own module knows."""
    is_unpacked = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple)
    value = node.value.elts[index] if is_unpacked else node.value
    return "" if isinstance(value, ast.Call) or code(value).startswith(("_", "stock.")) else code(value)


# Signatures


def code(node: ast.AST | None) -> str:
    return "" if node is None else ast.unparse(node).replace("'", '"')


def parameter(name: str, annotation: ast.AST | None, default: ast.AST | None) -> str:
    text = name if annotation is None else f"{name}: {code(annotation)}"
    return text if default is None else f"{text}{'=' if annotation is None else ' = '}{code(default)}"


def parameters(function: Function) -> list[str]:
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults
    listed = [parameter(a.arg, a.annotation, d) for a, d in zip(positional, defaults, strict=True)]
    if args.posonlyargs:
        listed.insert(len(args.posonlyargs), "/")
    if args.vararg or args.kwonlyargs:
        listed.append(parameter(f"*{args.vararg.arg}", args.vararg.annotation, None) if args.vararg else "*")
    listed += [
        parameter(a.arg, a.annotation, d) for a, d in zip(args.kwonlyargs, args.kw_defaults, strict=True)
    ]
    if args.kwarg:
        listed.append(parameter(f"**{args.kwarg.arg}", args.kwarg.annotation, None))
    return [each for each in listed if each not in ("self", "cls")]


def signature(name: str, listed: list[str], returns: ast.AST | None = None) -> str:
    end = ")" if code(returns) in ("", "None") else f") -> {code(returns)}"
    text = f"{name}({', '.join(listed)}{end}"
    if len(text) > WIDTH:
        text = "\n".join([f"{name}(", *(f"    {each}," for each in listed), end])
    return f"```py\n{text}\n```"  # not `python`, which marks the blocks that the tests run


def constructor(name: str, classes: list[ast.ClassDef]) -> Iterator[str]:
    kind, init = classes[0], methods_of(classes).get("__init__")
    init_text = docstring(init) if init else ""
    if "Args:" not in docstring(kind) + init_text and name not in MADE_BY_GAMES:
        return
    annotated = [node for each in classes for node in each.body if isinstance(node, ast.AnnAssign)]
    if init is not None:
        yield signature(name, parameters(init))
    elif fields := [node for node in annotated if not code(node.annotation).startswith("ClassVar")]:
        listed = [parameter(field.target.id, field.annotation, field.value) for field in fields]
        yield signature(name, ["*"] * ("kw_only=True" in decorators(kind)) + listed)
    yield from prose(init_text)


# Markdown


def bullet(label: str, text: str) -> str:
    line = " ".join((f"- {label}: {text}" if text else f"- {label}").split())
    return textwrap.fill(line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def link(name: str) -> str:
    return f"[`{name}`](#{name.lower().replace('.', '')})"


def prose(text: str) -> Iterator[str]:
    """A docstring's paragraphs, with its sections as lists. `Attributes` is left to `describe_class`."""
    start, *rest = SECTION.split(text)
    yield start.strip()
    for title, body, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if title in ("Returns", "Yields"):
            yield f"{title}: {textwrap.dedent(body).strip()}"
        elif title != "Attributes":
            yield "Arguments:" if title == "Args" else f"{title}:"
            yield "\n".join(bullet(f"`{name}`", each) for name, each in ITEM.findall(textwrap.dedent(body)))
        yield after.strip()


def describe_function(name: str, node: Function, level: str = "###") -> Iterator[str]:
    yield f"{level} `{name}`"
    is_static = "staticmethod" in decorators(node) or "classmethod" in decorators(node)
    yield signature(name if is_static else node.name, parameters(node), node.returns)
    yield from prose(docstring(node))


def describe_class(name: str, definition: Definition) -> Iterator[str]:
    classes, bases = ancestry(definition)
    inherited = inherited_names(bases)
    yield f"### `{name}`"
    signed = list(constructor(classes[0].name, classes))
    yield from signed[:1]
    if bases:
        yield f"Derives from {', '.join(link(b) if b in public_names() else f'`{b}`' for b in bases)}."
    yield from prose(docstring(classes[0]))
    yield from signed[1:]
    lines = []
    for key, each in attributes_of(classes).items():
        if key not in inherited or each.text or each.value:
            label = key + (f": {each.type}" if each.type else "") + (f" = {each.value}" if each.value else "")
            lines.append(bullet(f"`{label}`", each.text))
    if lines:
        yield "Members:" if any("Enum" in base for base in bases) else "Attributes:"
        yield "\n".join(lines)
    for key, method in methods_of(classes).items():
        is_public = not key.startswith("_") or OPERATORS.fullmatch(key)
        if is_public and (docstring(method) or key not in inherited):
            yield from describe_function(f"{name}.{key}", method, "####")


def describe_module(name: str, module: Definition) -> Iterator[str]:
    names = ast.literal_eval(find(module.module, "__all__").node.value)
    members = {member: find(module.module, member) for member in names}
    constants = [member for member, found in members.items() if assigned(found.node)]
    yield f"### `{name}`"
    sources = [module.module, *(found.module for key, found in members.items() if key not in constants)]
    for source in [each for each in dict.fromkeys(sources) if each.startswith(module.module)]:
        yield from prose(docstring(parse(source)))
    if constants:
        yield f"Constants: {', '.join(f'`{each}`' for each in constants)}."
    for member, found in members.items():
        if member not in constants:
            yield from describe(f"{name}.{member}", found)


def describe(name: str, definition: Definition) -> Iterator[str]:
    if isinstance(definition.node, ast.Module):
        return describe_module(name, definition)
    if isinstance(definition.node, ast.ClassDef):
        return describe_class(name, definition)
    return describe_function(name, definition.node)


def page() -> str:
    topics = {title: names.split() for title, names in TOPICS.items()}
    listed = [name for names in topics.values() for name in names]
    if sorted(listed) != sorted(public_names()):
        wrong = sorted(set(listed) ^ set(public_names()))
        raise ValueError(f"TOPICS in docs/make_api.py must list each public name once; see {wrong}")
    contents = [bullet(f"**{title}**", ", ".join(map(link, names))) for title, names in topics.items()]
    parts = [INTRODUCTION, "\n".join(contents)]
    for title, names in topics.items():
        parts.append(f"## {title}")
        for name in names:
            parts += describe(name, find("voxelecs", name))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
