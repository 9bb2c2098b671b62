//! What is scored: an engine, perhaps with parts taken away or noise added.

use clap::ValueEnum;
use evaps_core::example::Engine;
use evaps_core::synthesis::{Ablation, NetworkSettings, OutcomeSettings, Settings};
use serde::{Deserialize, Serialize};

use crate::dataset::Noise;

/// A part of the networks to leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Without {
    /// The edits and the appraisal, which leaves the beam
    Repair,
    /// The depth and map pictures
    Frames,
    /// All that was observed, which leaves EVAPS+S
    Observations,
    /// The program graph's edges, which leaves EVAPS+O
    Alignment,
    /// The percepts, states and verdicts, which leaves the pictures alone, as the paper has them
    Readings,
    /// The appraisal of open candidates, which leaves the edits
    Appraisal,
    /// The look-ahead network
    LookAhead,
    /// The edits of failed candidates, which leaves the appraisal
    Edits,
}

impl Without {
    /// The inputs that are left to the networks.
    pub fn ablation(part: Option<Self>) -> Ablation {
        Ablation {
            pictures: !matches!(part, Some(Self::Frames | Self::Observations)),
            readings: !matches!(part, Some(Self::Readings | Self::Observations)),
            alignment: part != Some(Self::Alignment),
        }
    }
}

impl std::fmt::Display for Without {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&spelled(*self))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Variant {
    /// Where candidates come from.
    #[arg(long, value_enum, default_value = "full")]
    pub engine: Engine,
    /// A part of the networks to leave out.
    #[arg(long, value_enum)]
    pub without: Option<Without>,
    /// The percentage of depth and map pixels that are replaced by random ones.
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    pub pixel_noise: u8,
    /// The percentage of the goals' percepts that are flipped.
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    pub percept_noise: u8,
    /// How far the goals' numbers are moved at most, as a percentage of their tolerances.
    #[arg(long, default_value_t = 0)]
    pub state_noise: u8,
    /// Decode one beam of this width, and no wider one when it is used up.
    #[arg(long, value_parser = clap::value_parser!(u16).range(20..=5000))]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beam: Option<u16>,
    /// Leave out all that is there only to save time: integer products, and the tighter limits.
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub thorough: bool,
    /// Whether the networks never saw what `without` names, in training either.
    #[arg(skip)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_trained_so: bool,
}

pub(super) fn spelled(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl Variant {
    /// The same engine with nothing taken away or added.
    pub fn plain(&self) -> Self {
        Self { engine: self.engine, ..Self::default() }
    }

    pub fn is_plain(&self) -> bool {
        *self == self.plain()
    }

    pub fn uses_networks(&self) -> bool {
        matches!(self.engine, Engine::Full | Engine::Evaps)
    }

    pub fn noise(&self) -> Noise {
        let [pixels, percepts, state] = [self.pixel_noise, self.percept_noise, self.state_noise]
            .map(|percent| f64::from(percent) / 100.0);
        Noise { pixels, percepts, state }
    }

    pub fn settings(&self, top: usize, budget: u64) -> Settings {
        let usual = if self.thorough { NetworkSettings::thorough() } else { Default::default() };
        let keeps = |part| self.without != Some(part);
        let repairs = keeps(Without::Repair);
        let networks = NetworkSettings {
            beam: self.beam.map_or(usual.beam, usize::from),
            wide_beam: self.beam.map_or(usual.wide_beam, usize::from),
            appraisals: if repairs && keeps(Without::Appraisal) { usual.appraisals } else { 0 },
            repair_rounds: if repairs && keeps(Without::Edits) { usual.repair_rounds } else { 0 },
            ablation: Without::ablation(self.without),
            ..usual
        };
        let mut outcomes = OutcomeSettings::default();
        // Its forecast starts from the trials' readings, which the paper's ablations must not see.
        let is_barred = self.engine == Engine::Evaps && !networks.ablation.readings;
        outcomes.look_ahead.take_if(|_| is_barred || !keeps(Without::LookAhead));
        Settings { engine: self.engine, top, budget, networks, outcomes, ..Settings::default() }
    }

    /// The flags, other than the engine, that ask for this variant.
    pub fn flags(&self) -> Vec<String> {
        let noises = [
            ("pixel", self.pixel_noise),
            ("percept", self.percept_noise),
            ("state", self.state_noise),
        ];
        let noises = noises.into_iter().filter(|(_, percent)| *percent > 0);
        let without = self.without.map(|part| format!("without {part}"));
        without
            .into_iter()
            .chain(noises.map(|(kind, percent)| format!("{kind}-noise {percent}")))
            .chain(self.beam.map(|width| format!("beam {width}")))
            .chain(self.thorough.then(|| "thorough".to_owned()))
            .collect()
    }

    pub fn name(&self) -> String {
        let name = [vec![spelled(self.engine)], self.flags()].concat().join(", ");
        if self.is_trained_so { name.replace("without", "trained without") } else { name }
    }
}
