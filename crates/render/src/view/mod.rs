//! A skill as people are shown it: sentences, and drawings of its demonstrations.
//!
//! The report and the daemon's page both lay out this one view. Its drawings are SVG elements that
//! hold no one's text, so they can go into a document as they are. All else is text to be escaped.

mod map;
mod plot;
mod sentence;
mod thing;

use evaps_core::learn::{self, Learned, Replay, Replayed};
use evaps_core::senses::{DriveLog, RangeSensor, Sector};
use evaps_core::skill::{Comparison, Distance, Guide, Motion, Skill, Statement, Step, Test};
use serde::Serialize;

pub use map::Map;
pub use sentence::{Number, Phrase, Quantity};
pub use thing::{Crop, ThingView};

/// The colours, and the look of the drawings.
pub const THEME: &str = include_str!("theme.css");

/// How far a sector is drawn where no limit gives it a size.
const NOMINAL_REACH: f32 = 1.5;

#[derive(Clone, Debug, Serialize)]
pub struct SkillView {
    /// The skill's whole text.
    pub file: String,
    /// Whether that text is marked `NOT VERIFIED`.
    pub unverified: bool,
    /// Whether it fits its demonstrations, but for a few slips.
    pub fits: bool,
    /// One for each of [`Skill::lines`].
    pub lines: Vec<LineView>,
    /// One for each of the skill's definitions.
    pub conditions: Vec<ConditionView>,
    /// One for each of the skill's things.
    pub things: Vec<ThingView>,
    pub demonstrations: Vec<DemonstrationView>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LineView {
    pub depth: usize,
    pub text: String,
    pub sentence: Vec<Phrase>,
    /// The last line of its body, or the line itself.
    pub last: usize,
    /// Indices of the conditions that it tests.
    pub conditions: Vec<usize>,
    /// Indices of the things that it goes to or tests for.
    pub things: Vec<usize>,
    /// What it reads, to test or to steer by.
    pub sectors: Vec<SectorView>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ConditionView {
    pub name: String,
    pub text: String,
    pub sentence: Vec<Phrase>,
    pub sectors: Vec<SectorView>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct SectorView {
    pub sensor: &'static str,
    /// Degrees anticlockwise from straight ahead.
    pub from: i16,
    pub to: i16,
    /// Metres: the limit, where there is one.
    pub reach: f32,
}

#[derive(Clone, Debug, Serialize)]
pub struct DemonstrationView {
    pub fits: bool,
    pub map: Map,
    /// The slips and the motions that ended too far off, in sentences.
    pub remarks: Vec<String>,
    /// For each condition, its number and its limit over time.
    pub plots: Vec<String>,
}

impl SkillView {
    pub fn learned(learned: &Learned, drives: &[DriveLog]) -> Self {
        Self::new(&learned.skill, drives, &learned.replays)
    }

    /// For a skill that was edited, or that was taught with other drives.
    pub fn replayed(skill: &Skill, drives: &[DriveLog]) -> Self {
        Self::new(skill, drives, &learn::replay(skill, drives))
    }

    pub fn new(skill: &Skill, drives: &[DriveLog], replays: &[Replay]) -> Self {
        let (statements, lines) = (statements_by_line(skill), lines(skill));
        let demonstrations = drives.iter().zip(replays).map(|(drive, replay)| {
            let plots = skill.vocabulary.definitions.iter().enumerate().map(|(index, it)| {
                let tests_it = |line: usize| lines[line].conditions.contains(&index);
                let ended = replay.motions.iter().filter(|it| it.line.is_some_and(tests_it));
                plot::plot(&it.comparison, drive, ended.map(|motion| motion.ticks.end))
            });
            let remarks = replay.motions.iter().filter_map(|it| remark(it, drive, &statements));
            DemonstrationView {
                fits: replay.fits,
                map: Map::replayed(drive, &replay.motions, &lines),
                remarks: remarks.collect(),
                plots: plots.collect(),
            }
        });
        let conditions = skill.vocabulary.definitions.iter().enumerate();
        let conditions = conditions.map(|(index, definition)| ConditionView {
            name: definition.name.clone(),
            text: definition.comparison.to_string(),
            sentence: sentence::condition(index, &skill.vocabulary),
            sectors: compared_sectors(&definition.comparison),
        });
        let (conditions, demonstrations) = (conditions.collect(), demonstrations.collect());
        let things = skill.vocabulary.things.iter().map(|it| ThingView::new(it, drives, replays));
        let things = things.collect();
        let (unverified, fits) =
            (skill.unverified, !drives.is_empty() && learn::is_verified(replays));
        Self { file: skill.file(), unverified, fits, lines, conditions, things, demonstrations }
    }
}

/// The program alone, line by line.
pub fn lines(skill: &Skill) -> Vec<LineView> {
    let (lines, statements) = (skill.lines(), statements_by_line(skill));
    let views = lines.iter().zip(&statements).enumerate().map(|(index, (line, statement))| {
        let body = lines[index + 1..].iter().take_while(|inner| inner.depth > line.depth);
        let conditions = statement.map(tested_conditions).unwrap_or_default();
        let definitions = conditions.iter().map(|index| &skill.vocabulary.definitions[*index]);
        let mut sectors: Vec<_> = definitions
            .clone()
            .flat_map(|definition| compared_sectors(&definition.comparison))
            .collect();
        sectors.extend(motion_of(*statement).and_then(|it| it.guide).into_iter().flat_map(walls));
        let target = motion_of(*statement).and_then(|motion| motion.target.as_deref());
        let sought = definitions.filter_map(|it| it.comparison.thing()).chain(target);
        let known = skill.vocabulary.things.iter().enumerate();
        let things = known.filter(|(_, known)| sought.clone().any(|it| it.name == known.name));
        LineView {
            things: things.map(|(index, _)| index).collect(),
            depth: line.depth,
            text: line.text.clone(),
            sentence: sentence::line(*statement, &skill.vocabulary),
            last: index + body.count(),
            conditions,
            sectors,
        }
    });
    views.collect()
}

/// `None` stands for a line `ELSE:`.
fn statements_by_line(skill: &Skill) -> Vec<Option<&Statement>> {
    fn visit<'a>(body: &'a [Statement], lines: &mut Vec<Option<&'a Statement>>) {
        for statement in body {
            lines.push(Some(statement));
            for (index, inner) in statement.bodies().enumerate() {
                lines.extend((index > 0).then_some(None));
                visit(inner, lines);
            }
        }
    }
    let mut lines = Vec::new();
    visit(skill.program.statements(), &mut lines);
    lines
}

fn motion_of(statement: Option<&Statement>) -> Option<&Motion> {
    match statement? {
        Statement::Act(Step::Move(motion)) => Some(motion),
        _ => None,
    }
}

fn tested_conditions(statement: &Statement) -> Vec<usize> {
    let tests: Vec<&Test> = match statement {
        Statement::Act(step) => step.tests().collect(),
        header => header.test().into_iter().collect(),
    };
    let mut indices = Vec::new();
    for leaf in tests.into_iter().flat_map(Test::leaves) {
        if let Test::Defined(index) = leaf
            && !indices.contains(index)
        {
            indices.push(*index);
        }
    }
    indices
}

fn compared_sectors(comparison: &Comparison) -> Vec<SectorView> {
    let view = |Distance { sensor, sector, .. }, reach| SectorView::new(sensor, sector, reach);
    match *comparison {
        Comparison::Below(distance, limit) | Comparison::Above(distance, limit) => {
            vec![view(distance, limit)]
        }
        Comparison::Exceeds(one, other) => [one, other].map(|it| view(it, NOMINAL_REACH)).into(),
        Comparison::Sees(..) => Vec::new(),
    }
}

fn walls(guide: Guide) -> Vec<SectorView> {
    let abeam = |sign: f32, reach: Option<f32>| {
        let sector = Sector::around(90 * sign as i16, 45);
        SectorView::new(RangeSensor::Laser, sector, reach.unwrap_or(NOMINAL_REACH))
    };
    match guide {
        Guide::Wall(side, distance) => vec![abeam(side.sign(), distance)],
        Guide::Middle => vec![abeam(1.0, None), abeam(-1.0, None)],
    }
}

impl SectorView {
    fn new(sensor: RangeSensor, Sector { from, to }: Sector, reach: f32) -> Self {
        Self { sensor: sensor.name(), from, to, reach }
    }
}

fn remark(motion: &Replayed, drive: &DriveLog, lines: &[Option<&Statement>]) -> Option<String> {
    let time = drive.ticks.get(motion.ticks.start)?.time;
    let Some(line) = motion.line else {
        return Some(format!("The move at {time:.0} s was taken for a slip."));
    };
    let (number, miss) = (line + 1, motion.miss.abs());
    if motion.ticks.is_empty() && !motion.is_within_tolerance {
        return Some(format!("At {time:.0} s, the drive did not do what line {number} says."));
    }
    let by = match motion_of(*lines.get(line)?) {
        _ if !miss.is_finite() => "far".to_owned(),
        Some(motion) if motion.direction.is_turn() => format!("{miss:.0}°"),
        Some(_) => format!("{miss:.2} m"),
        None => "far".to_owned(),
    };
    (!motion.is_within_tolerance)
        .then(|| format!("The move at {time:.0} s ended {by} from where line {number} would."))
}

#[cfg(test)]
mod tests;
