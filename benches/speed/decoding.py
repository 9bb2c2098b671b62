"""Beam search over tokens and over edits, every live prefix in one batch."""

from typing import NamedTuple, Protocol

import numpy as np

from .context import Batch
from .language import (
    END,
    FORCED,
    MAIN,
    MASKS,
    START,
    VOCABULARY,
    Floats,
    Integers,
    Stack,
    Tokens,
    log_softmax,
    pushed,
    pushed_with_forced,
)

_KEEP, _DELETE = VOCABULARY, VOCABULARY + 1
_NEGLIGIBLE = -9.0


class Networks(Protocol):
    usual_changes: Floats
    typical_outputs: Floats

    def read(self, examples: Floats) -> None: ...

    def decode(self, parents: Integers | None, tokens: Integers) -> Floats: ...

    def add_frames(self, depth: Floats, colours: Floats) -> None: ...

    def edits(self, batch: Batch) -> Floats: ...

    def add_map(self, example: int, pixels: Floats) -> None: ...

    def look_ahead(self, example: int, frame: Floats, situation: Floats) -> Floats: ...


class _Prefix(NamedTuple):
    tokens: Tokens
    stack: Stack
    log: float


def beam_search(networks: Networks, width: int, max_tokens: int) -> list[tuple[Tokens, float]]:
    live, finished = [_Prefix((MAIN,), pushed(START, MAIN), 0.0)], list[tuple[Tokens, float]]()
    parents, latest = None, np.array([MAIN])
    while live:
        logits = networks.decode(parents, latest) + MASKS[[one.stack[-1] for one in live]]
        logs = log_softmax(logits) + np.array([[one.log] for one in live], np.float32)
        floor = finished[-1][1] if len(finished) == width else -np.inf
        endings = zip(live, logs[:, END].tolist(), strict=True)
        finished += [((*one.tokens, END), log) for one, log in endings if log > floor]
        finished = sorted(finished, key=lambda scored: -scored[1])[:width]
        logs[:, END] = -np.inf
        hopeful = np.flatnonzero(logs > floor)
        order = hopeful[np.argsort(-logs.flat[hopeful], kind="stable")]
        grown, chosen = list[_Prefix](), []
        for choice, log in zip(order.tolist(), logs.flat[order].tolist(), strict=True):
            parent, token = divmod(choice, VOCABULARY)
            stack, added = pushed_with_forced(live[parent].stack, token)
            if len(live[parent].tokens) + len(added) + len(stack) <= max_tokens:
                grown.append(_Prefix(live[parent].tokens + added, stack, log))
                chosen.append(choice)
                if len(grown) == width:
                    break
        live, (parents, latest) = grown, np.divmod(np.array(chosen, np.int64), VOCABULARY)
    return finished


def score(networks: Networks, programs: list[Tokens]) -> list[float]:
    scripts = [[token for token in program if token not in FORCED] for program in programs]
    stacks, logs = [pushed(START, MAIN)] * len(programs), np.zeros(len(programs), np.float32)
    rows, parents, step = list(range(len(programs))), None, 0
    while rows:
        logits = networks.decode(parents, np.array([scripts[row][step] for row in rows]))
        step += 1
        wanted = [scripts[row][step] for row in rows]
        legal = log_softmax(logits + MASKS[[stacks[row][-1] for row in rows]])
        logs[rows] += legal[range(len(rows)), wanted]
        for row, token in zip(rows, wanted, strict=True):
            stacks[row] = pushed_with_forced(stacks[row], token)[0]
        parents = np.flatnonzero(np.array(wanted) != END)
        rows = [rows[place] for place in parents]
    return [float(log) for log in logs]


def decode_edits(
    candidate: Tokens, logits: Floats, width: int, max_tokens: int
) -> list[tuple[Tokens, float]]:
    beam, kept = [_Prefix((), START, 0.0)], 3 * width
    for own, slots in zip(candidate, logits, strict=True):
        settled: list[_Prefix] = []
        for slot, scores in enumerate(slots):
            if not beam:
                break
            floor = settled[kept].log if len(settled) > kept else -np.inf
            growing: list[_Prefix] = []
            for parent, edit, log in _best_edits(beam, scores, own if slot == 0 else None, kept):
                tokens, stack, _ = beam[parent]
                token = edit if edit < _KEEP else own if (edit, slot) == (_KEEP, 0) else None
                if token is not None:
                    tokens, stack = (*tokens, token), pushed(stack, token)
                if log > floor and len(tokens) + len(stack) <= max_tokens:
                    is_settled = slot == len(slots) - 1 or (slot > 0 and token is None)
                    (settled if is_settled else growing).append(_Prefix(tokens, stack, log))
            settled.sort(key=lambda one: -one.log)
            beam = growing
        merged: dict[Tokens, _Prefix] = {}
        for one in settled:
            same = merged.get(one.tokens)
            merged[one.tokens] = one._replace(log=np.logaddexp(one.log, same.log)) if same else one
        beam = sorted(merged.values(), key=lambda one: -one.log)[:kept]
    return [(one.tokens, one.log) for one in beam if not one.stack][:width]


def _best_edits(
    beam: list[_Prefix], scores: Floats, own: int | None, count: int
) -> list[tuple[int, int, float]]:
    """`own` is the candidate's token, in the slot that keeps, replaces or deletes it."""
    masks = np.zeros((len(beam), _DELETE + 1), np.float32)
    masks[:, :_KEEP] = MASKS[[one.stack[-1] if one.stack else 0 for one in beam]]
    masks[[not one.stack for one in beam], :_KEEP] = -np.inf
    if own is None:
        masks[:, _DELETE] = -np.inf
    else:
        masks[:, _KEEP] = masks[:, own]
    logs = log_softmax(scores + masks)
    logs[logs - logs.max(1, keepdims=True) <= _NEGLIGIBLE] = -np.inf
    logs += np.array([[one.log] for one in beam], np.float32)
    best = np.argsort(-logs, None, kind="stable")[:count]
    choices = zip(best.tolist(), logs.flat[best].tolist(), strict=True)
    return [(*divmod(choice, _DELETE + 1), log) for choice, log in choices if log > -np.inf]
