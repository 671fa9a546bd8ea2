"""Works out, from a program's `roofline`, what each point did: its operations and its bytes."""

import ast
import math
import statistics
from collections.abc import Collection, Iterator

from simpleeval import InvalidExpression, SimpleEval

from perfloom.config.model import Plan
from perfloom.config.roofline import Roofline
from perfloom.core.errors import UserError, suggest
from perfloom.core.records import Value, Work
from perfloom.search.space import CONSTANTS, FUNCTIONS
from perfloom.study.rows import Row

_FUNCTIONS = FUNCTIONS | {"log2": math.log2, "sqrt": math.sqrt, "ceil": math.ceil}
_PRECISIONS = {"half": "single", "single": "single", "float": "single", "double": "double"}
_WORDS = CONSTANTS | {name: name for name in _PRECISIONS if name not in _FUNCTIONS}
# A core that was busy for less of the time than this did not work on the kernel.
_IDLE_CORE = 0.15


def mistakes(roofline: Roofline, known: Collection[str] | None) -> Iterator[str]:
    """With no `known` names, any may turn out to be a counter."""
    for key, text in roofline.formulas.items():
        try:
            nodes = ast.walk(ast.parse(text.strip(), mode="eval"))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            yield f'roofline.{key}: "{text:.80}" is not an expression. Write it as in 2 * size**3.'
            continue
        names = {node.id for node in nodes if isinstance(node, ast.Name)} - {*_FUNCTIONS, *_WORDS}
        for name in sorted(names.difference(names if known is None else known)):
            yield (
                f'roofline.{key}: "{name}" is no parameter or metric. '
                + suggest(name, known or [], "names")
            )


def work_of(plan: Plan, row: Row) -> Work:
    """From the medians of its samples. A UserError says why there is none."""
    roofline = plan.program.roofline
    assert roofline
    taken: dict[str, list[float]] = {}
    for name, value in (pair for sample in row.samples for pair in sample.metrics.items()):
        taken.setdefault(name, []).append(value)
    medians = {name: statistics.median(values) for name, values in taken.items()}
    parameters = plan.parameters(row.parameters)
    evaluator = SimpleEval(names={**_WORDS, **medians, **parameters}, functions=_FUNCTIONS)
    found: dict[str, float] = {}
    precision = ""
    for key, text in roofline.formulas.items():
        try:
            value = evaluator.eval(text.strip())
            if key == "precision":
                precision = _PRECISIONS.get(str(value).lower(), "")
            else:
                found[key] = float(value)
        except (InvalidExpression, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise UserError(f'roofline.{key}: "{text}" cannot be evaluated: {error}') from None
        if key == "precision" and not precision:
            raise UserError(f'roofline.precision: "{value}" is not half, single or double.')
        if not 0 <= found.get(key, 1) < math.inf or (key == "seconds" and not found[key]):
            raise UserError(f'roofline.{key}: "{text}" gives {value}, which cannot be.')
    nodes = _count(parameters.get("nodes")) or 1
    threads, ranks = (_count(parameters.get(name)) for name in ("threads", "ranks"))
    busy = medians.get("cpu_time", 0) / (medians.get("time") or 1)
    cores = (threads or 1) * (ranks or 1) / nodes if threads or ranks else busy - _IDLE_CORE
    seconds = found["seconds"]
    return Work(
        operations=found.get("operations", 0) / seconds,
        bytes=found.get("bytes", 0) / seconds,
        tile_bytes=found.get("tile_bytes", 0) / seconds,
        footprint=found.get(
            "footprint", math.inf if plan.needs_gpu else medians["max_rss"] * nodes
        ),
        tile_footprint=found.get("tile_footprint", 0),
        precision=precision,
        in_place=roofline.in_place,
        threads=1 if plan.needs_gpu else max(1, math.ceil(found.get("threads", cores))),
        nodes=nodes,
    )


def _count(value: Value | None) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
