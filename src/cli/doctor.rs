//! `evaps doctor`: what is installed, and whether it runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use evaps_core::domain::Domain;
use evaps_core::error::{Error, Result};
use evaps_daemon::Config;
use evaps_daemon::teaching::Survey;
use evaps_host::{files, locate};
use evaps_neural::model::Choice;
use evaps_neural::runtime::Runtime;
use evaps_robot::bus::ros::Node;
use evaps_robot::executor::Caller;
use evaps_robot::sensing::Reading;
use evaps_vision::encoder::Encoder;
use evaps_vision::privacy::{Gate, Mode};
use serde::Serialize;
use serde_json::json;

use super::output::print;

/// Show which ONNX Runtime, bundle and weights are found, and try each
#[derive(clap::Args)]
pub struct Args {
    /// Use this config's settings, try its endpoints, and listen to its robot's topics
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A shipped domain's name, or a domain file [default: the config's, or vizdoom]
    #[arg(long)]
    domain: Option<String>,
    /// A bundle's folder
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    /// evaps runs, and does less.
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    name: &'static str,
    level: Level,
    detail: String,
}

type Checked = Result<(Level, String)>;

pub fn run(args: &Args) -> Result<ExitCode> {
    let config = match &args.config {
        Some(path) => Config::load(path)?,
        None => Config::parse("format = 1\nrobot = 'r1'", Path::new(""))?,
    };
    let domain = args.domain.as_deref().map_or_else(|| config.load_domain(), files::load_domain)?;
    let runtime = Runtime::open(&config.inference);
    let models = args.models.as_deref().or(config.models.as_deref());
    let mut checks = vec![
        ("evaps", Ok((Level::Ok, env!("CARGO_PKG_VERSION").to_owned()))),
        ("domain", Ok((Level::Ok, describe(&domain)))),
        ("runtime", check_runtime(&config, &runtime)),
        ("bundle", check_bundle(models, &domain, runtime.as_ref().ok())),
        ("faces", check_faces(&config, runtime.as_ref().ok())),
        ("camera", check_encoder(runtime.as_ref().ok())),
    ];
    for endpoint in &config.zenoh.connect {
        checks.push(("zenoh", check_endpoint(&config, endpoint)));
    }
    if args.config.is_some() && (config.ros.is_some() || !domain.robot.topics().is_empty()) {
        checks.extend(check_topics(&config, domain.clone()));
    }
    if args.config.is_some() && !domain.robot.calls.is_empty() {
        let checked = check_calls(&config, &domain).unwrap_or_else(|error| vec![Err(error)]);
        checks.extend(checked.into_iter().map(|checked| ("call", checked)));
    }
    let findings = checks.into_iter().map(|(name, checked)| {
        let (level, detail) = checked.unwrap_or_else(|error| (Level::Failed, error.message));
        Finding { name, level, detail }
    });
    report(&findings.collect::<Vec<_>>(), args.json)
}

fn report(findings: &[Finding], json: bool) -> Result<ExitCode> {
    let is_sound = findings.iter().all(|finding| finding.level != Level::Failed);
    if json {
        print(&format!("{}\n", json!({"format": 1, "ok": is_sound, "findings": findings})))?;
    } else {
        for Finding { name, level, detail } in findings {
            let level = ["ok", "warning", "FAILED"][*level as usize];
            print(&format!("{level:8}{name:8} {detail}\n"))?;
        }
    }
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::from(3) })
}

fn describe(domain: &Domain) -> String {
    format!("{}: {} actions, {} percepts", domain.name, domain.actions.len(), domain.percepts.len())
}

fn check_runtime(config: &Config, runtime: &Result<Runtime>) -> Checked {
    let detail = runtime.as_ref().map_err(Error::clone)?.describe();
    if config.inference.builtin
        || locate::onnx_runtime(config.inference.library.as_deref())?.is_some()
    {
        return Ok((Level::Ok, detail));
    }
    Ok((Level::Warning, format!("{detail}, as no ONNX Runtime was found")))
}

fn check_bundle(named: Option<&Path>, domain: &Domain, runtime: Option<&Runtime>) -> Checked {
    let Some(choice) = Choice::find(named, domain)? else {
        return Ok((Level::Warning, "none is for this domain, so search runs alone".to_owned()));
    };
    let Some(runtime) = runtime else {
        return Ok((Level::Warning, format!("{choice}, not tried")));
    };
    choice.load(runtime)?;
    Ok((Level::Ok, choice.to_string()))
}

fn check_faces(config: &Config, runtime: Option<&Runtime>) -> Checked {
    if config.privacy.mode == Mode::Drop {
        return Ok((Level::Ok, "camera pictures are dropped, as the config says".to_owned()));
    }
    let Some(weights) = locate::face_model(config.privacy.model.as_deref())? else {
        return Ok((
            Level::Warning,
            format!("camera pictures are dropped: {}", Gate::no_weights()),
        ));
    };
    let Some(runtime) = runtime else {
        return Ok((Level::Warning, format!("{weights}, not tried")));
    };
    Gate::open(runtime, &config.privacy)?;
    let doubt = Gate::doubt_about(&weights, &files::read_bytes(&weights.path)?)?;
    Ok(doubt.map_or_else(|| (Level::Ok, weights.to_string()), |doubt| (Level::Warning, doubt)))
}

fn check_encoder(runtime: Option<&Runtime>) -> Checked {
    let Some(weights) = locate::camera_model(None)? else {
        return Ok((Level::Warning, format!("no things are learned: {}", Encoder::no_weights())));
    };
    let Some(runtime) = runtime else {
        return Ok((Level::Warning, format!("{weights}, not tried")));
    };
    Encoder::open(runtime)?;
    Ok((Level::Ok, weights.to_string()))
}

fn check_endpoint(config: &Config, endpoint: &str) -> Checked {
    let mut settings = config.zenoh.clone();
    settings.connect = vec![endpoint.to_owned()];
    settings.connect()?;
    Ok((Level::Ok, format!("{endpoint} answers")))
}

/// A silent sensor is a warning, since a program need not test every percept; no percept at all is
/// a failure.
fn check_topics(config: &Config, domain: Domain) -> Vec<(&'static str, Checked)> {
    let session = config.zenoh.reach_robot(&[]);
    let survey = match session.and_then(|session| Survey::take(&session, config, &domain.into())) {
        Ok(survey) => survey,
        Err(error) => return vec![("topics", Ok((Level::Warning, format!("not tried: {error}"))))],
    };
    let topics = survey.topics.iter().map(|topic| ("topic", Ok((Level::Ok, topic.to_string()))));
    let inputs = survey.inputs.into_iter().map(|input| {
        let (name, seconds) = (input.name, Survey::LISTENING.as_secs());
        let checked = match (input.silent, input.last_fault) {
            (Some(why), _) => (Level::Warning, why),
            (None, Some(fault)) => (Level::Warning, format!("{name}: {fault}")),
            (None, None) => (Level::Ok, format!("{name}: {} in {seconds} s", input.received)),
        };
        ("input", Ok(checked))
    });
    let is_blind = survey.percepts.iter().all(|reading| reading.holds.is_none());
    let unknown = if is_blind { Level::Failed } else { Level::Warning };
    let percepts = survey.percepts.iter().zip(Reading::table(&survey.percepts));
    let percepts = percepts.map(|(reading, line)| {
        ("percept", Ok((reading.holds.map_or(unknown, |_| Level::Ok), line)))
    });
    topics.chain(inputs).chain(percepts).collect()
}

/// Whether each call has someone to take it. None is made.
fn check_calls(config: &Config, domain: &Domain) -> Result<Vec<Checked>> {
    let session = config.zenoh.reach_robot(&[])?;
    let mut node = Node::start(&session, &config.ros.clone().unwrap_or_default())?;
    let callers: Vec<_> = domain.robot.calls.iter().map(|it| Caller::new(&mut node, it)).collect();
    // The first asking makes the router tell who is there, under keys that follow from the graph.
    for _ in 0..2 {
        callers.iter().for_each(|caller| drop(caller.check()));
        node.round_trip(Survey::LISTENING)?.wait();
    }
    let out_of_reach = node.fast_dds_servers(Survey::LISTENING);
    let check = |caller: &Caller| {
        let (name, call) = (domain.action_name(caller.call.action), &caller.call);
        caller.check().map_err(|error| error.at(name))?;
        if out_of_reach.contains(&call.name) {
            return Err(Error::world(format!(
                "{name}: the server of {} uses Fast DDS, and the bridge's calls reach only Cyclone \
                 DDS; start it with RMW_IMPLEMENTATION=rmw_cyclonedds_cpp, or use rmw_zenoh",
                call.name
            )));
        }
        Ok((Level::Ok, format!("{name}: {} is there", call.name)))
    };
    Ok(callers.iter().map(check).collect())
}
