//! Examples that came as percepts and actions. With no recording behind them, they cannot follow
//! a change of the domain.

use evaps_core::domain::Domain;
use evaps_core::text;
use evaps_vision::document::{ExampleDocument, ObservationDocument};

/// An example, after the names of the percepts that it was taught with.
pub(super) type TaughtSteps = (Vec<String>, ExampleDocument);

pub(super) fn without_pictures(mut example: ExampleDocument) -> ExampleDocument {
    for seen in observations(&mut example) {
        (seen.camera, seen.depth, seen.map) = (None, None, None);
    }
    example
}

/// A percept that the domain has gained since was never read: it is unknown, not false.
/// Returns those percepts.
pub(super) fn adapt(
    example: &mut ExampleDocument,
    taught_with: &[String],
    current: &[String],
) -> Vec<String> {
    if taught_with == current {
        return Vec::new();
    }
    let folded = |names: &[String]| names.iter().map(|name| text::fold(name)).collect::<Vec<_>>();
    let (old, new) = (folded(taught_with), folded(current));
    let gained: Vec<String> = new.iter().filter(|name| !old.contains(name)).cloned().collect();
    for seen in observations(example) {
        for names in seen.percepts.iter_mut().chain([&mut seen.unknown]) {
            names.retain(|name| new.contains(&text::fold(name)));
        }
        seen.unknown.extend_from_slice(&gained);
    }
    gained
}

/// The percepts that `old` read by another rule than `current` does.
pub(super) fn changed_percepts(old: &Domain, current: &Domain) -> Vec<String> {
    let rule = |domain: &Domain, name: &str| {
        let percept = domain.percept(name).ok()?;
        let rule = domain.robot.rules.iter().find(|rule| rule.percept == percept);
        Some(rule.map(|rule| format!("{} {:?}", rule.topic, rule.measure)))
    };
    let names = current.all_percepts().map(|percept| current.percept_name(percept));
    names
        .filter(|name| rule(old, name).is_some_and(|old| Some(old) != rule(current, name)))
        .map(str::to_owned)
        .collect()
}

fn observations(example: &mut ExampleDocument) -> impl Iterator<Item = &mut ObservationDocument> {
    example.start.iter_mut().chain(&mut example.goal).chain(example.steps.iter_mut().flatten())
}
