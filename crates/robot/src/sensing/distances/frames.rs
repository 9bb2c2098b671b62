//! The tree of fixed frames that `/tf_static` describes.

use std::collections::BTreeMap;

use evaps_core::senses::Mounting;

use crate::sensing::sample::Link;

const MAX_FRAMES: usize = 1000;
/// A longer chain is a cycle.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(in crate::sensing) struct Frames(BTreeMap<String, Link>);

impl Frames {
    /// The last word on a frame holds, as in tf2.
    pub fn add(&mut self, links: &[Link]) {
        for link in links {
            if self.0.len() < MAX_FRAMES || self.0.contains_key(&link.child) {
                self.0.insert(link.child.clone(), link.clone());
            }
        }
    }

    pub fn links(&self) -> Vec<Link> {
        self.0.values().cloned().collect()
    }

    /// Where a frame is on the base of REP 105, or failing that on the root of its tree.
    pub fn mounting<'a>(&'a self, mut frame: &'a str) -> Option<Mounting> {
        let (mut on_root, mut on_base) = (None, None);
        for _ in 0..MAX_DEPTH {
            if frame.ends_with("base_link") || frame.ends_with("base_footprint") {
                on_base = Some(on_root.unwrap_or_default());
            }
            let Some(link) = self.0.get(frame) else { return on_base.or(on_root) };
            (on_root, frame) =
                (Some(link.mounting.then(&on_root.unwrap_or_default())), &link.parent);
        }
        None
    }
}
