//! What becomes of an example on its way into the store, and out of it.

use evaps_core::text;
use evaps_vision::document::{ExampleDocument, ObservationDocument};

pub(super) fn without_pictures(mut example: ExampleDocument) -> ExampleDocument {
    for seen in observations(&mut example) {
        (seen.camera, seen.depth, seen.map) = (None, None, None);
    }
    example
}

/// A percept that the domain has gained since was never read: it is unknown, not false.
pub(super) fn adapt(example: &mut ExampleDocument, taught_with: &[String], current: &[String]) {
    if taught_with == current {
        return;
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
}

fn observations(example: &mut ExampleDocument) -> impl Iterator<Item = &mut ObservationDocument> {
    example.start.iter_mut().chain(&mut example.goal).chain(example.steps.iter_mut().flatten())
}
