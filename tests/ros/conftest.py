"""The processes that these tests share. They run only where `scripts/ros-test.sh` puts them."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
import zenoh

ENDPOINT = "tcp/127.0.0.1:7447"


def pytest_configure():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("DDS talks on every interface; run these tests with `make ros-test`", 2)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"


def wait_for(what, ready, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := ready()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def open_zenoh(mode):
    side = "listen" if mode == "router" else "connect"
    config = {
        "mode": mode,
        side: {"endpoints": [ENDPOINT]},
        "scouting": {"multicast": {"enabled": False}},
    }
    return zenoh.open(zenoh.Config.from_json5(json.dumps(config)))


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", 7447)) == 0


class Bench:
    """A folder, and the processes that were started in it."""

    def __init__(self, folder: Path):
        self.folder, self.processes = folder, []

    def spawn(self, *words, output=subprocess.PIPE):
        process = subprocess.Popen(words, cwd=self.folder, stdout=output, stderr=output, text=True)
        self.processes.append(process)
        return process

    def bridge(self, **settings):
        settings = json.dumps({"ros_automatic_discovery_range": "LOCALHOST", **settings})
        process = self.spawn(os.environ["BRIDGE"], ENDPOINT, settings, output=None)
        wait_for("the bridge", is_listening)
        return process

    def start(self, *words, **options):
        return self.spawn(os.environ["EVAPS"], *words, **options)

    def evaps(self, *words):
        """The exit status, the output and the messages."""
        return self.finish(self.start(*words))

    def finish(self, process):
        out, err = process.communicate(timeout=120)
        return process.returncode, out, err

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def run(self, program, domain):
        """Starts a program, with the config `evaps.toml`."""
        self.write("program.txt", program)
        self.write("domain.toml", f"format = 1\nname = 'test'\n{domain}")
        flags = "--drive", "--config=evaps.toml", "--domain=domain.toml"
        return self.start("run", "program.txt", *flags)


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    zenoh_table = f"[zenoh]\nmode = 'client'\nconnect = ['{ENDPOINT}']"
    bench.write("evaps.toml", f"format = 1\nrobot = 'r1'\n{zenoh_table}\n")
    yield bench
    for process in bench.processes:
        process.kill()
        process.communicate()
