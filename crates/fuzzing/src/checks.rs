//! No input may panic, and what is accepted has to survive being written and read again.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::dsl::Program;
use evaps_core::error::{Error, Result};
use evaps_core::skill::{Setup, Skill};
use evaps_core::text;
use evaps_daemon::{Config, admit};
use evaps_neural::model::Manifest;
use evaps_robot::bus::ros::Graph;
use evaps_robot::bus::{self, json_bytes};
use evaps_robot::sensing::bags::{Choices, Lessons};
use evaps_robot::sensing::{Command, InputKey, MessageSource, Recorder};
use evaps_vision::document::{PictureReader, ToDocument};
use evaps_vision::encoder::resnet;
use evaps_vision::frame;
use evaps_vision::privacy::Gate;
use evaps_wire::ros::*;

pub static DOOM: LazyLock<Domain> = LazyLock::new(|| Domain::shipped("vizdoom").unwrap());
pub static ROVER: LazyLock<Arc<Domain>> =
    LazyLock::new(|| Domain::shipped("rover").unwrap().into());

pub fn program(bytes: &[u8]) -> Result<()> {
    let program = Program::parse(&text::decode(bytes)?, &DOOM)?;
    for printed in [program.text(&DOOM), program.indented(&*DOOM)] {
        assert_eq!(Program::parse(&printed, &DOOM).as_ref(), Ok(&program), "{printed}");
    }
    Ok(())
}

pub fn skill(bytes: &[u8]) -> Result<()> {
    let file = Skill::parse(&text::decode(bytes)?, Some(ROVER.clone()))?.file();
    assert_eq!(Skill::parse(&file, None).map(|skill| skill.file()), Ok(file));
    Ok(())
}

/// Past the check of their hash, which would let no other file through.
pub fn weights(bytes: &[u8]) -> Result<()> {
    let kept = resnet::cut(bytes)?;
    assert_eq!(resnet::graph(&kept).is_ok(), resnet::graph(bytes).is_ok());
    Ok(())
}

pub fn domain(bytes: &[u8]) -> Result<()> {
    let domain = Domain::parse(&text::decode(bytes)?)?;
    // Any name that a domain accepts can be written in a program.
    let (action, percept) = (&domain.actions[0], domain.percepts.last());
    let guarded = percept.map(|percept| format!("IF c( {percept} c) i( {action} i)"));
    let program = format!("DEF run m( {action} {} m)", guarded.unwrap_or_default());
    Program::parse(&program, &domain).unwrap();
    Ok(())
}

pub fn config(bytes: &[u8]) -> Result<()> {
    let source = text::decode(bytes)?;
    // These tables make the check open files, and a fuzzer is not to choose which.
    if ["tls", "auth", "\\"].iter().any(|word| source.contains(word)) {
        return Err(Error::bad_input("it may name a file"));
    }
    Config::parse(&source, Path::new("")).map(drop)
}

pub fn task(bytes: &[u8]) -> Result<()> {
    let rewritten = |bytes: &[u8]| {
        let mut gate = Gate::dropping();
        let task =
            admit(bytes, &DOOM)?.resolve(&DOOM, &mut PictureReader::for_message(&mut gate))?;
        Ok::<_, Error>(json_bytes(&task.document(&DOOM)?))
    };
    let once = rewritten(bytes)?;
    assert_eq!(rewritten(&once).as_ref(), Ok(&once));
    Ok(())
}

pub fn manifest(bytes: &[u8]) -> Result<()> {
    let manifest = Manifest::parse(bytes)?;
    assert_eq!(Manifest::parse(&json_bytes(&manifest)).unwrap().id(), manifest.id());
    manifest.check_fits(&DOOM)
}

pub fn picture(bytes: &[u8]) -> Result<()> {
    let depth = frame::decode_depth(bytes, Some(0.01));
    let depth = depth.map(|depth| assert_eq!(depth.metres().len(), depth.width() * depth.height()));
    match Gate::dropping().admit_map(bytes, true) {
        Ok(frame) => {
            let frame = frame.expect("a rendered map passes");
            assert_eq!(frame.rgb().len(), 3 * frame.width() * frame.height());
            Ok(())
        }
        Err(error) => depth.map_err(|_| error),
    }
}

pub fn ros_message(bytes: &[u8]) -> Result<()> {
    macro_rules! round_trips {
        ($($message:ident),*) => {[$({
            // Without its first four bytes, a seed is much like a message of ROS 1.
            if let Some(Ok(cdr)) = from_ros1($message::TYPE, bytes.get(4..).unwrap_or_default()) {
                assert!($message::decode(&cdr).is_ok());
            }
            $message::decode(bytes).map(|message| {
                let once = message.encode();
                assert_eq!($message::decode(&once).unwrap().encode(), once);
            })
        }),*]};
    }
    stamp_of(bytes);
    let outcomes = round_trips!(
        Bool,
        CameraInfo,
        Clock,
        CompressedImage,
        Detection2DArray,
        Image,
        LaserScan,
        OccupancyGrid,
        Odometry,
        PointCloud2,
        Range,
        Text,
        Transforms,
        Twist,
        TwistStamped
    );
    outcomes.into_iter().reduce(Result::or).unwrap()
}

pub fn ros_token(bytes: &[u8]) -> Result<()> {
    let (token, mut graph) = (text::decode(bytes)?, Graph::default());
    graph.update(&token, true);
    let heard = graph.topics().iter().map(ToString::to_string).next();
    graph.update(&token, false);
    assert!(graph.topics().is_empty());
    heard.map(drop).ok_or_else(|| Error::bad_input("it is no publisher's token"))
}

/// The same bytes as a command, and on each of the keys and topics of a demonstration.
pub fn teaching(bytes: &[u8]) -> Result<()> {
    let (mut recorder, mut gate) = (Recorder::new(ROVER.clone(), Setup::usual()), Gate::dropping());
    let sources = InputKey::ALL.into_iter().map(MessageSource::Own).chain(recorder.sources());
    let (mut now, mut is_read) = (Duration::ZERO, false);
    for source in sources {
        recorder.begin(now, 1);
        let faults = recorder.message(now, &source, bytes.to_vec().into(), &mut gate);
        is_read |= faults.is_empty() && source.picture(&ROVER).is_none();
        now += Duration::from_secs(2);
        let _ = recorder.end(now, &mut gate);
    }
    let command = Command::parse(bytes).map(drop);
    if is_read { Ok(()) } else { command }
}

pub fn world_reply(bytes: &[u8]) -> Result<()> {
    bus::read_world_reply(bytes, &DOOM)?.document(&DOOM).map(drop)
}

pub fn bag(bytes: &[u8]) -> Result<()> {
    let mut file = tempfile::Builder::new().suffix(".mcap").tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let choices =
        Choices { domain: &Arc::new(DOOM.clone()), setup: &Setup::default(), skill: None };
    Lessons::read(&[file.path()], choices, &mut Gate::dropping()).map(drop)
}
