//! Open questions as JSON. Examples, steps and lines are counted from zero.

use serde::{Deserialize, Serialize};

use super::{Open, Rival};
use crate::domain::{Action, Domain, Percepts};
use crate::dsl::{Ending, Need, Program};
use crate::synthesis::traces::SetAside;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenDocument {
    pub untaken: Vec<UntakenDocument>,
    pub never_held: Vec<String>,
    pub always_held: Vec<String>,
    pub rivals: Vec<RivalDocument>,
    pub clashes: Vec<ClashDocument>,
    /// The best program only lists what was done, so it is not verified.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub transcript: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UntakenDocument {
    pub line: usize,
    pub text: String,
    /// The value that the line's condition never had.
    pub never: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RivalDocument {
    pub text: String,
    pub indented: String,
    /// The last step has no action: there the programs part.
    pub situation: Vec<StepDocument>,
    pub best_does: Move,
    pub rival_does: Move,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepDocument {
    pub percepts: Vec<String>,
    /// Those that must not hold. The rest may be anything.
    pub absent: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Action(String),
    Stop,
    /// A loop turns without acting.
    Stall,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClashDocument {
    pub examples: [usize; 2],
    pub step: usize,
    pub does: [Move; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetAsideDocument {
    pub example: usize,
    /// With `percept`, the one reading taken to be wrong. Without, the whole example is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percept: Option<String>,
}

impl SetAsideDocument {
    pub fn new(aside: &SetAside, domain: &Domain) -> Self {
        Self {
            example: aside.example,
            step: aside.reading.map(|(step, _)| step),
            percept: aside.reading.map(|(_, percept)| domain.percept_name(percept).to_owned()),
        }
    }
}

impl Move {
    fn new(action: Option<Action>, domain: &Domain) -> Self {
        action.map_or(Self::Stop, |action| Self::Action(domain.action_name(action).to_owned()))
    }
}

impl OpenDocument {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Open {
    pub fn document(&self, best: Option<&Program>, domain: &Domain) -> OpenDocument {
        let lines = best.map_or_else(Vec::new, |best| best.lines(domain));
        let untaken = self.untaken.iter().map(|untaken| UntakenDocument {
            line: untaken.line,
            text: lines[untaken.line].text.clone(),
            never: untaken.never,
        });
        let always = |wanted: bool| {
            let constant = self.unvaried.iter().filter(|(_, value)| *value == wanted);
            constant.map(|(percept, _)| domain.percept_name(*percept).to_owned()).collect()
        };
        let clashes = self.clashes.iter().map(|(clash, actions)| ClashDocument {
            examples: clash.between,
            step: clash.step,
            does: actions.map(|action| Move::new(action, domain)),
        });
        OpenDocument {
            untaken: untaken.collect(),
            never_held: always(false),
            always_held: always(true),
            rivals: self.rivals.iter().map(|rival| rival.document(domain)).collect(),
            clashes: clashes.collect(),
            transcript: self.is_transcript,
        }
    }
}

impl Rival {
    fn document(&self, domain: &Domain) -> RivalDocument {
        let step = |seen: Percepts, action: Option<Action>| StepDocument {
            percepts: domain.percept_names(seen),
            absent: domain
                .percept_names(Percepts { holding: !(seen.holding | seen.unknown), ..seen }),
            action: action.map(|action| domain.action_name(action).to_owned()),
        };
        let way = self.situation.steps.iter().map(|(seen, action)| step(*seen, Some(*action)));
        let [best_does, rival_does] = self.situation.needs.map(|need| match need {
            Need::Act(action) => Move::new(Some(action), domain),
            Need::End(Ending::Stalled) => Move::Stall,
            Need::End(_) | Need::Test(_) => Move::Stop,
        });
        RivalDocument {
            text: self.program.text(domain),
            indented: self.program.indented(domain),
            situation: way.chain([step(self.situation.parting, None)]).collect(),
            best_does,
            rival_does,
        }
    }
}
