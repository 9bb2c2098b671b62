//! Finding the best way to cut the drives, and the best program for that cut.

use super::cut::{Cutting, Run, Symbol, Waits};
use super::evidence::{Evidence, Motions};
use super::fit::{Fitted, Part};
use super::pause::{self, Pause};
use super::skeleton::{self, Node};
use super::structure::propose;

/// How many skeletons are fitted in full.
const FITTED: usize = 12;
/// The nats against pausing on the way to nothing that is sensed. One who gives way again and again
/// more often means to go on until stopped, than to cover some distance.
const AIMLESS_COST: f32 = 9.0;

/// A change to a cutting, and the nats that each motion costs which the change shows or hides.
type Variation = (fn(Cutting) -> Cutting, f32);

const VARIATIONS: [Variation; 7] = [
    (|it| Cutting { nets_reversals: true, ..it }, 6.0),
    (|it| Cutting { waits: Waits::ForChange, ..it }, 6.0),
    (|it| Cutting { waits: Waits::Timed, ..it }, 5.0),
    (|it| Cutting { keeps_evasions: true, ..it }, 4.0),
    (|it| Cutting { is_coarse: true, ..it }, 6.0),
    (|it| Cutting { is_fine: true, ..it }, 4.2),
    (|it| Cutting { keeps_turns_back: true, ..it }, 4.5),
];

pub(super) struct Model {
    pub fitted: Fitted,
    /// What makes the robot stand still within a leg.
    pub pause: Option<Pause>,
    pub cost: f32,
    /// Its lead, in nats, over the best program that ends if this one is endless, or the reverse.
    pub ending_lead: f32,
}

pub(super) struct Search<'a> {
    pub evidence: &'a Evidence<'a>,
    /// Whether the program has to be one of actions and percepts alone.
    pub is_stepped: bool,
    pub expired: &'a dyn Fn() -> bool,
}

impl Search<'_> {
    /// The best program for the drives that `includes`, under one cutting.
    pub fn model(&self, cutting: Cutting, includes: &dyn Fn(usize) -> bool) -> Option<Model> {
        let all = self.evidence.motions(cutting);
        let drives = all
            .iter()
            .enumerate()
            .filter(|(drive, motions)| includes(*drive) && !motions.is_empty());
        let drives: Vec<&Motions> = drives.map(|(_, motions)| motions).collect();
        let tokens = drives
            .iter()
            .map(|motions| motions.iter().map(|it| (it.span.symbol, it.span.length)).collect());
        let (mut best, mut by_ending) = (None::<Fitted>, [f32::INFINITY; 2]);
        for proposal in propose(&tokens.collect::<Vec<_>>(), FITTED, !self.is_stepped, self.expired)
        {
            if best.is_some() && (self.expired)() {
                break;
            }
            let fitted = Fitted::new(self.evidence, proposal, &drives, !self.is_stepped);
            if let Some(Fitted { body, cost, .. }) = &fitted {
                let least = &mut by_ending[usize::from(skeleton::is_endless(body))];
                *least = least.min(*cost);
            }
            best =
                best.into_iter().chain(fitted).min_by(|one, other| one.cost.total_cmp(&other.cost));
        }
        let fitted = best?;
        let pause = match cutting.waits {
            Waits::Pausing => Some(pause::fit(self.evidence, cutting, includes)?),
            _ => None,
        };
        let has_goal = skeleton::nodes(&fitted.body).into_iter().zip(&fitted.parts).any(|part| {
            matches!(part, (Node::Leaf(leg), Part::Until(end)) if leg.is_leg() && end.confidence > 0.5)
        });
        let cost =
            pause.as_ref().map_or(0.0, |it| it.cost + if has_goal { 0.0 } else { AIMLESS_COST });
        Some(Model {
            cost: fitted.cost + cost,
            fitted,
            pause,
            ending_lead: (by_ending[0] - by_ending[1]).abs(),
        })
    }
}

/// Tries each variation in turn, and keeps it where `judge` then gives a lower cost.
pub(super) fn best_cutting<T>(
    evidence: &Evidence<'_>,
    mut judge: impl FnMut(Cutting) -> Option<(f32, T)>,
) -> Option<(Cutting, T)> {
    let runs =
        |cutting: Cutting| evidence.paths.iter().map(|path| cutting.cut(path)).collect::<Vec<_>>();
    // A wait before a call counts twice: it cannot be a pause within a leg, and ends in a decision.
    let is_held_back =
        |two: &&[Run]| matches!((two[0].symbol, two[1].symbol), (Symbol::Wait, Symbol::Call(_)));
    let weight = |runs: &Vec<Run>| runs.len() + runs.windows(2).filter(is_held_back).count();
    // Waits that only pause a leg are explained too, so they count as shown.
    let count = |cutting: Cutting| {
        let waits = if cutting.waits == Waits::Pausing { Waits::ForChange } else { cutting.waits };
        runs(Cutting { waits, ..cutting }).iter().map(weight).sum::<usize>() as f32
    };
    let (mut cutting, mut best) = (Cutting::default(), judge(Cutting::default()));
    for (vary, each) in VARIATIONS {
        let varied = vary(cutting);
        let hidden = count(cutting) - count(varied);
        let pausing = Some(Cutting { waits: Waits::Pausing, ..varied }).filter(|pausing| {
            varied.waits == Waits::ForChange
                && cutting.waits == Waits::None
                && runs(*pausing) != runs(varied)
        });
        let rivals = [Some(varied), pausing].into_iter().flatten().filter(|_| hidden != 0.0);
        let judged = rivals.filter_map(|rival| Some((rival, judge(rival)?)));
        if let Some((rival, (cost, found))) =
            judged.min_by(|one, other| one.1.0.total_cmp(&other.1.0))
            && best.as_ref().is_none_or(|best| cost + each * hidden < best.0)
        {
            (cutting, best) = (rival, Some((cost, found)));
        }
    }
    best.map(|(_, found)| (cutting, found))
}
