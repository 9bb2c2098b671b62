//! The present value of each percept that has a rule.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::{Measure, Rule, Topic};
use evaps_core::domain::{Domain, Percept};
use evaps_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::measure::{Judgement, Sample};

/// A percept, and the number behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub percept: String,
    /// `None` is unknown.
    pub holds: Option<bool>,
    /// Metres, a score, or 0 and 1. `None` if there is none, or it is not finite.
    pub number: Option<f32>,
    /// The number and its threshold in words, or why the percept is unknown.
    pub detail: String,
}

impl Reading {
    /// A line for each, in columns.
    pub fn table(readings: &[Self]) -> impl Iterator<Item = String> {
        let width = readings.iter().map(|one| one.percept.chars().count()).max().unwrap_or(0);
        readings.iter().map(move |Self { percept, holds, detail, .. }| {
            let verdict = holds.map_or("unknown", |holds| if holds { "yes" } else { "no" });
            format!("{percept:width$}  {verdict:7}  {detail}")
        })
    }
}

/// When a rule's last message came, and what the rule made of it.
type Last = Option<(Duration, Result<Judgement>)>;

pub struct Sensors {
    domain: Arc<Domain>,
    last: Vec<Last>,
}

impl Sensors {
    pub fn new(domain: Arc<Domain>) -> Self {
        Self { last: vec![None; domain.robot.rules.len()], domain }
    }

    /// Applies the rules that read `topic`. An error is for the log: a message that cannot be
    /// read has made them unknown, and one that is only suspect has been used.
    pub fn message(&mut self, now: Duration, topic: &Topic, bytes: &[u8]) -> Result<()> {
        let rules = &self.domain.robot.rules;
        let Some(first) = rules.iter().find(|rule| rule.topic == *topic) else { return Ok(()) };
        let sample = Sample::decode(first.measure.role(), bytes, self.domain.depth_scale);
        for (rule, last) in
            rules.iter().zip(&mut self.last).filter(|(rule, _)| rule.topic == *topic)
        {
            let before = verdict(rule, last, now).ok().map(|verdict| verdict.holds);
            let sample = sample.as_ref().map_err(Error::clone);
            *last = Some((now, sample.and_then(|sample| sample.judge(&rule.measure, before))));
        }
        match sample? {
            Sample::Depth(depth) if depth.is_constant() => Err(super::constant_depth()),
            _ => Ok(()),
        }
    }

    /// Makes the rules that read `topic` unknown until its next message.
    pub fn lost(&mut self, topic: &Topic) {
        for (rule, last) in self.domain.robot.rules.iter().zip(&mut self.last) {
            if let Some((_, verdict)) = last.as_mut().filter(|_| rule.topic == *topic) {
                *verdict = Err(Error::busy("its last message was dropped unread"));
            }
        }
    }

    pub fn has_heard(&self, percept: Percept) -> bool {
        self.rule(percept).is_some_and(|(_, last)| last.is_some())
    }

    /// `None` for a percept with no rule. An error says why it is unknown.
    pub fn holds(&self, percept: Percept, now: Duration) -> Option<Result<bool>> {
        self.rule(percept).map(|(rule, last)| Ok(verdict(rule, last, now)?.holds))
    }

    /// `None` for a percept with no rule.
    pub fn reading(&self, percept: Percept, now: Duration) -> Option<Reading> {
        let (rule, last) = self.rule(percept)?;
        let percept = self.domain.percept_name(percept).to_owned();
        Some(match verdict(rule, last, now) {
            Ok(Judgement { holds, number }) => Reading {
                percept,
                holds: Some(holds),
                number: number.is_finite().then_some(number),
                detail: describe(&rule.measure, number),
            },
            Err(why) => Reading { percept, holds: None, number: None, detail: why.message },
        })
    }

    fn rule(&self, percept: Percept) -> Option<(&Rule, &Last)> {
        self.domain.robot.rules.iter().zip(&self.last).find(|(rule, _)| rule.percept == percept)
    }
}

fn verdict(rule: &Rule, last: &Last, now: Duration) -> Result<Judgement> {
    let topic = &rule.topic;
    let Some((time, verdict)) = last else {
        return Err(Error::world(format!("nothing has come on {topic}")));
    };
    let age = now.saturating_sub(*time);
    if age > rule.max_age {
        return Err(Error::world(format!(
            "{topic} has been silent for {:.1} s",
            age.as_secs_f32()
        )));
    }
    verdict.clone().map_err(|why| Error::world(format!("{topic}: {why}")))
}

fn describe(measure: &Measure, number: f32) -> String {
    match measure {
        Measure::Depth { range, .. } | Measure::Scan { range, .. } => {
            let distance = match number {
                f32::INFINITY => "nothing in range".to_owned(),
                f32::NEG_INFINITY => "too close to measure".to_owned(),
                metres => format!("{metres:.2} m"),
            };
            format!("{distance} (limit {:.2} m)", range.limit)
        }
        Measure::Detections { min_score, .. } => {
            format!("score {number:.2} (limit {min_score:.2})")
        }
        Measure::Bool => (number != 0.0).to_string(),
    }
}
