"""Installs the package into a bare Debian root, and tries it under that root's systemd."""

import argparse
import contextlib
import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import zenoh

from container import Container, booted, isolate, wait_until
from evaps_sim.bus import open_session
from evaps_sim.client import WORLD, Json, ask, started_world

# The ports are fixed, since the check has a loopback of its own.
_DAEMON, _WORLD = "tcp/127.0.0.1:7450", "tcp/127.0.0.1:7448"
_SYNTHESIZE = "evaps/r1/synthesize"
_CONFIG = "/etc/evaps/evaps.toml"
_WORKER_THREAD = "evaps-worker"
_WATCHDOG_S = 30
_CLIENT = Path(__file__).parents[1] / "examples/client.py"
_PTRACE_SEIZE, _PTRACE_INTERRUPT, _WAIT_FOR_THREADS = 0x4206, 0x4207, 0x40000000


def expect(holds: object, claim: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def unit(system: Container, field: str) -> str:
    return system.run(f"systemctl show evaps --value --property {field}")


def answers_a_task(when: str) -> None:
    client = subprocess.run([sys.executable, _CLIENT], stdout=subprocess.PIPE, text=True)
    expect(client.returncode == 0, f"answers a task {when}: {client.stdout.strip()}")


def installs(system: Container) -> None:
    system.run("dpkg --install /root/evaps.deb")
    expect(unit(system, "ActiveState") == "active", f"is ready: {unit(system, 'StatusText')}")
    expect(unit(system, "UnitFileState") == "enabled", "starts at boot")
    maps = system.run(f"cat /proc/{unit(system, 'MainPID')}/maps")
    expect("/usr/lib/evaps/libonnxruntime" in maps, "runs on the packaged ONNX Runtime")
    answers_a_task("once installed")
    job = "journalctl --quiet --unit evaps EVAPS_STOP=Solved"
    wait_until("the job's entry in the journal", lambda: system.run(job), seconds=20)
    print("ok: the journal finds the job by its fields", flush=True)

    system.run("systemd-analyze verify --recursive-errors=no --man=no evaps.service")
    [exposure] = re.findall(
        r"Overall.*: ([\d.]+)",
        system.run("systemd-analyze security --offline=yes /lib/systemd/system/evaps.service"),
    )
    expect(float(exposure) <= 2.0, f"systemd-analyze security gives {exposure}")


def keeps_its_config(system: Container) -> None:
    system.run(f"sed -i -E 's/^# (world|connect) =/\\1 =/' {_CONFIG}")
    edited = system.run(f"cat {_CONFIG}")
    system.run("dpkg --install /root/evaps.deb")
    expect(system.run(f"cat {_CONFIG}") == edited, "an upgrade keeps an edited config")

    pid = unit(system, "MainPID")
    system.run("systemctl reload evaps")
    system.run(f"cp {_CONFIG} /root/good && echo nonsense >> {_CONFIG}")
    system.run("! systemctl reload evaps")
    system.run(f"cp /root/good {_CONFIG}")
    answers_a_task("after a good and a refused reload")
    expect(unit(system, "MainPID") == pid, "reloads without a restart")


def endless_task(session: zenoh.Session) -> Json:
    """No program reaches its goal, so it runs to its deadline."""
    scene = {"seed": 1}
    wait_until("the world", lambda: ask(session, f"{WORLD}/reset", {"scene": scene}))
    wait_until("the daemon", lambda: ask(session, "evaps/r1/status", b""))
    seen = ask(session, f"{WORLD}/reset", {"scene": scene}) or {}
    start = {"percepts": seen["percepts"], "state": seen["state"]}
    goal = {"percepts": [], "state": seen["state"] | {"x": 1.0, "y": 1.0}}
    return {
        "format": 1,
        "examples": [{"scene": scene, "start": start, "goal": goal}],
        "engine": "prior",
        "budget": 100_000,
        "deadline_ms": _WATCHDOG_S * 1500,
    }


def outlasts_a_long_synthesis(system: Container, session: zenoh.Session, task: Json) -> None:
    pid, began = unit(system, "MainPID"), time.monotonic()
    result = ask(session, _SYNTHESIZE, task) or {}
    took = time.monotonic() - began
    expect(
        took > _WATCHDOG_S and "stop" in result and unit(system, "MainPID") == pid,
        f"stays up through a synthesis of {took:.0f} s, with a watchdog of"
        f" {unit(system, 'WatchdogUSec')}: {result.get('stop', result)}",
    )


@contextlib.contextmanager
def frozen_worker(pid: int) -> Iterator[None]:
    """Stops the one thread, as a debugger would. The others run on."""
    threads = Path(f"/proc/{pid}/task").iterdir()
    workers = [int(t.name) for t in threads if (t / "comm").read_text().startswith(_WORKER_THREAD)]
    expect(workers, "has a worker thread to freeze")
    libc = ctypes.CDLL(None, use_errno=True)
    for request in (_PTRACE_SEIZE, _PTRACE_INTERRUPT):
        if libc.ptrace(request, workers[0], None, None) != 0:
            sys.exit(f"FAILED: ptrace: {os.strerror(ctypes.get_errno())}")

    def reap() -> None:
        # Until its tracer collects the killed thread, systemd cannot collect the process.
        while os.WIFSTOPPED(os.waitpid(workers[0], _WAIT_FOR_THREADS)[1]):
            pass

    threading.Thread(target=reap, daemon=True).start()
    yield


def is_restarted_when_hung(system: Container, session: zenoh.Session, task: Json) -> None:
    pid = unit(system, "MainPID")
    session.get(_SYNTHESIZE, payload=json.dumps(task))
    time.sleep(2)
    began = time.monotonic()
    with frozen_worker(system.outer_pid(pid)):
        expect(ask(session, "evaps/r1/status", b""), "the rest of the daemon still runs")
        wait_until(
            "a restart",
            lambda: unit(system, "NRestarts") == "1" and unit(system, "ActiveState") == "active",
            seconds=300,
        )
    expect(
        "Watchdog timeout" in system.run("journalctl --unit evaps"),
        f"the watchdog has it running again {time.monotonic() - began:.0f} s after a worker hangs",
    )
    answers_a_task("after the restart")


def uninstalls(system: Container) -> None:
    system.run("systemctl stop evaps")
    expect(unit(system, "Result") == "success", "stops cleanly")
    system.run("dpkg --purge evaps")
    left = system.run("find /etc /usr /lib/ -name '*evaps*'")
    expect(not left and system.run("ls /var/lib/evaps/"), f"a purge leaves only the store {left}")


def check(system: Container) -> None:
    installs(system)
    with started_world(_WORLD), open_session(connect=[_DAEMON, _WORLD]) as session:
        keeps_its_config(system)
        task = endless_task(session)
        outlasts_a_long_synthesis(system, session, task)
        is_restarted_when_hung(system, session, task)
    uninstalls(system)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path)
    parser.add_argument(
        "--base",
        type=Path,
        default=Path(".deps/debian"),
        help="the bare root, made if absent and copied for each run (default: %(default)s)",
    )
    parser.add_argument("--suite", default="bookworm", help="default: %(default)s")
    arguments = parser.parse_args()
    tools = ("debootstrap", "systemd-nspawn", "ip")
    if os.geteuid() != 0 or not all(map(shutil.which, tools)):
        sys.exit("this needs root, and: apt install debootstrap systemd-container iproute2")
    if not (arguments.base / "usr/bin/systemctl").exists():
        bare = ["--variant=minbase", "--include=systemd", arguments.suite, arguments.base]
        subprocess.run(["debootstrap", *bare], stdout=subprocess.DEVNULL, check=True)

    isolate()
    with tempfile.TemporaryDirectory(prefix="evaps-root-") as folder:
        root = Path(folder) / "root"
        subprocess.run(["cp", "--archive", arguments.base, root], check=True)
        shutil.copy(arguments.package, root / "root/evaps.deb")
        with booted(root) as system:
            try:
                check(system)
            except SystemExit:
                print(system.run("journalctl --unit evaps --lines 30"), file=sys.stderr)
                raise


if __name__ == "__main__":
    main()
