//! A domain's calls with their types' definitions, and the messages that tell of calls.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_core::skill::Setup;
use evaps_core::text;
use evaps_robot::sensing::{Recorder, Recording};
use evaps_vision::privacy::Gate;
use evaps_wire::cdr::{Reader, Writer};
use evaps_wire::ros::Bool;
use evaps_wire::ros::calls::{self, Cancellation, Joy, PoseStamped};

use super::seeds::HEADER;

const HEAD: &str = "format = 1\nname = 'porter'\nauto = true\n";
const TABLES: [&str; 3] = [
    "do.LAMP = { publish = '/lamp', type = 'std_msgs/msg/Bool', message.data = true, button = 1 }\n",
    "[do.DOCK]
action = '/navigate_to_pose'
type = 'nav2_msgs/action/NavigateToPose'
timeout = 60
message.pose = { header.frame_id = 'map', pose.position.x = 2.5 }
",
    r#"[do.PICK]
service = '/pick'
type = 'arm/srv/Pick'
message = { name = 'cup', grips = [{ force = -3 }], sizes = [1, 2] }
[types]
'arm/msg/Grip' = '''
int8 SOFT = 1
int16 force 7 # newtons
bool[2] fingers [true, false]
'''
'arm/srv/Pick' = '''
string<=9 name "box"
Grip[<=3] grips
float32[] sizes
geometry_msgs/Point at
---
bool success
string[] reasons
'''
"#,
];

static PORTER: LazyLock<Arc<Domain>> =
    LazyLock::new(|| Domain::parse(&(HEAD.to_owned() + &TABLES.concat())).unwrap().into());

pub fn table(bytes: &[u8]) -> Result<()> {
    for call in &Domain::parse(&(HEAD.to_owned() + &text::decode(bytes)?))?.robot.calls {
        let sent = calls::encode(None, &call.message);
        let (read, is_whole) = calls::decode(&mut Reader::new(&sent).unwrap(), &call.layout);
        assert!(is_whole && calls::encode(None, &read) == sent, "{:?}", call.message);
    }
    Ok(())
}

pub fn table_seeds() -> Vec<Vec<u8>> {
    TABLES.map(Vec::from).into()
}

/// The same bytes as each call's reply, and on each topic of a demonstration.
pub fn message(bytes: &[u8]) -> Result<()> {
    let _ = Cancellation::decode(bytes);
    for layout in PORTER.robot.calls.iter().flat_map(|call| &call.reply) {
        calls::decode(&mut Reader::new(bytes)?, layout);
    }
    let (mut recorder, mut gate) =
        (Recorder::new(PORTER.clone(), Setup::default()), Gate::dropping());
    recorder.begin(Duration::ZERO, 1);
    let mut is_read = false;
    for source in recorder.sources() {
        is_read |=
            recorder.message(Duration::ZERO, &source, bytes.to_vec().into(), &mut gate).is_empty();
    }
    let recorded = recorder.end(Duration::from_secs(1), &mut gate);
    if let Some(recording) = recorded.ok().and_then(|it| it.recording) {
        let stored = Recording::from_bytes(&recording.to_bytes().unwrap()).unwrap();
        stored.drive_log(&PORTER, &Setup::default());
    }
    is_read.then_some(()).ok_or_else(|| Error::bad_input("no topic takes it"))
}

pub fn message_seeds() -> Vec<Vec<u8>> {
    let (mut status, mut event) = (Writer::default(), Writer::default());
    status.count(1).array(&[7_u8; 16]).array(&[1, 2]).number(2_u8);
    event.number(0_u8).array(&[1, 2]).array(&[7_u8; 16]).number(9_i64).count(1);
    event.string("cup").count(1).number(-3_i16 as u16).array(&[1_u8, 0]);
    event.count(2).array(&[1.0_f32, 2.0]).array(&[0.0_f64; 3]).count(0);
    let goal = PoseStamped { header: HEADER, position: [9.0; 3], orientation: [0., 0., 0., 1.] };
    let joystick = Joy { header: HEADER, axes: vec![0.5], buttons: vec![0, 1] };
    vec![Bool(true).encode(), goal.encode(), joystick.encode(), status.finish(), event.finish()]
}
