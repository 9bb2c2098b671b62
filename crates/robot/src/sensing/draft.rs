//! A demonstration that is still being recorded.

use std::collections::BTreeMap;

use evaps_core::domain::{Action, Domain, Percept};
use evaps_core::error::{Error, Result};
use evaps_core::example::{Demonstration, Observation};
use evaps_vision::privacy::Gate;

use super::seen::Seen;
use super::{Fault, Recording};

/// A finished demonstration, and what its teacher should know about it.
#[derive(Debug)]
pub struct Recorded {
    /// It has no steps under `auto`.
    pub demonstration: Demonstration,
    /// The source of truth, for a robot that was driven.
    pub recording: Option<Recording>,
    pub warnings: Vec<String>,
}

pub(super) struct Draft {
    pub steps: Vec<(Observation, Action)>,
    /// A step may be missing or wrong, so this must not become an example.
    pub spoiled: Option<Error>,
    /// Steps past this many keep no pictures, except for the end.
    pictured_steps: usize,
    /// By source: how many faults, and the first.
    faults: BTreeMap<String, (usize, Error)>,
    /// By percept: how often it was unknown, and the first reason.
    unknown: BTreeMap<Percept, (usize, Error)>,
}

impl Draft {
    pub(super) const MAX_STEPS: usize = 10_000;

    pub(super) fn new(pictured_steps: usize) -> Self {
        let (faults, unknown) = Default::default();
        Self { steps: Vec::new(), spoiled: None, pictured_steps, faults, unknown }
    }

    pub(super) fn note(&mut self, fault: &Fault) {
        self.faults
            .entry(fault.source.to_string())
            .or_insert_with(|| (0, fault.error.clone()))
            .0 += 1;
    }

    pub(super) fn fault_warnings(&self) -> impl Iterator<Item = String> {
        self.faults.iter().map(|(source, (count, error))| match count {
            1 => format!("{source}: {error}"),
            _ => format!("{source}: {error} ({count} faults in all)"),
        })
    }

    pub(super) fn add(
        &mut self,
        seen: Seen,
        action: Action,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Vec<Fault> {
        let mut faults = Vec::new();
        if self.steps.len() == Self::MAX_STEPS {
            let limit =
                format!("it is over the limit of {} steps; show shorter ones", Self::MAX_STEPS);
            self.spoiled.get_or_insert(Error::too_large(limit));
        }
        if self.spoiled.is_none() {
            let pictured = self.steps.len() < self.pictured_steps;
            let observation = self.observe(seen, pictured.then_some(gate), domain, &mut faults);
            self.steps.push((observation, action));
        }
        faults
    }

    pub(super) fn finish(
        mut self,
        seen: Seen,
        domain: &Domain,
        gate: &mut Gate,
    ) -> Result<Recorded> {
        if let Some(cause) = self.spoiled {
            return Err(cause.at("the demonstration was not kept"));
        }
        let gate = (self.pictured_steps > 0).then_some(gate);
        let end = self.observe(seen, gate, domain, &mut Vec::new());
        let observations = self.steps.len() + 1;
        let unknown = self.unknown.iter().map(|(percept, (count, why))| {
            let name = domain.percept_name(*percept);
            format!("{name:?} was unknown in {count} of {observations} observations: {why}")
        });
        let mut warnings: Vec<String> = unknown.chain(self.fault_warnings()).collect();
        if self.steps.is_empty() {
            if self.unknown.len() == domain.percepts.len() {
                return Err(Error::bad_input(
                    "the demonstration was not kept: no action and no percept came during it; \
                     `evaps doctor` says which inputs are silent",
                ));
            }
            warnings.push("it has no action, so it shows when to do nothing".to_owned());
        }
        if self.steps.len() > self.pictured_steps {
            warnings.push(format!(
                "pictures were kept for its first {} steps only",
                self.pictured_steps
            ));
        }
        Ok(Recorded {
            demonstration: Demonstration { steps: self.steps, end },
            recording: None,
            warnings,
        })
    }

    fn observe(
        &mut self,
        seen: Seen,
        gate: Option<&mut Gate>,
        domain: &Domain,
        faults: &mut Vec<Fault>,
    ) -> Observation {
        for (percept, why) in &seen.reasons {
            self.unknown.entry(*percept).or_insert_with(|| (0, why.clone())).0 += 1;
        }
        let Some(gate) = gate else {
            return Observation { camera: None, depth: None, map: None, ..seen.observation };
        };
        let observation = seen.with_pictures(domain, gate, faults);
        faults.iter().for_each(|fault| self.note(fault));
        observation
    }
}
