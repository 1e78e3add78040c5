"""Prints results as a Markdown table."""

from bench.runner import Result

MIB = 1 << 20
HEADER = (
    "| Case | Rows | Tool | Wall s | CPU s | Server CPU s | Peak MiB | Output MiB | Time ratio | Records |\n"
    "|---|--:|---|--:|--:|--:|--:|--:|---|---|"
)


def number(value: float | None, digits: int, unit: int = 1) -> str:
    return "" if value is None else f"{value / unit:,.{digits}f}"


def ratio(result: Result, results: list[Result]) -> str:
    """A peer's time over sluice's, or sluice's over its own in the baseline case."""
    name, label = (result.case.baseline,) * 2 if result.tool == "sluice" else (result.case.name, "sluice")
    for other in results:
        if (other.case.name, other.tool) == (name, "sluice") and other.usage and result.usage and not other.fault:
            return f"{result.usage.wall / other.usage.wall:.2f} × {label}"
    return ""


def row(result: Result, results: list[Result]) -> str:
    case, usage = result.case, result.usage
    figures = [""] * 4
    if usage:
        figures = [number(usage.wall, 3), number(usage.cpu, 2), number(usage.server_cpu, 1)]
        figures.append(number(usage.peak_bytes, 0, MIB))
    discarded = result.tool == "ceiling" and case.source.format == "index"
    verdict = result.fault or ("discarded" if discarded else "same")
    size = number(result.output_bytes, 1, MIB)
    cells = [
        case.name,
        f"{case.shape.rows * case.times:,}",
        result.tool,
        *figures,
        size,
        ratio(result, results),
        verdict,
    ]
    return f"| {' | '.join(cells)} |"
