"""Runs the benchmarks and prints each figure with its spread. Run it on an otherwise idle machine."""

from __future__ import annotations

import argparse
import importlib.metadata
import itertools
import json
import os
import pkgutil
import platform
from pathlib import Path
from typing import Any

import llvmlite.binding

from benchmarks.harness import Row, apart, rows_of

_SUPPORT = {"__main__", "bots", "games", "harness"}
AREAS = sorted({module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])} - _SUPPORT)
_CASE_HELP = "for growth: run only the operations whose names contain this; it may be repeated"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"any of {', '.join(AREAS)}; all by default")
    parser.add_argument("--quick", action="store_true", help="fewer seeds and repeats")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also measure the voxelecs there")
    parser.add_argument("--case", action="append", default=[], metavar="TEXT", help=_CASE_HELP)
    args = parser.parse_args()
    if unknown := set(args.areas) - set(AREAS):
        parser.error(f"no such area: {', '.join(sorted(unknown))}")
    if args.case and args.areas != ["growth"]:
        parser.error("--case goes with the area growth alone")

    report: dict[str, Any] = {"machine": _machine(), "rows": []}
    print(", ".join(f"{key} {value}" for key, value in report["machine"].items()))
    libraries = [None] if args.against is None else [None, str(args.against.resolve())]
    for area, library in itertools.product(args.areas or AREAS, libraries):
        print(f"\n{area}" if library is None else f"\n{area}, in {args.against}")
        # No area inherits another's heap or window.
        for row in apart(rows_of, area, args.quick, library, args.case):
            print(_line(row), flush=True)
            report["rows"].append({"area": area, "library": library, **vars(row), "value": row.value})
            if args.json:
                args.json.write_text(json.dumps(report, indent=1, default=list), encoding="utf-8")


def _machine() -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in ("numba", "numpy", "panda3d")}
    cpu = llvmlite.binding.get_host_cpu_name()
    return {
        "system": platform.system(),
        "cpu": cpu,
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        **versions,
    }


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _line(row: Row) -> str:
    spread = f"({_number(min(row.samples))} to {_number(max(row.samples))})" if len(row.samples) > 1 else ""
    return f"  {row.name:<68} {_number(row.value):>9} {row.unit:<10} {spread}{row.remark}".rstrip()


if __name__ == "__main__":
    main()
