"""The demo's lines."""

import difflib
from collections.abc import Iterable

from ..client import Json
from .task import Example

_MOST_CANDIDATES = 10


def section(title: str, lines: Iterable[str] = ()) -> None:
    print(f"\n{title}", *(f"  {line}".rstrip() for line in lines), sep="\n", flush=True)


def state(observation: Json) -> str:
    return "x {x:3.0f}  y {y:3.0f}  angle {angle:3.0f}  ammo {ammo:2.0f}  kills {kills:.0f}".format(
        **observation["state"]
    )


def outcome(example: Example) -> str:
    start, end = example.trace["start"], example.trace["end"]
    return f"seed {example.scene['seed']:<10}  {state(start)}  ->  {state(end)}"


def candidates(tried: list[Json]) -> list[str]:
    """The first few, and any later one that was verified."""
    lines = [
        f"{number:3}  {program['source']:8}  fits {program['fits']}/{program['examples']}"
        f"  {program['text']}"
        for number, program in enumerate(tried, 1)
        if number <= _MOST_CANDIDATES or program["verified"]
    ]
    if left_out := len(tried) - len(lines):
        lines.append(f"     and {left_out} more that did not fit")
    return lines


def repairs(tried: list[Json]) -> list[str]:
    repaired = [program for program in tried if program.get("repaired_from")]
    if not repaired:
        solved = any(program["verified"] for program in tried)
        return ["Nothing: a proposed program fitted as it was." if solved else "Nothing."]
    best = sorted(repaired, key=lambda program: -program["fits"])[:3]
    return [
        f"fits {program['fits']}/{program['examples']}"
        f"  {changes(program['repaired_from'], program['text'])}"
        for program in best
    ]


def changes(before: str, after: str) -> str:
    """`after`, with [-removed-] and {+added+} tokens marked."""
    old, new = before.split(), after.split()
    words = []
    for edit, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(
        a=old, b=new, autojunk=False
    ).get_opcodes():
        removed, added = " ".join(old[old_from:old_to]), " ".join(new[new_from:new_to])
        if edit == "equal":
            words.append(added)
        else:
            words.append((removed and f"[-{removed}-]") + (added and f"{{+{added}+}}"))
    return " ".join(words)


def held_out(expected: Json, found: Json | None) -> list[str]:
    def line(name: str, trace: Json | None) -> str:
        if trace is None:
            return f"{name} program: did not come to an end"
        return f"{name} program: {state(trace['end'])}  after {' '.join(trace['actions'])}"

    if found and found["actions"] == expected["actions"]:
        verdict = "It took the same actions as the hidden program."
    elif found and found["end"]["state"] == expected["end"]["state"]:
        verdict = "It reached the same state by other actions."
    else:
        verdict = "It ended elsewhere: the five examples allowed more than one program."
    return [line("hidden", expected), line(" final", found), verdict]
