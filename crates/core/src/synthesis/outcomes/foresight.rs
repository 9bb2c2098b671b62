//! A look-ahead at work on one task, and the appraisal that the engine `evaps` takes from it.

use super::effects::Effects;
use super::forecast::{Conditions, Forecast};
use super::sight::Sight;
use crate::error::Result;
use crate::synthesis::look_ahead::Predictions;
use crate::synthesis::{LookAheadSettings, Pool, WorldModel};
use crate::world::Verdict;

/// Appraises open candidates by where the look-ahead expects their runs to end.
#[derive(Clone, Copy)]
pub struct Foresight<'a> {
    pub(super) sight: Sight<'a>,
    model: WorldModel,
}

impl<'a> Foresight<'a> {
    pub(in crate::synthesis) fn new(
        predictions: &'a Predictions,
        settings: LookAheadSettings,
        model: WorldModel,
    ) -> Self {
        Self { sight: Sight { predictions, settings }, model }
    }

    /// For each of `ids`, the log of its chance to fit its untried `examples`, less what is usual
    /// for a right program. Below `floor` it is not exact. `None` if the trials belie the network.
    pub fn appraise(
        &self,
        pool: &Pool<'_>,
        ids: &[usize],
        examples: &[usize],
        floor: f64,
    ) -> Result<Option<Vec<f64>>> {
        let effects = Effects::learn(&pool.trials, self.model);
        let mut forecast = Forecast::new(&pool.trials, &effects, Some(self.sight));
        let appraise = |&id: &usize| {
            let is_open = |example: &usize| pool.verdict(id, *example) == Verdict::Unknown;
            let open: Vec<usize> = examples.iter().copied().filter(is_open).collect();
            let usual = self.sight.settings.usual_log_chance * open.len() as f64;
            let code = &pool.candidates[id].code;
            forecast.log_chance(code, Conditions::AsWritten, &open, floor + usual) - usual
        };
        let is_sound = self.sight.agrees_with(&pool.trials, &effects.groups);
        let appraisals = is_sound.then(|| ids.iter().map(appraise).collect());
        self.sight.predictions.check().map(|()| appraisals)
    }
}
