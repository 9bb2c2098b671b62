//! Every file and `evaps` command of docs/rules.md, in order, against a simulated rover.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use evaps_testkit::daemon::Client;
use evaps_testkit::{Guard, checkout, evaps, finished, wait_for};

use crate::base::Base;
use crate::network::{Network, Scheme, TWIST};
use crate::rover::{self, twist};

const PARK: &str = "WHILE front clear:\n    FORWARD\nTURN_LEFT\n";

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn shell(line: &str, folder: &Path) -> Command {
    let mut command = Command::new("sh");
    let program = evaps().get_program().to_owned();
    command
        .arg("-c")
        .arg(line.replacen("evaps", "exec \"$0\"", 1))
        .arg(program)
        .current_dir(folder);
    command
}

/// Puts the rover down where it has this many steps to go, with half a step to spare either way.
fn place(base: &Base, steps: u8) {
    let mut state = base.state();
    (state.distance, state.heading) = (1.1 + 0.2 * f64::from(steps), 0.0);
    drop(state);
    std::thread::sleep(Duration::from_millis(300));
}

/// Drives by hand up to the wall, and a quarter turn to the left.
fn teleoperate(network: &Network, base: &Base) {
    let send = |linear, angular| {
        network.publish("/cmd_vel", TWIST, twist(linear, angular));
        std::thread::sleep(Duration::from_millis(50));
    };
    while base.state().distance > 1.13 {
        send(0.2, 0.0);
    }
    while base.state().heading < 1.5 {
        send(0.0, 0.8);
    }
    send(0.0, 0.0);
}

/// Shows the skill three times, with one more demonstration that is discarded and one undone.
fn teach(mut command: Command, network: &Network, base: &Base) {
    let mut terminal =
        Guard::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
    let (mut keys, output) = (terminal.0.stdin.take().unwrap(), terminal.0.stdout.take().unwrap());
    let mut lines = BufReader::new(output).lines();
    let mut press = |key: &str| {
        writeln!(keys, "{key}").unwrap();
        lines.next().unwrap().unwrap()
    };
    for (number, steps) in (1..).zip([3, 0, 1]) {
        place(base, steps);
        assert!(press("").starts_with("recording"));
        teleoperate(network, base);
        assert_eq!(press(""), format!("kept as example {number}"));
    }
    assert_eq!([press(""), press("d")][1], "the skill has 3 examples");
    assert_eq!(
        [press(""), press(""), press("u")][1..],
        ["kept as example 4", "the skill has 3 examples"]
    );
    assert_eq!(press("p"), "WHILE front clear:");
    writeln!(keys, "q").unwrap();
    assert!(terminal.wait().success());
}

#[test]
fn teach_with_your_own_rules() {
    let (folder, network) = (tempfile::tempdir().unwrap(), Network::start(Scheme::RmwZenoh(0)));
    let folder = folder.path();
    let Some(_) = rover::bag(folder, &[]) else { return };
    std::fs::rename(folder.join("park"), folder.join("park_bag")).unwrap();
    let page = std::fs::read_to_string(checkout().join("docs/rules.md")).unwrap();
    let page = page.replace("tcp/127.0.0.1:7447", &network.endpoint);
    // A loaded machine may hold up a message for longer than a robot should put up with.
    let page = page.replace("= 1.2\n", "= 1.2\nmax_age = 30\n");
    let page = page.replace("[drive]\n", "[drive]\ntimeout = inf\n");
    for file in blocks(&page, "toml") {
        let name = file.lines().next().unwrap().strip_prefix("# ").unwrap();
        std::fs::write(folder.join(name), file).unwrap();
    }
    let (base, mut daemon) = (Base::start(&network, TWIST, 2.0), None);
    let lines = blocks(&page, "sh").flat_map(str::lines).filter(|line| line.starts_with("evaps "));
    for line in lines {
        let mut command = shell(line, folder);
        if line.starts_with("evaps serve") {
            daemon = Some((
                Guard::spawn(command.stderr(Stdio::null())),
                Client::connect(&network.endpoint),
            ));
        } else if line.starts_with("evaps teach park") {
            teach(command, &network, &base);
        } else {
            place(&base, 2);
            let (status, out, said) = finished(&mut command);
            assert_eq!(status, 0, "{line}\n{out}{said}");
            assert!(
                !line.starts_with("evaps synth") || out.contains("WHILE front clear:"),
                "{out}"
            );
            if line.starts_with("evaps run") {
                wait_for("a stop", || {
                    (base.state().commands.last() == Some(&(0.0, 0.0))).then_some(())
                });
                let state = base.state();
                assert!(state.distance < 1.2 && state.heading > 1.0, "{out}");
            }
        }
    }
    assert!(daemon.is_some() && blocks(&page, "text").any(|shown| shown == PARK));
    assert_eq!(std::fs::read_to_string(folder.join("park.txt")).unwrap(), PARK);
}
