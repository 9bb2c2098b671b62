//! ViZDoom demonstrations on the daemon's own keys, learnt by the networks alone.

use evaps_core::domain::Domain;
use evaps_core::dsl::{Ending, Program};
use evaps_robot::bus::{self, Session};
use evaps_testkit::PATIENCE;
use evaps_testkit::daemon::{Client, Served, Setup, payloads};
use evaps_testkit::doom::{Doom, KEY};
use serde_json::{Value, json};

const PICTURES: [&str; 3] = ["camera", "depth", "map"];
const PROGRAMS: [&str; 3] = [
    "IF ISTHERE Demon:\n  MOVE_LEFT\nATTACK",
    "IF ISTHERE Revenant:\n  MOVE_FORWARD\nELSE:\n  TURN_RIGHT",
    "WHILE not INTARGET HellKnight:\n  TURN_LEFT\nATTACK",
];

/// Passes all that the game shows on to the daemon, as a robot's own software would.
struct Player<'a> {
    game: Session,
    pictures: [flume::Receiver<Vec<u8>>; 3],
    client: &'a Client,
    domain: &'a Domain,
}

impl Player<'_> {
    fn ask(&self, name: &str, request: Value) -> Value {
        let key = format!("{KEY}/{name}").try_into().unwrap();
        let reply = bus::ask(&self.game, &key, request.to_string().into(), PATIENCE).unwrap();
        let seen: Value = serde_json::from_slice(&reply).unwrap();
        for (name, frames) in PICTURES.iter().zip(&self.pictures) {
            self.client.put(name, frames.recv_timeout(PATIENCE).unwrap());
        }
        ["percepts", "state"].iter().for_each(|name| self.client.put(name, seen[name].to_string()));
        seen
    }

    /// Returns how many examples the skill has afterwards.
    fn demonstrate(&self, skill: &str, program: &Program, seed: u64) -> Value {
        let percepts = |seen: &Value| {
            let names: Vec<String> = serde_json::from_value(seen["percepts"].clone()).unwrap();
            self.domain.percepts_from(&names).unwrap()
        };
        self.client.teach("begin", skill);
        let start = self.ask("reset", json!({"scene": {"seed": seed}}));
        let Ok(trace) = program.compile().run(percepts(&start), 6, |action| {
            let action = self.domain.action_name(action);
            self.client.put("action", action);
            let seen = self.ask("step", json!({"episode": start["episode"], "action": action}));
            Ok::<_, std::convert::Infallible>(Some(percepts(&seen)))
        });
        let has_ended = trace.ending == Some(Ending::Finished);
        self.client.teach(if has_ended { "end" } else { "discard" }, skill)["examples"].clone()
    }
}

#[test]
fn streamed_demonstrations_give_verified_programs_with_search_turned_off() {
    let Some(doom) = Doom::start() else { return };
    let domain = Domain::shipped("vizdoom").unwrap();
    let setup = Setup::in_domain(&domain.source, "");
    let Served { client, process: _running } = setup.start();
    let game = bus::connect(&[&doom.endpoint]).unwrap();
    let pictures = PICTURES.map(|name| payloads(&game, format!("{KEY}/{name}")));
    let player = Player { game, pictures, client: &client, domain: &domain };
    for (index, source) in PROGRAMS.iter().enumerate() {
        let (skill, program) = (format!("skill {index}"), Program::parse(source, &domain).unwrap());
        (4_100_000_000..4_100_000_100)
            .find(|seed| player.demonstrate(&skill, &program, *seed) == 5)
            .unwrap();
        let first = &client.teach("task", &skill)["examples"][0]["steps"][0];
        assert!(
            first["depth"].is_string()
                && first["map"].is_string()
                && first["state"]["x"].is_number()
        );

        let result = client.synthesize(&skill, "evaps");
        let best = &result["programs"][0];
        assert!(best["verified"] == true && best["fits"] == 5, "{source}: {result:#}");
        assert!(best["source"] == "proposed" || best["source"] == "repaired", "{best}");
    }
    assert!(client.input("camera")["received"].as_u64() > Some(30));
}
