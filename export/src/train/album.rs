//! Pictured samples that the worlds render while a network trains on them.
//!
//! Pictures at full size are large and quick to render, so they are kept in memory alone.

use evaps_core::error::Result;
use evaps_core::world::World;
use parking_lot::{RwLock, RwLockReadGuard};

use super::explore::in_background;
use crate::dataset::{MemoWorld, Split};

/// Training begins with this many samples.
const FIRST_SAMPLES: usize = 500;

/// The samples of one split's scenes.
pub struct Album<T>(RwLock<Vec<T>>);

impl<T> Default for Album<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T: Send + Sync> Album<T> {
    pub fn all(&self) -> RwLockReadGuard<'_, Vec<T>> {
        self.0.read()
    }

    /// Calls `train` while `worlds` add what `render` makes of one scene after another, until there
    /// are `wanted` samples. For validation, it waits for them all.
    pub fn while_filling<R>(
        &self,
        (split, wanted): (Split, usize),
        worlds: &mut [MemoWorld],
        render: impl Fn(&mut dyn World, u32) -> Result<Vec<T>> + Sync,
        train: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let visit = |world: &mut MemoWorld, number: usize| {
            let is_wanted = self.all().len() < wanted;
            if is_wanted {
                let samples = render(world.live()?, split.scenes(1).start + number as u32)?;
                self.0.write().extend(samples);
            }
            Ok(is_wanted)
        };
        let first = if split == Split::Train { FIRST_SAMPLES.min(wanted) } else { wanted };
        in_background(worlds, 0, visit, || self.all().len() >= first, train)
    }
}
