//! `evaps init`: a config for the robot that is in sight.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::Domain;
use evaps_core::domain::robot::Topic;
use evaps_core::error::{Error, ErrorCode, OrFail, Result};
use evaps_core::skill::Setup;
use evaps_daemon::Config;
use evaps_robot::bus::ros::{Graph, Node, Scheme, Settings};
use evaps_robot::bus::{self, RobotName, Session};
use evaps_robot::sensing::{Discovery, Offer, discover};
use parking_lot::Mutex;
use zenoh::Wait;

use super::output::print;
use super::synth::RobotArgs;

const MAX_KEYS: usize = 1000;

/// Listen to a robot, and write its config
///
/// It finds how ROS 2 reaches zenoh, the ROS domain, the sensors, and the topic and type of the
/// velocity commands. It sends nothing to the robot.
#[derive(clap::Args)]
pub struct Args {
    /// The config to write; `-` prints it
    #[arg(value_name = "FILE", default_value = "evaps.toml")]
    file: PathBuf,
    /// The robot's zenoh router or bridge
    #[arg(long, value_name = "ENDPOINT", default_value = "tcp/127.0.0.1:7447")]
    connect: String,
    /// The robot's name in evaps's keys
    #[arg(long, value_name = "NAME", default_value = "r1")]
    robot: RobotName,
    /// Among several robots on rmw_zenoh, the one with this ROS_DOMAIN_ID
    #[arg(long, value_name = "ID", conflicts_with = "namespace")]
    domain_id: Option<u32>,
    /// Among several robots on bridges, the one with this namespace; `/` for none
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long to listen
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u64).range(1..=600))]
    seconds: u64,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    topics: RobotArgs,
}

/// One ROS system, or the programs on plain keys.
struct System {
    ros: Settings,
    offers: Vec<Offer>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let is_printed = args.file == Path::new("-");
    if !is_printed && !args.force && args.file.exists() {
        let file = args.file.display();
        return Err(Error::bad_input(format!("{file} exists; name another file, or add --force")));
    }
    let chosen = args.topics.setup()?;
    let session = bus::connect(&[&args.connect]).map_err(|error| {
        let remedy =
            "Start the robot's `rmw_zenohd` or `zenoh-bridge-ros2dds`, and name it with --connect";
        Error::new(error.code, format_args!("{error}. {remedy}"))
    })?;
    let System { ros, offers } =
        choose(args, listen(&session, Duration::from_secs(args.seconds))?)?;
    let Discovery { setup, notes } = discover(&offers, &Domain::shipped(Domain::AUTO)?, &chosen)?;
    let config = config_text(args, &ros, &setup);
    Config::parse(&config, Path::new(""))?;
    notes.into_iter().chain(lacks(&setup).map(str::to_owned)).for_each(|it| tracing::warn!("{it}"));
    if is_printed {
        return print(&config).map(|()| ExitCode::SUCCESS);
    }
    write_whole(&args.file, &config)?;
    let found = setup.entries().into_iter().map(|(key, value)| format!("  {key:13} {value}\n"));
    print(&format!(
        "Found a robot {}:\n{}Wrote {file}. Check it with `evaps doctor --config {file}`.\n",
        describe(&ros),
        found.collect::<String>(),
        file = args.file.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// The systems that have a topic which evaps can use.
fn listen(session: &Session, time: Duration) -> Result<Vec<System>> {
    let node = Node::start(session, &Settings::default())?;
    node.round_trip(Duration::from_secs(5))?.wait();
    // Plain keys announce nothing. A ROS system is spared this, since it would send all that it has.
    let overheard = Arc::new(Mutex::new(BTreeMap::new()));
    let offers = overheard.clone();
    let overhear = || {
        let listener = session.declare_subscriber("**").callback(move |sample| {
            let (topic, mut offers) = (sample.key_expr().as_str(), offers.lock());
            if offers.len() < MAX_KEYS && !offers.contains_key(topic) {
                offers.insert(
                    topic.to_owned(),
                    Offer::from_message(topic, &sample.payload().to_bytes()),
                );
            }
        });
        listener.wait().or_fail(ErrorCode::Internal, "cannot listen")
    };
    let _listener = node.graph(Graph::systems).is_empty().then(overhear).transpose()?;
    std::thread::sleep(time);

    let mut systems: Vec<System> = node.graph(|graph| {
        let system = |ros: Settings| {
            let offered = graph.offered(&ros).into_iter();
            System { offers: offered.map(|(topic, name)| Offer::new(&topic, &name)).collect(), ros }
        };
        graph.systems().into_iter().map(system).collect()
    });
    if systems.is_empty() {
        let offers = overheard.lock().values().flatten().cloned().collect();
        systems.push(System { ros: Settings::default(), offers });
    }
    systems.retain(|system| system.offers.iter().any(|offer| offer.role().is_some()));
    Ok(systems)
}

fn choose(args: &Args, mut systems: Vec<System>) -> Result<System> {
    let list = systems.iter().map(|it| describe(&it.ros)).collect::<Vec<_>>().join("; ");
    systems.retain(|System { ros, .. }| {
        let is_bridge = ros.scheme == Scheme::Bridge;
        let namespace = ros.namespace.as_ref().map_or("", Topic::path);
        args.domain_id.is_none_or(|id| !is_bridge && id == ros.domain_id)
            && args
                .namespace
                .as_ref()
                .is_none_or(|it| is_bridge && it.trim_matches('/') == namespace)
    });
    match systems.pop() {
        Some(only) if systems.is_empty() => Ok(only),
        None if list.is_empty() => Err(Error::not_found(format!(
            "{} answers, but no sensor and no base is in sight there; start the robot's drivers. A \
             bridge must run with the robot's ROS_DOMAIN_ID",
            args.connect
        ))),
        _ => Err(Error::bad_input(format!(
            "choose a robot with --domain-id or --namespace, among those in sight: {list}"
        ))),
    }
}

fn describe(ros: &Settings) -> String {
    match (ros.scheme, &ros.namespace) {
        (Scheme::RmwZenoh, _) => format!("on rmw_zenoh, in ROS domain {}", ros.domain_id),
        (Scheme::Bridge, Some(namespace)) => format!("on the bridge's keys, under {namespace}"),
        (Scheme::Bridge, None) => "on the bridge's keys".to_owned(),
    }
}

fn lacks(setup: &Setup) -> impl Iterator<Item = &'static str> + use<> {
    let lacks = [
        (
            setup.drive.is_none(),
            "no velocity topic is in sight, so a `Twist` on /cmd_vel is assumed; if that is wrong, \
             start the base or drive the robot, and run this again",
        ),
        (
            !setup.has_laser() && setup.depth.is_none(),
            "no laser or depth camera is in sight, so a run has no collision stop",
        ),
        (setup.odometry.is_none(), "no odometry is in sight, so motion is taken from the commands"),
    ];
    lacks.into_iter().filter_map(|(holds, warning)| holds.then_some(warning))
}

fn config_text(args: &Args, ros: &Settings, setup: &Setup) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let scheme = match (ros.scheme, &ros.namespace) {
        (Scheme::RmwZenoh, _) => format!("scheme = \"rmw_zenoh\"\ndomain_id = {}", ros.domain_id),
        (Scheme::Bridge, Some(name)) => format!("scheme = \"bridge\"\nnamespace = \"{name}\""),
        (Scheme::Bridge, None) => "scheme = \"bridge\"".to_owned(),
    };
    let sensing = setup.entries().into_iter();
    let sensing =
        sensing.map(|(key, value)| format!("{} = {}\n", key.replace(' ', "_"), quoted(&value)));
    format!(
        "format = 1\nrobot = {}\ndomain = \"auto\"\n\
         # Whether the page and the `run` key may move the robot.\nallow_motion = false\n\n\
         # For the page to teach from, remove the # from these two lines.\n\
         #[web]\n#listen = \"127.0.0.1:8450\"\n\n\
         [zenoh]\nmode = \"client\"\nconnect = [{}]\n\n[ros]\n{scheme}\n\n[sensing]\n{}",
        quoted(&args.robot.to_string()),
        quoted(args.connect.trim()),
        sensing.collect::<String>()
    )
}

fn write_whole(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let write = || {
        let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
        let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        std::io::Result::Ok(file.persist(path).map(drop)?)
    };
    write().or_fail(ErrorCode::BadInput, format_args!("cannot write {}", path.display()))
}
