//! The domain file as it is typed, and its checks.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::prior::PriorTable;
use super::robot::{DriveTable, PictureTopics, Robot, RuleTable, Topic, TypeFiles, Types};
use super::{Domain, MapBounds, Names, Number, Pose};
use crate::error::{Error, Result};
use crate::text::{self, Version};

const FORMAT: u32 = 1;
const DEFAULT_MAX_ACTIONS: usize = 50;
const MAX_MAX_ACTIONS: usize = 100_000;
const MAX_NUMBERS: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DomainFile {
    #[serde(rename = "format")]
    _format: u32,
    name: String,
    #[serde(default)]
    auto: bool,
    actions: Option<Vec<String>>,
    percepts: Option<Vec<String>>,
    max_actions: Option<usize>,
    pose: Option<[String; 3]>,
    #[serde(default)]
    state: BTreeMap<String, NumberTable>,
    #[serde(default)]
    prior: PriorTable,
    depth_scale: Option<f32>,
    #[serde(default)]
    map_rendered: bool,
    map_bounds: Option<MapBounds>,
    #[serde(default)]
    topics: PictureTopics,
    #[serde(default)]
    sense: BTreeMap<String, RuleTable>,
    drive: Option<DriveTable>,
    #[serde(default, rename = "do")]
    calls: BTreeMap<String, toml::Table>,
    /// Calls have capital names, so `do` gets typed in capitals too, and not in every table.
    #[serde(default, rename = "DO", alias = "Do")]
    capital_calls: BTreeMap<String, toml::Table>,
    joystick: Option<Topic>,
    #[serde(default)]
    interfaces: Vec<String>,
    #[serde(default)]
    types: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NumberTable {
    #[serde(default)]
    tolerance: f64,
    period: Option<f64>,
}

pub(super) fn parse(source: &str, files: Option<&dyn TypeFiles>) -> Result<Domain> {
    // The version comes first: a newer file's unknown keys are not the reader's mistake.
    text::check_format("domain", text::from_toml::<Version>(source)?.format, FORMAT)?;
    let file: DomainFile = text::from_toml(source)?;
    let calls: Vec<_> = file.calls.into_iter().chain(file.capital_calls).collect();
    let listed = |key: &str, names: Option<Vec<String>>| {
        let missing = format!("missing field `{key}`; list them, or add `auto = true`");
        require(file.auto || !calls.is_empty() || names.is_some(), missing)
            .map(|()| names.unwrap_or_default())
    };
    let (mut actions, percepts) =
        (listed("actions", file.actions)?, listed("percepts", file.percepts)?);
    for (name, _) in &calls {
        if actions.iter().all(|listed| text::fold(listed) != text::fold(name)) {
            actions.push(name.clone());
        }
    }
    require(
        file.auto || !actions.is_empty(),
        "actions: the list is empty; name at least one action",
    )?;
    require(
        !file.auto || file.drive.is_none(),
        "auto: [drive] fixes the steps, and `auto` learns them; remove one of the two",
    )?;
    let actions = Names::actions(&actions).map_err(|error| error.at("actions"))?;
    let max_actions = file.max_actions.unwrap_or(DEFAULT_MAX_ACTIONS);
    require(!file.name.trim().is_empty(), "name: it is empty; give the domain a name")?;
    require(
        (1..=MAX_MAX_ACTIONS).contains(&max_actions),
        format!("max_actions: give a number from 1 to {MAX_MAX_ACTIONS}"),
    )?;
    require(
        file.depth_scale.is_none_or(|scale| scale > 0.0 && scale.is_finite()),
        "depth_scale: give the metres in one unit, above zero",
    )?;
    if let Some(MapBounds { x, y }) = file.map_bounds {
        require(file.pose.is_some(), "map_bounds: they place the `pose` on the map; name one")?;
        require(
            [x, y].iter().all(|[low, high]| low < high && (high - low).is_finite()),
            "map_bounds: give `x` and `y` two finite numbers each, the lower first",
        )?;
    }
    let mut domain = Domain {
        name: file.name.trim().to_owned(),
        auto: file.auto,
        percepts: Names::percepts(&percepts).map_err(|error| error.at("percepts"))?,
        max_actions,
        numbers: numbers(file.state)?,
        pose: None,
        prior: file.prior.check(&actions)?,
        actions,
        depth_scale: file.depth_scale,
        map_rendered: file.map_rendered,
        map_bounds: file.map_bounds,
        robot: Robot::default(),
        source: source.to_owned(),
    };
    domain.pose = file.pose.map(|names| pose(&mut domain, &names)).transpose()?;
    domain.robot = Robot::check(&domain, file.topics, file.sense, file.drive)?;
    domain.robot.joystick = file.joystick;
    let mut types = Types::new(&file.types, &file.interfaces, files);
    for (name, table) in calls {
        let added = domain.robot.add_call(domain.action(&name)?, table, &mut types);
        added.map_err(|error| error.at(format_args!("do.{name}")))?;
    }
    if types.fetched.is_empty() {
        return Ok(domain);
    }
    // A skill carries its domain's text, and must run where those files are not.
    let mut whole: toml::Table = text::from_toml(source)?;
    whole.insert(
        "types".to_owned(),
        file.types.clone().into_iter().chain(types.fetched).collect::<BTreeMap<_, _>>().into(),
    );
    Ok(Domain { source: whole.to_string(), ..domain })
}

fn numbers(tables: BTreeMap<String, NumberTable>) -> Result<Vec<Number>> {
    require(tables.len() <= MAX_NUMBERS, format!("state: declare at most {MAX_NUMBERS} numbers"))?;
    let mut numbers = BTreeMap::new();
    for (name, NumberTable { tolerance, period }) in tables {
        require(
            tolerance >= 0.0 && tolerance.is_finite(),
            format!("state.{name}.tolerance: give a finite number, zero or more"),
        )?;
        require(
            period.is_none_or(|period| period > 0.0 && period.is_finite()),
            format!("state.{name}.period: give a finite number above zero"),
        )?;
        let twice = format!("state.{name}: it is declared twice, letter case aside; keep one");
        let earlier = numbers.insert(text::fold(&name), Number { name, tolerance, period });
        require(earlier.is_none(), twice)?;
    }
    Ok(numbers.into_values().collect())
}

fn pose(domain: &mut Domain, names: &[String; 3]) -> Result<Pose> {
    let index = |name: &String| {
        domain.number_index(name).ok_or_else(|| {
            Error::bad_input(format!("pose: {name:?} is not declared; add it to [state]"))
        })
    };
    let pose = Pose { x: index(&names[0])?, y: index(&names[1])?, angle: index(&names[2])? };
    require(
        pose.x != pose.y && pose.x != pose.angle && pose.y != pose.angle,
        "pose: name three different numbers: x, y and the heading",
    )?;
    domain.numbers[pose.angle].period.get_or_insert(360.0);
    Ok(pose)
}

pub(super) fn require(holds: bool, otherwise: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::bad_input(otherwise)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: &str = "format = 1\nname = 'a'\nactions = ['GO']\npercepts = ['T\u{dc}R  open']\n";

    #[test]
    fn names_match_in_any_case_and_form() {
        let domain = Domain::parse(SMALL).unwrap();
        assert_eq!(
            domain.percept_name(domain.percept("tu\u{308}r OPEN").unwrap()),
            "T\u{dc}R open"
        );
        let error = domain.action("GOO").unwrap_err();
        assert_eq!(error.message, r#"unknown action "GOO"; did you mean "GO"?"#);
    }

    #[test]
    fn faults_name_their_key_and_remedy() {
        let cases = [
            (SMALL.replace("format = 1", "format = 2\nnew = 1"), "upgrade evaps"),
            (
                SMALL.replace("'GO'", "'GO', 'go'"),
                "actions: rename the action \"go\": it is listed twice",
            ),
            (SMALL.replace("'GO'", "'GO ON'"), "an action is one word"),
            (SMALL.replace("'GO'", "'While'"), "a word of the language"),
            (SMALL.replace("open", "c)"), "percepts: rename"),
            (SMALL.replace("name = ", "name =\u{a0}"), "the line holds a no-break space"),
            (format!("{SMALL}max_action = 3"), "unknown field `max_action`"),
            (format!("{SMALL}pose = ['x', 'y', 'a']"), "add it to [state]"),
            (format!("{SMALL}[state]\nx = {{ tolerance = nan }}"), "state.x.tolerance"),
            (format!("{SMALL}[prior]\nbody_lengths = []"), "prior.body_lengths"),
        ];
        for (source, expected) in cases {
            let message = Domain::parse(&source).unwrap_err().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
