"""Passes each limit of a daemon that may allocate 1 GB, and times the refusal."""

import base64
import io
import json
import struct
import time
import zlib
from collections.abc import Iterator

from PIL import Image
from rig import Daemon, arguments, best, daemon, expect, session_of, shown

from evaps_sim.client import Json, free_endpoint

_CAP_BYTES = 10**9
_MIB = 1 << 20


def repeated(item: str, count: int) -> str:
    return ",".join([item] * count)


def with_depth(side: int) -> str:
    """A PNG that claims this size, as one that is mostly blank may in few bytes."""
    file = io.BytesIO()
    Image.new("I;16", (1, 1)).save(file, "PNG")
    png = bytearray(file.getvalue())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    depth = "data:image/png;base64," + base64.b64encode(png).decode()
    return json.dumps({"examples": [{"steps": [{"percepts": [], "depth": depth}]}]})


def excesses() -> Iterator[tuple[str, str]]:
    step, example = '{"percepts":[],"action":"ATTACK"}', json.dumps(shown("ATTACK")["examples"][0])
    yield "message size", " " * (64 * _MIB + 1)
    yield "message size, 200 MiB", " " * (200 * _MIB)
    yield "pixels", with_depth(60_000)
    yield "nesting", '{"id":' + "[" * (60 * _MIB)
    yield "examples", f'{{"examples":[{repeated(example, 10_001)}]}}'
    yield "steps", f'{{"examples":[{{"steps":[{repeated(step, 200_001)}]}}]}}'
    yield "objects", f'{{"examples":[{{"steps":[{repeated("{}", 20 * _MIB)}]}}]}}'
    yield "values", f'{{"id":[{repeated("0", 30 * _MIB)}]}}'
    bulk = repeated('{"a":0}', 490_000)
    yield "values in scenes", f'{{"examples":[{{"scene":[{bulk}]}}]}}'
    for option in ("top", "budget", "deadline_ms"):
        yield option, json.dumps(shown("ATTACK") | {option: 10**9})


def refuses(served: Daemon, limit: str, payload: bytes, code: str) -> bool:
    began = time.monotonic()
    error = served.ask("synthesize", payload).get("error", {})
    took = time.monotonic() - began
    is_named = error.get("code") == code and "limit" in error["message"]
    print(f"{limit}: {1000 * took:.0f} ms: {error.get('message')}", flush=True)
    return is_named and took < 1


def main() -> None:
    options, endpoint = arguments(__doc__).parse_args(), free_endpoint()
    config = f"world = 'mute'\nworld_timeout_ms = 60000\nzenoh.connect = ['{endpoint}']"
    with (
        session_of("peer", listen=[endpoint]) as world,
        world.declare_queryable("mute/*"),
        daemon(options.evaps, config, ["prlimit", f"--data={_CAP_BYTES}"]) as served,
    ):
        prompt = [refuses(served, name, text.encode(), "too_large") for name, text in excesses()]
        # The world takes requests and answers none, so the queue fills.
        seen: Json = {"percepts": []}
        stuck = {"examples": [{"scene": 0, "start": seen, "goal": seen}], "deadline_ms": 60_000}
        for _ in range(17):
            served.session.get(served.key("synthesize"), payload=json.dumps(stuck), timeout=60)
        prompt.append(refuses(served, "queued jobs", json.dumps(stuck).encode(), "busy"))
        served.ask("cancel", {"all": True})
        time.sleep(1)
        answer = best(served.ask("synthesize", shown("ATTACK")))
        expect(answer, f"it answers the next task, having used {served.megabytes('VmHWM'):.0f} MB")
        expect(all(prompt), "each refusal named its limit within a second")


if __name__ == "__main__":
    main()
