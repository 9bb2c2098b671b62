"""Programs as the networks number their tokens: the grammar, and a parser."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
Tokens = tuple[int, ...]
# What has yet to come, the next last: a token, or one of the classes below.
Stack = tuple[int, ...]

# The opening brackets. Each is followed by its closing one.
MAIN, CONDITION, THEN, OTHERWISE, LOOP, TURNS = range(0, 12, 2)
IF, IFELSE, ELSE, WHILE, REPEAT, NOT = range(12, 18)
FIRST_COUNT, FIRST_ACTION, FIRST_PERCEPT, VOCABULARY = 18, 22, 29, 37
END = MAIN + 1
FORCED = frozenset({CONDITION, CONDITION + 1, THEN, OTHERWISE, LOOP, TURNS, ELSE})

_COUNT, _PERCEPT_OR_NOT, _STATEMENT, _STATEMENT_OR_CLOSE = range(VOCABULARY, VOCABULARY + 4)
_TEST = (CONDITION + 1, _PERCEPT_OR_NOT, CONDITION)


def _body(bracket: int) -> Stack:
    return (_STATEMENT_OR_CLOSE + bracket, _STATEMENT, bracket)


START = _body(MAIN)
_FOLLOWS = {
    IF: _body(THEN) + _TEST,
    IFELSE: (*_body(OTHERWISE), ELSE, *_body(THEN), *_TEST),
    WHILE: _body(LOOP) + _TEST,
    REPEAT: (*_body(TURNS), _COUNT),
    NOT: _TEST,
}


def _masks() -> Floats:
    masks = np.full((_STATEMENT_OR_CLOSE + 12, VOCABULARY), -np.inf, np.float32)
    masks[range(VOCABULARY), range(VOCABULARY)] = 0
    masks[_COUNT, FIRST_COUNT:FIRST_ACTION] = 0
    masks[_PERCEPT_OR_NOT, [NOT, *range(FIRST_PERCEPT, VOCABULARY)]] = 0
    masks[_STATEMENT:, [IF, IFELSE, WHILE, REPEAT, *range(FIRST_ACTION, FIRST_PERCEPT)]] = 0
    for bracket in range(0, 12, 2):
        masks[_STATEMENT_OR_CLOSE + bracket, bracket + 1] = 0
    return masks


# By what is expected: 0 for each token that may follow, and else minus infinity.
MASKS = _masks()


@functools.cache
def pushed(stack: Stack, token: int) -> Stack:
    stays_open = stack[-1] >= _STATEMENT_OR_CLOSE and token >= IF
    return (stack if stays_open else stack[:-1]) + _FOLLOWS.get(token, ())


@functools.cache
def pushed_with_forced(stack: Stack, token: int) -> tuple[Stack, Tokens]:
    stack, added = pushed(stack, token), [token]
    while stack and stack[-1] < VOCABULARY:
        added.append(stack[-1])
        stack = stack[:-1]
    return stack, tuple(added)


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)
    logs: Floats = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return logs


class Statement(NamedTuple):
    place: int
    keyword: int
    # The percept that is tested, or the count.
    argument: int = 0
    is_negated: bool = False
    bodies: tuple[tuple["Statement", ...], ...] = ()


@functools.lru_cache(4096)
def parse(tokens: Tokens) -> tuple[Statement, ...]:
    def body(at: int) -> tuple[tuple[Statement, ...], int]:
        statements = []
        while (keyword := tokens[at]) >= IF:
            place, bodies = at, []
            at += 1
            if keyword >= FIRST_ACTION:
                statements.append(Statement(place, keyword))
                continue
            while tokens[at] not in (THEN, LOOP, TURNS):
                at += 1
            header = tokens[place + 1 : at]
            for skipped in (1, 2) if keyword == IFELSE else (1,):
                inner, at = body(at + skipped)
                bodies.append(inner)
            argument = max(header) - (FIRST_COUNT - 2 if keyword == REPEAT else FIRST_PERCEPT)
            is_negated = header.count(NOT) % 2 == 1
            statements.append(Statement(place, keyword, argument, is_negated, tuple(bodies)))
        return tuple(statements), at + 1

    return body(1)[0]
