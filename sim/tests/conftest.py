import os
from pathlib import Path

import pytest

from evaps_sim import engine
from evaps_sim.doom import Doom

# Processes that the tests start run this checkout's code, whichever copy is installed.
os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])


@pytest.fixture(scope="session")
def doom():
    with engine.running() as (game, room):
        yield Doom(game, room)
