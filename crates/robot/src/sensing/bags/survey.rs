//! A first pass over a bag, for what must be known before its messages can be understood.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use evaps_core::domain::robot::{Role, Topic};
use evaps_core::error::Result;
use evaps_wire::bag::{Bag, Entry};

use super::timeline::{is_named_step, payload};
use crate::sensing::Offer;
use crate::sensing::habits::{CommandHabits, Velocity};
use crate::sensing::sample::Sample;

const MAX_TOPICS: usize = 2000;
/// Hours of driving, and far more than it takes to see a habit.
const MAX_COMMANDS: usize = 500_000;

#[derive(Default)]
pub struct Survey {
    /// The topics that have a message.
    pub offers: Vec<Offer>,
    commands: BTreeMap<Topic, Vec<(Duration, Velocity)>>,
    has_named_steps: bool,
}

impl Survey {
    pub fn take(path: &Path) -> Result<Self> {
        let (mut survey, mut roles, mut count) = (Self::default(), BTreeMap::new(), 0);
        for entry in Bag::open(path)? {
            let Entry::Message(message) = entry? else { continue };
            let channel = &message.channel;
            if roles.len() < MAX_TOPICS && !roles.contains_key(&channel.topic) {
                let offer = Offer::new(&channel.topic, &channel.type_name());
                let bytes = payload(channel, message.data.clone());
                roles.insert(channel.topic.clone(), offer.role());
                survey.offers.push(offer.with_message(&bytes));
                survey.has_named_steps |= is_named_step(&channel.topic);
            }
            if count < MAX_COMMANDS
                && roles.get(&channel.topic) == Some(&Some(Role::Drive))
                && let Ok(topic) = channel.topic.parse()
                && let Some(Sample::Command { velocity, .. }) =
                    Sample::decode(Role::Drive, &payload(channel, message.data), None)
            {
                let time = Duration::from_nanos(message.log_time);
                survey.commands.entry(topic).or_default().push((time, velocity));
                count += 1;
            }
        }
        Ok(survey)
    }

    /// Whether it shows a robot that was driven, and not actions by name.
    pub fn is_driven(&self) -> bool {
        !self.has_named_steps && self.has_motion()
    }

    pub fn has_motion(&self) -> bool {
        self.offers.iter().any(|offer| matches!(offer.role(), Some(Role::Drive | Role::Odometry)))
    }

    /// Whether it has a sensor that only a robot has, driven or not.
    pub fn is_of_a_robot(&self) -> bool {
        let senses = |offer: &Offer| matches!(offer.role(), Some(Role::Scan | Role::Cloud));
        self.is_driven() || (!self.has_named_steps && self.offers.iter().any(senses))
    }

    pub(super) fn habits(&self, drive: Option<&Topic>) -> CommandHabits {
        let commands = drive.and_then(|topic| self.commands.get(topic));
        commands.map(|commands| CommandHabits::infer(commands)).unwrap_or_default()
    }
}
