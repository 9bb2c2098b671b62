"""Changes a bit or zeroes a page of a store, starts a daemon on it, and asks for all it holds."""

import json
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from cart import CONFIG, RELEASED, Cart, released_store
from rig import Daemon, arguments, daemon, expect, session_of

from evaps_sim.client import Failure, Json, free_endpoint, started, wait_for

_PAGE_BYTES = 4096
_QUESTIONS: list[tuple[str, Json]] = [
    *(
        (key, query)
        for key, query, _ in json.loads((RELEASED / "store-1.replies.json").read_text())
    ),
    *(("teach", {"command": verb, "skill": "driven"}) for verb in ("list", "task")),
]

Sound = tuple[bytes, list[Json]]


def answers(served: Daemon) -> list[Json]:
    return [served.ask(key, query) for key, query in _QUESTIONS]


def sound_stores(evaps: Path, store: Path) -> list[Sound]:
    """Of format 1, and of today's with recordings, as a stop and as a kill leave it."""
    store.write_bytes(released_store())
    config = CONFIG.format(store.parent)
    with daemon(evaps, config) as served:
        stores = [(released_store(), answers(served))]
        cart = Cart(served.session, clock=True)
        for steps in range(1, 7):
            served.ask("teach", {"command": "begin", "skill": "driven"})
            cart.go_forward(steps)
            served.ask("teach", {"command": "end"})
        held = answers(served)
        expect(len(held[-1].get("examples", [])) == 6, "six recordings are stored")
        stores.append((store.read_bytes(), held))
    return [*stores, (store.read_bytes(), held)]


def damaged(sound: bytes, rng: random.Random) -> bytes:
    """Always where the file holds something."""
    data = bytearray(sound)
    while not data[at := rng.randrange(len(data))]:
        pass
    if rng.random() < 0.5:
        data[at] ^= 1 << rng.randrange(8)
    else:
        start = at - at % _PAGE_BYTES
        data[start : start + _PAGE_BYTES] = bytes(_PAGE_BYTES)
    return bytes(data)


def outcome(process: "subprocess.Popen[bytes]", served: Daemon, held: list[Json]) -> str:
    try:
        wait_for(served.session, served.key("status"), process)
    except Failure:
        return {None: "HUNG", 3: "refused"}.get(process.poll(), "CRASHED")
    changed = [reply for reply, right in zip(answers(served), held, strict=True) if reply != right]
    if not all(changed):
        return "HUNG"
    if any("damaged" not in reply.get("error", {}).get("message", "") for reply in changed):
        return "ALTERED"
    return "refused" if changed else "whole"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--stores", type=int, default=1000)
    options = parser.parse_args()
    outcomes, endpoint = Counter[str](), free_endpoint()
    with (
        tempfile.TemporaryDirectory(prefix="evaps-damage-") as folder,
        session_of("router", listen=[endpoint]) as session,
    ):
        store, config, log = (Path(folder, name) for name in ("store.redb", "evaps.toml", "log"))
        link = f"[zenoh]\nmode = 'client'\nlisten = []\nconnect = ['{endpoint}']"
        config.write_text(f"format = 1\nrobot = 'r1'\n{CONFIG.format(folder)}\n{link}")
        command = [str(options.evaps), "serve", "--config", str(config)]
        stores = sound_stores(options.evaps, store)
        for number in range(options.stores):
            sound, held = stores[number % len(stores)]
            store.write_bytes(data := damaged(sound, random.Random(number)))
            with log.open("wb") as stderr, started(command, stderr) as process:
                result = outcome(process, Daemon(process, session), held)
                process.kill()
            said = log.read_text(errors="replace")
            if "panicked" in said:
                result = "PANICKED"
            elif result == "refused" and "store.redb" not in said:
                result = "UNNAMED"
            elif result == "refused" and store.read_bytes() != data:
                result = "REWRITTEN"
            outcomes[result] += 1
            if result.isupper():
                print(f"store {number}: {result}\n{said[-600:]}", flush=True)
    expect(set(outcomes) <= {"whole", "refused"}, f"{options.stores} stores: {dict(outcomes)}")


if __name__ == "__main__":
    main()
