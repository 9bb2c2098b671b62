import json
import os
import signal
import subprocess
import sys
import urllib.request

import pytest
from processes import EVAPS, descendants, eventually, is_alive


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_playground_serves_its_page_and_leaves_no_process(ending, tmp_path):
    command = [sys.executable, "-m", "evaps_sim.playground", "--evaps", EVAPS, "--port", "0"]
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            link = next(line for line in process.stdout if line.startswith("http")).strip()
            request = urllib.request.Request(
                f"{link}api/command",
                json.dumps({"type": "new_room", "job": "lap"}).encode(),
                {"content-type": "application/json"},
            )
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert json.load(direct.open(request, timeout=60)) == {}
            started = descendants(process.pid)
        finally:
            process.send_signal(ending)
    assert len(started) == 2
    assert eventually(lambda: not any(map(is_alive, started)))
    if ending == signal.SIGINT:
        assert process.returncode == 0 and not list(tmp_path.glob("evaps-playground-*"))
