"""Gives ten daemons on one router a task each, all at once."""

import contextlib
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

from rig import Daemon, arguments, best, expect, serving, session_of, shown

from evaps_sim.client import free_endpoint, wait_for
from evaps_sim.doom import ACTIONS


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--daemons", type=int, default=10)
    options, endpoint = parser.parse_args(), free_endpoint()
    lessons = list(itertools.permutations(ACTIONS, 2))[: options.daemons]
    wanted = {f"r{n}": f"DEF run m( {' '.join(two)} m)" for n, two in enumerate(lessons, 1)}
    zenoh = f"zenoh.mode = 'client'\nzenoh.connect = ['{endpoint}']"
    with contextlib.ExitStack() as stack:
        stack.enter_context(session_of("router", listen=[endpoint]))
        session = stack.enter_context(session_of("client", connect=[endpoint]))
        programs = stack.enter_context(session.declare_subscriber("evaps/*/program"))
        fleet = []
        for robot in wanted:
            process = stack.enter_context(serving(options.evaps, f"robot = '{robot}'\n{zenoh}"))
            fleet.append(Daemon(process, session, robot))
            wait_for(session, fleet[-1].key("status"), process)

        def solve(served: Daemon, actions: tuple[str, str]) -> tuple[str, str | None]:
            task = shown(*actions) | {"deadline_ms": 50_000}
            return served.robot, best(served.ask("synthesize", task))

        with ThreadPoolExecutor(len(fleet)) as pool:
            answered = dict(pool.map(solve, fleet, lessons))
        expect(answered == wanted, f"each of {len(fleet)} daemons answers with its own program")
        samples = [programs.recv() for _ in fleet]
        published = {
            str(sample.key_expr).split("/")[1]: best(json.loads(sample.payload.to_bytes()))
            for sample in samples
        }
        expect(published == wanted and not programs.try_recv(), "each publishes that one, once")
        print(f"memory of each: {max(served.megabytes() for served in fleet):.0f} MB at most")


if __name__ == "__main__":
    main()
