"""The engine `evaps` for outcomes: propose, appraise, try and edit."""

import contextlib
import itertools
import math
from dataclasses import dataclass

from evaps_sim.client import Json

from .context import Batch, Contexts
from .decoding import Networks, beam_search, decode_edits, score
from .forecast import Forecast
from .language import Tokens
from .look_ahead import LookAhead
from .trials import OverBudget, Trials, Verdict

_MAX_APPRAISAL = 12.0


@dataclass(eq=False)
class _Candidate:
    program: Tokens
    log_network: float | None = None
    proposed: float = 0.0
    repaired: float = 0.0
    weight: float = 1.0
    appraised_at: int | None = None
    is_taken: bool = False
    is_refuted: bool = False

    def support(self) -> float:
        return (self.proposed + self.repaired) * self.weight


class Engine:
    def __init__(self, networks: Networks, trials: Trials, layout: Json, rules: Json) -> None:
        self._networks, self._trials, self._max_tokens = networks, trials, layout["max_tokens"]
        self._settings, self._appraised = rules["networks"], rules["appraised"]
        self._rules, self._foresees = rules, True
        self._look_ahead = LookAhead(networks, trials, layout, rules)
        self._contexts = Contexts(trials, layout["scales"])
        self._pool: dict[Tokens, _Candidate] = {}
        self._order = list(range(len(trials.roots)))

    def solve(self) -> Tokens:
        """The best program."""
        self._networks.read(self._contexts.examples())
        with contextlib.suppress(OverBudget):
            self._search()
        ranked = sorted(self._pool.values(), key=lambda one: -one.support())
        if verified := [one for one in self._pool.values() if self._status(one) == "fits"]:
            unrated = [one for one in verified if one.log_network is None]
            logs = score(self._networks, [one.program for one in unrated])
            for one, log in zip(unrated, logs, strict=True):
                one.log_network = log
            return max(verified, key=lambda one: one.log_network or 0.0).program
        still_open = (one for one in ranked if not one.is_refuted)
        return (next(still_open, None) or max(ranked, key=self._fits)).program

    def _search(self) -> None:
        settings, failed, has_last_beam = self._settings, [], True
        unseen: float | None = self._propose(settings["beam"])
        taken, appraisals, rounds = 0, settings["appraisals"], settings["repair_rounds"]
        while taken < settings["max_candidates"]:
            best = max(self._untaken(), key=_Candidate.support, default=None)
            if unseen is not None and (best is None or best.support() < unseen):
                unseen = None
                self._propose(settings["wide_beam"])
                continue
            if best is None and has_last_beam:
                has_last_beam = False
                self._propose(settings["max_candidates"])
                continue
            if best is None:
                return
            is_stale = best.appraised_at != self._trials.spent
            is_doubted = is_stale and min(best.support(), best.proposed) <= settings["sure"]
            if appraisals and self._foresees and is_doubted and self._status(best) == "unknown":
                appraisals -= 1
                self._appraise()
                continue
            best.is_taken, taken = True, taken + 1
            if self._settle(best):
                return
            failed.append(best.program)
            if len(failed) == settings["repair_batch"] and rounds:
                self._edit(failed)
                failed, rounds = [], rounds - 1

    def _untaken(self) -> list[_Candidate]:
        return [one for one in self._pool.values() if not one.is_taken]

    def _add(self, program: Tokens) -> _Candidate:
        return self._pool.setdefault(program, _Candidate(program))

    def _propose(self, width: int) -> float:
        """The probability of the beam's last program."""
        for program, log in beam_search(self._networks, width, self._max_tokens):
            one = self._add(program)
            one.log_network, one.proposed = log, math.exp(log)
        return one.proposed

    def _batch(self, programs: list[Tokens]) -> Batch:
        batch = self._contexts.batch(programs)
        if frames := self._contexts.new_frames():
            self._networks.add_frames(*frames)
        return batch

    def _appraise(self) -> None:
        ranked = sorted(self._untaken(), key=lambda one: -one.support())
        still_open = (one for one in ranked if self._status(one) != "fails")
        leaders = itertools.islice(still_open, self._appraised)
        stale = [one for one in leaders if one.appraised_at != self._trials.spent]
        forecast = Forecast(self._trials, self._look_ahead, self._rules)
        self._foresees = forecast.agrees_with_trials()
        if not self._foresees:
            for one in self._pool.values():
                one.weight = 1.0
            return
        for one in stale:
            runs = (self._trials.run(one.program, example) for example in range(len(self._order)))
            untried = [run.nodes[0].example for run in runs if run.verdict == "unknown"]
            usual = self._rules["usual_log_chance"] * len(untried)
            appraisal = forecast.log_chance(one.program, untried, usual - _MAX_APPRAISAL) - usual
            one.weight = math.exp(min(max(appraisal, -_MAX_APPRAISAL), _MAX_APPRAISAL))
            one.appraised_at = self._trials.spent

    def _edit(self, failed: list[Tokens]) -> None:
        spent = sum(one.proposed for one in self._pool.values() if one.is_taken)
        share, width = max(1 - spent, 0.01) / len(failed), self._settings["repair_width"]
        for _, group in itertools.groupby(sorted(failed, key=len), len):
            programs = list(group)
            edits = self._networks.edits(self._batch(programs))
            for candidate, logits in zip(programs, edits, strict=True):
                for program, log in decode_edits(candidate, logits, width, self._max_tokens):
                    self._add(program).repaired += share * math.exp(log)

    def _status(self, one: _Candidate) -> Verdict:
        status: Verdict = "fits"
        for example in self._order:
            verdict = "fails" if one.is_refuted else self._trials.run(one.program, example).verdict
            if verdict == "fails":
                one.is_refuted = True
                return verdict
            status = verdict if verdict == "unknown" else status
        return status

    def _fits(self, one: _Candidate) -> int:
        return sum(
            self._trials.run(one.program, example).verdict == "fits" for example in self._order
        )

    def _settle(self, one: _Candidate) -> bool:
        """An example that refutes the candidate moves to the front."""
        if self._status(one) == "fails":
            return False
        for place, example in enumerate(self._order):
            if self._trials.run(one.program, example, may_ask=True).verdict == "fails":
                self._order.insert(0, self._order.pop(place))
                return False
        return True
