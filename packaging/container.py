"""A Debian root booted under its own systemd."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_ISOLATED = "EVAPS_CHECK_IS_ISOLATED"


def isolate() -> None:
    """Restarts this script with mounts and a loopback of its own, which the container shares."""
    if _ISOLATED not in os.environ:
        os.environ[_ISOLATED] = "1"
        set_up = 'mount -t tmpfs tmpfs /run && ip link set lo up && exec "$@"'
        namespaces = ["unshare", "--mount", "--net", "sh", "-c", set_up, "sh"]
        os.execvp(namespaces[0], [*namespaces, sys.executable, *sys.argv])


def wait_until(what: str, holds: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: waited {seconds} s for {what}")
        time.sleep(0.5)


class Container:
    def __init__(self, root: Path, nspawn: int) -> None:
        self.root = root
        self._nspawn = nspawn

    def _init(self) -> str:
        children = Path(f"/proc/{self._nspawn}/task/{self._nspawn}/children").read_text()
        return "".join(children.split()[-1:])

    def run(self, command: str, check: bool = True) -> str:
        enter = ["nsenter", "--target", self._init(), "--mount", "--pid", "--uts", "--ipc"]
        run = subprocess.run(
            [*enter, "--root", "--wd", "/bin/sh", "-c", command],
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if check and run.returncode != 0:
            sys.exit(f"FAILED: {command}\n{run.stdout}")
        return run.stdout.strip()

    def has_booted(self) -> bool:
        return self.run("systemctl is-system-running", check=False) in ("running", "degraded")

    def outer_pid(self, pid: str) -> int:
        """What a process that the container's systemd started is called out here."""
        init = self._init()
        for child in Path(f"/proc/{init}/task/{init}/children").read_text().split():
            status = Path(f"/proc/{child}/status").read_text()
            if f"NSpid:\t{child}\t{pid}\n" in status:
                return int(child)
        sys.exit(f"FAILED: the container has no process {pid}")


@contextlib.contextmanager
def booted(root: Path) -> Iterator[Container]:
    flags = ["--register=no", "--keep-unit", "--link-journal=no", "--console=pipe", "--quiet"]
    with subprocess.Popen(
        ["systemd-nspawn", "--directory", str(root), *flags, "--resolv-conf=off", "--boot"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as nspawn:
        try:
            container = Container(root, nspawn.pid)
            wait_until("systemd to boot", lambda: nspawn.poll() or container.has_booted())
            if nspawn.returncode is not None:
                sys.exit("FAILED: systemd-nspawn has ended")
            yield container
        finally:
            nspawn.send_signal(signal.SIGTERM)
