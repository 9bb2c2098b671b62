"""Records as Markdown."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from evaps_sim.client import Json

from .learner import statements, written_by_hand


def _runs(records: Iterable[Json]) -> list[Json]:
    return [run for record in records for run in record["runs"]]


def success(records: Iterable[Json]) -> float:
    runs = _runs(records)
    return 100 * sum(not run["fault"] for run in runs) / len(runs) if runs else float("nan")


def _having(records: Iterable[Json], key: str, value: object) -> list[Json]:
    return [record for record in records if record[key] == value]


def _values(records: Iterable[Json], key: str) -> list[object]:
    return list(dict.fromkeys(record[key] for record in records))


def _standard_error(records: Sequence[Json]) -> float:
    """Over teachings, since the runs of one program are not independent."""
    rates = [success([record]) for record in records]
    return statistics.stdev(rates) / len(rates) ** 0.5 if len(rates) > 1 else float("nan")


def _share(count: int, total: int) -> str:
    return f"{count} of {total}" + (f" ({100 * count / total:.1f}%)" if total else "")


def _success_table(records: Sequence[Json], rivals: Mapping[str, Sequence[Json]]) -> Iterator[str]:
    counts = sorted({record["drives"] for record in records})
    columns = [_having(records, "drives", count) for count in counts]
    jobs, habits = _values(records, "job"), _values(records, "habit")

    def line(title: object, cell: Callable[[list[Json]], str]) -> str:
        return f"| {title} | {' | '.join(map(cell, columns))} |"

    def percent(title: object, value: Callable[[list[Json]], float]) -> str:
        return line(title, lambda column: f"{value(column):.0f}".replace("nan", ""))

    def of(key: str, value: object) -> Callable[[list[Json]], float]:
        return lambda column: success(_having(column, key, value))

    def rival(name: str) -> Callable[[list[Json]], float]:
        same_jobs = [record for record in rivals[name] if record["job"] in jobs]
        return lambda column: success(_having(same_jobs, "drives", column[0]["drives"]))

    yield line("Success in %, by drives", lambda column: str(column[0]["drives"] or "none"))
    yield line("---", lambda _: "---")
    yield from (percent(job, of("job", job)) for job in jobs)
    yield line(
        "**mean** ± standard error", lambda c: f"{success(c):.1f} ± {_standard_error(c):.1f}"
    )
    yield percent("worst job", lambda column: min(of("job", job)(column) for job in jobs))
    yield from (percent(f"habit {habit}", of("habit", habit)) for habit in habits)
    if any(run.get("map") for run in _runs(records)):
        yield percent(
            "rooms from maps", lambda c: success([{"runs": [r for r in _runs(c) if r.get("map")]}])
        )
    yield from (percent(f"rival {name}", rival(name)) for name in rivals)
    if rivals:
        yield percent(
            "points above the better rival",
            lambda column: success(column) - max(rival(name)(column) for name in rivals),
        )
    yield line("runs", lambda column: str(len(_runs(column))))


def _remarks(records: Sequence[Json]) -> Iterator[str]:
    runs = _runs(records)
    yield f"Runs that touched something: {_share(sum(run['touched'] for run in runs), len(runs))}."
    if wall := sum(record.get("wall_seconds", 0) for record in records):
        speed = sum(run.get("seconds", 0) for run in runs) / wall
        yield f"Runs went at {speed:.0f} times real time, start-up included."
    if "corrections" in records[0]:
        yield f"Corrections per teaching: {statistics.mean(r['corrections'] for r in records):.2f}."
    learned = [record for record in records if "warnings" in record]
    lengths = [
        statements(record["skill"]) / statements(written)
        for record in learned
        if record["skill"] and (written := written_by_hand(record["job"]))
    ]
    if lengths:
        ratio = statistics.median(lengths)
        yield f"The median program has {ratio:.2f} times the statements of a hand-written one."
    if learned:
        yield f"Unverified: {_share(sum(not r['verified'] for r in learned), len(learned))}."
        poor = [record for record in learned if success([record]) < 50]
        good = [record for record in learned if success([record]) >= 90]
        for name, group in (("under half the time", poor), ("90% of the time or more", good)):
            warned = _share(
                sum(bool(r["warnings"]) or not r["verified"] for r in group), len(group)
            )
            yield f"Unverified or warned of, among programs that succeed {name}: {warned}."


def _cost_table(records: Sequence[Json]) -> Iterator[str]:
    yield "| Job | Drives | Verified | CPU seconds | MB |"
    yield "| --- | --- | --- | --- | --- |"
    for record in records:
        keys = ("job", "drives", "verified", "cpu_seconds", "megabytes")
        yield f"| {' | '.join(str(record[key]) for key in keys)} |"


def section(row: str, records: Sequence[Json], rivals: Mapping[str, Sequence[Json]]) -> str:
    builds = sorted({record["evaps"] for record in records if record["evaps"]})
    if "cpu_seconds" in records[0]:
        table, remarks = _cost_table(records), []
    else:
        table, remarks = _success_table(records, rivals), list(_remarks(records))
    if builds:
        remarks.append(f"The evaps program's SHA-256 began with {' or '.join(builds)}.")
    return "\n".join([f"## {row}", "", *table, "", *(f"- {remark}" for remark in remarks), ""])
