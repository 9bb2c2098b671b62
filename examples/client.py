"""Asks a running daemon for a program: python examples/client.py [ENDPOINT [ROBOT]]"""

import json
import sys

import zenoh

endpoint = sys.argv[1] if len(sys.argv) > 1 else "tcp/127.0.0.1:7450"
robot = sys.argv[2] if len(sys.argv) > 2 else "r1"

# Three demonstrations: turn until a demon is in the sights, then shoot.
turn = {"percepts": [], "action": "TURN_LEFT"}
shoot = {"percepts": ["ISTHERE Demon", "INTARGET Demon"], "action": "ATTACK"}
notice = {"percepts": ["ISTHERE Demon"], "action": "TURN_LEFT"}
done: dict[str, list[str]] = {"percepts": []}
runs = [[shoot, done], [notice, shoot, done], [turn, turn, notice, shoot, done]]
task = {"format": 1, "examples": [{"steps": steps} for steps in runs]}

config = zenoh.Config()
config.insert_json5("mode", '"client"')
config.insert_json5("connect/endpoints", json.dumps([endpoint]))
config.insert_json5("scouting/multicast/enabled", "false")

with zenoh.open(config) as session:
    replies = list(session.get(f"evaps/{robot}/synthesize", payload=json.dumps(task)))
if not replies or not replies[0].ok:
    sys.exit(f"no daemon answered for robot {robot}")

result = json.loads(replies[0].ok.payload.to_bytes())
if "error" in result:
    sys.exit(result["error"]["message"])
if not result["programs"] or not result["programs"][0]["verified"]:
    sys.exit("no program fits every example")
print(result["programs"][0]["text"])
