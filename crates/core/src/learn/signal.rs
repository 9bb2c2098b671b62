//! The numbers that a condition may be about, and how likely a person is to mean each.

use super::cut::Symbol;
use super::things::Candidate;
use crate::domain::{Domain, Percept};
use crate::senses::{DriveLog, RangeSensor, Sector, Senses, Statistic};
use crate::skill::{Direction, Distance, Gauge, Sighting};

/// Limits on a distance lie between these metres, evenly in their logarithm.
const LIMITS: (f32, f32, usize) = (0.2, 5.0, 48);
/// A signal is a candidate if it has a reading at this share of the ticks.
const LEAST_KNOWN: f32 = 0.8;
/// The nats by which "until something is within this many metres, in the way" is favoured.
const OBSTACLE_FAVOUR: (f32, f32) = (4.0, 1.25);
/// The nats by which "until the way ahead is clear" is favoured for a turn or a wait.
const CLEARING_FAVOUR: f32 = 3.0;
/// The nats by which "until the wall beside ends" is favoured. The nearest thing in a wide sector
/// can tell the same place, but only at openings as wide as those that were shown.
const EDGE_FAVOUR: f32 = 2.5;
/// The nats by which a percept that someone wrote for this robot is favoured.
const PERCEPT_FAVOUR: f32 = 3.0;
const NEWLY_COST: f32 = 1.0;
/// The nats by which a thing is favoured, since its look was found at the very place in question.
/// One that no second drive confirms is not.
const THING_FAVOUR: f32 = 3.0;
/// Limits on a thing's size are multiples of this share of the picture's width.
const SIZE_STEP: f32 = 0.04;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SignalSource {
    Distance(Distance),
    Percept(Percept),
    /// One of the catalogue's things, by its index.
    Thing(usize, Gauge),
}

pub(super) struct Signal {
    pub source: SignalSource,
    /// The values that it may be compared with, ascending.
    pub limits: Vec<f32>,
    /// Nats, against the likeliest distance.
    pub cost: f32,
}

/// A condition whose limit is still open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rule {
    pub signal: usize,
    pub is_below: bool,
    pub is_newly: bool,
}

pub(super) struct Catalogue {
    pub signals: Vec<Signal>,
    pub rules: Vec<Rule>,
    pub things: Vec<Candidate>,
}

impl Signal {
    /// NaN where it is unknown.
    pub fn measure(&self, things: &[Candidate], drive: usize, senses: &Senses) -> f32 {
        let value = match self.source {
            SignalSource::Distance(distance) => distance.measure(senses),
            SignalSource::Thing(at, gauge) => gauge.measure(things[at].measuring(drive), senses),
            SignalSource::Percept(percept) => senses.percepts.get(percept).map(|holds| {
                let margin = senses.margins.get(percept.index()).filter(|it| !it.is_nan());
                // Hysteresis may set a percept against its margin, and the percept decides.
                margin.map_or(1.0, |it| it.abs().clamp(0.001, 1.0)) * if holds { 1.0 } else { -1.0 }
            }),
        };
        value.unwrap_or(f32::NAN)
    }

    pub fn is_abeam(&self) -> bool {
        self.distance().is_some_and(|it| (60..=120).contains(&it.sector.bearing().abs()))
    }

    pub fn bearing(&self) -> Option<i16> {
        self.distance().map(|it| it.sector.bearing())
    }

    pub fn distance(&self) -> Option<Distance> {
        if let SignalSource::Distance(distance) = self.source { Some(distance) } else { None }
    }
}

impl Catalogue {
    /// `invents` is whether conditions may be made from the range sensors.
    pub fn new(drives: &[DriveLog], domain: Option<&Domain>, invents: bool) -> Self {
        let percepts = domain.into_iter().flat_map(Domain::all_percepts).map(|percept| Signal {
            source: SignalSource::Percept(percept),
            limits: vec![0.0],
            cost: -PERCEPT_FAVOUR,
        });
        let mut signals: Vec<Signal> = percepts.chain(distances().filter(|_| invents)).collect();
        let ticks = drives.iter().flat_map(|drive| drive.ticks.iter());
        let sample: Vec<_> = ticks.clone().step_by(ticks.count() / 200 + 1).collect();
        signals.retain(|signal| {
            let known = sample.iter().filter(|tick| !signal.measure(&[], 0, &tick.senses).is_nan());
            known.count() as f32 >= LEAST_KNOWN * sample.len() as f32
        });
        let rules = signals.iter().enumerate().flat_map(|(signal, it)| {
            // Only what passes by at the side is often so at the start, and then so anew.
            let is_abeam = it.is_abeam();
            [(true, false), (false, false), (true, true), (false, true)]
                .into_iter()
                .filter(move |(_, is_newly)| is_abeam || !is_newly)
                .map(move |(is_below, is_newly)| Rule { signal, is_below, is_newly })
        });
        Self { rules: rules.collect(), signals, things: Vec::new() }
    }

    pub fn add(&mut self, thing: Candidate) {
        let sizes = (3..=25).map(|steps| steps as f32 * SIZE_STEP).collect();
        let gauges = [
            (Gauge::Match(thing.sector), vec![Sighting::FOUND], -THING_FAVOUR, &[true, false][..]),
            (Gauge::Size, sizes, 0.0, &[false]),
        ];
        let cost_of_look = thing.cost + if thing.is_confirmed() { 0.0 } else { THING_FAVOUR };
        for (gauge, limits, cost, sides) in gauges {
            let signal = self.signals.len();
            self.rules.extend(sides.iter().map(|&is_below| Rule {
                signal,
                is_below,
                is_newly: false,
            }));
            let source = SignalSource::Thing(self.things.len(), gauge);
            self.signals.push(Signal { source, limits, cost: cost + cost_of_look });
        }
        self.things.push(thing);
    }

    /// For each rule and each of its limits, −ln of the chance that it ends a motion of this kind.
    pub fn priors(&self, symbol: Symbol) -> Vec<Vec<f32>> {
        let costs = self.rules.iter().map(|rule| {
            let signal = &self.signals[rule.signal];
            let cost = signal.cost + (signal.limits.len() as f32).ln();
            let cost = cost + if rule.is_newly { NEWLY_COST } else { 0.0 };
            signal.limits.iter().map(|limit| cost - self.favour(*rule, *limit, symbol)).collect()
        });
        let mut costs: Vec<Vec<f32>> = costs.collect();
        let total: f32 = costs.iter().flatten().map(|cost| (-cost).exp()).sum();
        costs.iter_mut().flatten().for_each(|cost| *cost += total.ln());
        costs
    }

    fn favour(&self, rule: Rule, limit: f32, symbol: Symbol) -> f32 {
        let Some(Distance { sector, statistic, .. }) = self.signals[rule.signal].distance() else {
            return 0.0;
        };
        let is_obstacle = rule.is_below && limit <= OBSTACLE_FAVOUR.1;
        let marks_an_edge =
            sector.to - sector.from <= if statistic == Statistic::Median { 30 } else { 10 };
        match (symbol, sector.bearing()) {
            (_, 90 | -90) if symbol.is_leg() && !rule.is_below && marks_an_edge => EDGE_FAVOUR,
            _ if statistic == Statistic::Median => 0.0,
            (Symbol::Move(Direction::Forward), 0) if is_obstacle => OBSTACLE_FAVOUR.0,
            (Symbol::Move(Direction::Backward), 180) if is_obstacle => {
                OBSTACLE_FAVOUR.0 + bearing_cost(180)
            }
            (_, 0) if !symbol.is_leg() && !rule.is_below => CLEARING_FAVOUR,
            _ => 0.0,
        }
    }

    /// Each signal on the left, with its mirror image on the right.
    pub fn mirrors(&self) -> impl Iterator<Item = [usize; 2]> {
        self.signals.iter().enumerate().filter_map(|(left, signal)| {
            let own = signal.distance().filter(|it| (1..180).contains(&it.sector.bearing()))?;
            let mirror = Distance { sector: own.sector.mirrored(), ..own };
            Some([left, self.signals.iter().position(|other| other.distance() == Some(mirror))?])
        })
    }
}

/// People look ahead and to the sides. An oblique sector that fits is more often an accident.
fn bearing_cost(bearing: i16) -> f32 {
    match bearing.abs() {
        0 => 0.0,
        90 => 0.5,
        1..90 => 3.5,
        _ => 5.0,
    }
}

fn distances() -> impl Iterator<Item = Signal> {
    let (least, most, count) = LIMITS;
    let limit = move |index| least * (most / least).powf(index as f32 / (count - 1) as f32);
    let sectors = (-5..=6).map(|step| 30 * step).flat_map(|bearing| {
        let half_widths: &[(i16, f32)] = match bearing {
            0 => &[(5, 1.0), (15, 0.0), (30, 0.0), (45, 0.7)],
            90 | -90 => &[(5, 0.3), (15, 0.0), (30, 0.3)],
            _ => &[(15, 0.0)],
        };
        half_widths
            .iter()
            .map(move |(half, cost)| (Sector::around(bearing, *half), cost + bearing_cost(bearing)))
    });
    // A depth camera's narrow view adds the two sides of the picture.
    let halves = [-20, 20].map(|bearing| (Sector::around(bearing, 10), 2.0));
    let depth = sectors.clone().filter(|(sector, _)| sector.to - sector.from < 90).chain(halves);
    let sensed = (sectors.map(|(sector, cost)| (RangeSensor::Laser, sector, cost)))
        .chain(depth.map(|(sector, cost)| (RangeSensor::Depth, sector, cost + 0.5)));
    sensed.flat_map(move |(sensor, sector, cost)| {
        [(Statistic::Nearest, 0.0), (Statistic::Median, 0.7)].map(|(statistic, more)| Signal {
            source: SignalSource::Distance(Distance { sensor, statistic, sector }),
            limits: (0..count).map(limit).collect(),
            cost: cost + more,
        })
    })
}
