//! The present value of each percept that has a rule.

use std::sync::Arc;
use std::time::Duration;

use evaps_core::domain::robot::{Measure, Rule, Topic};
use evaps_core::domain::{Domain, Percept};
use evaps_core::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::measure::{Judgement, Laser};
use super::sample::Sample;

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

pub(super) struct Rules {
    domain: Arc<Domain>,
    last: Vec<Last>,
}

impl Rules {
    pub fn new(domain: Arc<Domain>) -> Self {
        Self { last: vec![None; domain.robot.rules.len()], domain }
    }

    /// Applies the rules that read `topic`.
    pub fn take(&mut self, now: Duration, topic: &Topic, sample: &Sample, laser: &Laser) {
        let all = self.domain.robot.rules.iter().zip(&mut self.last);
        for (rule, last) in all.filter(|(rule, _)| rule.topic == *topic) {
            let before = verdict(rule, last, now).ok().map(|verdict| verdict.holds);
            *last = Some((now, sample.judge(&rule.measure, laser, before)));
        }
    }

    pub fn has_heard(&self, percept: Percept) -> bool {
        self.rule(percept).is_some_and(|(_, last)| last.is_some())
    }

    /// `None` for a percept with no rule. An error says why it is unknown.
    pub fn holds(&self, percept: Percept, now: Duration) -> Option<Result<bool>> {
        self.rule(percept).map(|(rule, last)| Ok(verdict(rule, last, now)?.holds))
    }

    /// The metres by which a limit on a distance holds, or below zero fails.
    pub fn margin(&self, percept: Percept, now: Duration) -> Option<f32> {
        /// Nothing in range, and too close to measure, count as this far from the limit.
        const WIDEST: f32 = 20.0;
        /// The sign has to agree with the verdict, which may lag by the hysteresis.
        const NARROWEST: f32 = 0.001;
        let (rule, last) = self.rule(percept)?;
        let (Measure::Depth { range, .. } | Measure::Scan { range, .. }) = &rule.measure else {
            return None;
        };
        let Judgement { holds, number } = verdict(rule, last, now).ok()?;
        let past = if range.holds_when_far { number - range.limit } else { range.limit - number };
        Some(if holds { past.clamp(NARROWEST, WIDEST) } else { past.clamp(-WIDEST, -NARROWEST) })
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
    fresh(&rule.topic, last, rule.max_age, now)
}

/// What was made of a topic's last message, or why that says nothing of the present.
pub(super) fn fresh<T: Clone>(
    topic: &Topic,
    last: &Option<(Duration, Result<T>)>,
    max_age: Duration,
    now: Duration,
) -> Result<T> {
    let Some((time, verdict)) = last else {
        return Err(Error::world(format!("nothing has come on {topic}")));
    };
    let age = now.saturating_sub(*time);
    if age > max_age {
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
