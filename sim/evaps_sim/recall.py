"""Answering from memory what the engine has already shown."""

from collections.abc import Collection

from .doom import ACTIONS, Doom
from .simulator import Observation

_MOST_REMEMBERED = 100_000
_LONGEST_REMEMBERED = 16

# A seed, then the actions taken.
_Trail = tuple[int | str, ...]


class Recall:
    """Clients reach a new state by repeating a known beginning, and drawing is the engine's
    main cost. So known steps are answered at once, and run undrawn when a new one follows."""

    actions = ACTIONS

    def __init__(self, doom: Doom) -> None:
        self._doom = doom
        self._known: dict[_Trail, Observation] = {}
        self._trail: _Trail | None = None
        self._owed_reset: int | None = None
        self._owed_actions: list[str] = []

    def reset(self, seed: int, wanted: Collection[str] = ()) -> Observation:
        self._trail = (seed,)
        self._owed_actions.clear()
        known = self._recall(wanted)
        self._owed_reset = seed if known else None
        return known or self._remember(self._doom.reset(seed, wanted))

    def step(self, action: str, wanted: Collection[str] = ()) -> Observation:
        if self._trail is not None:
            short = len(self._trail) <= _LONGEST_REMEMBERED
            self._trail = (*self._trail, action) if short else None
        if known := self._recall(wanted):
            self._owed_actions.append(action)
            return known
        if self._owed_reset is not None:
            self._doom.reset(self._owed_reset)
            self._owed_reset = None
        for owed in self._owed_actions:
            self._doom.step_undrawn(owed)
        self._owed_actions.clear()
        return self._remember(self._doom.step(action, wanted))

    def _recall(self, wanted: Collection[str]) -> Observation | None:
        return None if wanted or self._trail is None else self._known.get(self._trail)

    def _remember(self, seen: Observation) -> Observation:
        if self._trail is not None:
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            self._known[self._trail] = seen._replace(pictures={})
        return seen
