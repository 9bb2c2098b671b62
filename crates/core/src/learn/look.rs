//! Finding the look that some frames share and others lack.
//!
//! Nobody says where in a frame the thing is, so this is multiple-instance learning. Each patch of
//! the first frames seeds a linear discriminant against the background. The seed that best parts
//! the frames is then refitted by least squares, against what came nearest to it in the frames
//! without the thing.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::steering::median;
use crate::error::Result;
use crate::senses::{Patches, Sector, Sight, Vantage};
use crate::skill::{BEST_PATCHES, Look, patches_within};

/// More frames, with the thing and without it, add time and little else.
const MOST_FRAMES: [usize; 2] = [48, 96];
const BACKGROUND_PATCHES: usize = 3000;
/// This share of the background's mean variance is added to every direction.
const SHRINKAGE: f32 = 2.0;
/// A thing that is sought has a whole turn's frames for background, and needs less of that.
const SHRINKAGE_SOUGHT: f32 = 1.0;
/// The drives whose first frames give seeds, and the seeds that are refined.
const SEEDING_DRIVES: usize = 3;
const REFINED_SEEDS: usize = 10;
const REFITS: usize = 3;
/// The thing is fitted to a score of 1, and whatever else scores above this is pushed back to it.
const HARMLESS: f32 = 0.3;
/// With one drive none can be left out, and a new sighting scores about this share of those shown.
const NEW_SIGHTING: f32 = 0.8;
/// Its lead cannot be measured either. True looks mostly lead by more than this, and others by less.
const UNMEASURED_LEAD: f32 = 0.37;
/// The least lead of a new sighting over all that is not the thing, and where in it the limit lies.
/// The limit is high, since a robot that goes for a look-alike is worse than one that gives up.
const LEAST_LEAD: f32 = 0.02;
const LIMIT: f32 = 0.65;
/// A thing that is sought has a whole turn's look-alikes for rivals. At this limit, it is missed
/// about as often as one of those passes.
const LIMIT_SOUGHT: f32 = 0.8;
/// A look that lacks one drive knows the thing less well, so its limit lies lower.
const LIMIT_WITHOUT: f32 = 0.5;
/// From one spot, the score changes by more than this only if something has come or gone.
const CHANGE: f32 = 0.12;

/// A frame, with the index of its drive.
pub(super) type DriveFrame<'a> = (usize, &'a Sight);

/// Is there something, within the sector, that all of `seen` show and none of `unseen`?
pub(super) struct Question<'a> {
    pub seen: Vec<DriveFrame<'a>>,
    pub unseen: Vec<DriveFrame<'a>>,
    pub sector: Sector,
    pub purpose: Purpose,
}

/// What the robot would do by the thing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Turn to it, from any distance.
    Seeking,
    Choosing,
    /// Each drive's frames were then all taken from much the same spot.
    Waiting,
}

pub(super) struct Found {
    pub look: Look,
    /// How far a new sighting scores above all that is not the thing.
    pub lead: f32,
    /// For each drive, the look without it. Empty if only one drive showed the thing.
    pub without: Vec<Look>,
    /// Whether those looks saw it come or go during the waits, which a chance look would not.
    pub is_witnessed: bool,
}

/// A frame's patches, less the background's mean.
struct Bag {
    drive: usize,
    patches: Array2<f32>,
}

/// Patches that stand for one frame, and that frame's drive.
type Row = (usize, Array1<f32>);

/// `None` if there is no such thing.
pub(super) fn find(question: &Question<'_>, drives: usize) -> Result<Option<Found>> {
    let within = |sight: &Sight| patches_within(sight, question.sector);
    let everywhere = |_: &Sight| (0..Patches::COUNT).collect();
    let mut seen = bags(&question.seen, MOST_FRAMES[0], Sight::patches, within)?;
    let mut unseen = bags(&question.unseen, MOST_FRAMES[1], Sight::patches, everywhere)?;
    if seen.is_empty() || unseen.is_empty() {
        return Ok(None);
    }
    // The walls around the thing are background too, or a look from one room would be of that room.
    let mut around = bags(&question.seen, MOST_FRAMES[0], Sight::patches, |sight| {
        let within = within(sight);
        (0..Patches::COUNT).filter(|at| !within.contains(at)).collect()
    })?;
    let mean = mean(unseen.iter().chain(&around).flat_map(|bag| bag.patches.rows()));
    seen.iter_mut().chain(&mut unseen).chain(&mut around).for_each(|bag| bag.patches -= &mean);
    let covariance = covariance(unseen.iter().chain(&around).flat_map(|bag| bag.patches.rows()));
    let mut weights = seed(&seen, &unseen, &Cholesky::new(&shrunk(&covariance, SHRINKAGE)));

    // People show a thing from few distances, and one to be sought from too near. The other frames
    // are copied too, or any patch of its colours at another size would pass for it.
    let (vantages, shrinkage, share): (&[_], _, _) = match question.purpose {
        Purpose::Seeking => (&[Vantage::Farther], SHRINKAGE_SOUGHT, LIMIT_SOUGHT),
        _ => (&[Vantage::Farther, Vantage::Nearer], SHRINKAGE, LIMIT),
    };
    let mut copies = Vec::new();
    for &vantage in vantages {
        let copied = |frames, taken: &dyn Fn(&Sight) -> Vec<usize>| -> Result<Vec<Bag>> {
            let mut bags = bags(frames, MOST_FRAMES[0], |it| it.patches_from(vantage), taken)?;
            bags.iter_mut().for_each(|bag| bag.patches -= &mean);
            Ok(bags)
        };
        // From nearer, a thing at the edge is out of view.
        let shows_it = |bag: &Bag| vantage == Vantage::Farther || bag.score(&weights) > HARMLESS;
        copies.extend(copied(&question.seen, &within)?.into_iter().filter(shows_it));
        unseen.extend(copied(&question.unseen, &everywhere)?);
    }
    unseen.sort_by_key(|bag| bag.drive);

    let background = shrunk(&covariance, shrinkage);
    let mut fit = LeastSquares { background, things: Vec::new(), others: Vec::new(), rounds: 0 };
    for _ in 0..REFITS {
        fit.things = seen.iter().chain(&copies).map(|bag| bag.best(&weights)).collect();
        fit.others.extend(unseen.iter().map(|bag| bag.best(&weights)));
        fit.others.retain(|(_, row)| row.dot(&weights) > HARMLESS);
        fit.rounds += 1;
        weights = fit.without(None);
    }

    let is_single = seen.iter().all(|bag| bag.drive == seen[0].drive);
    let without: Vec<_> =
        (0..drives).filter(|_| !is_single).map(|drive| fit.without(Some(drive))).collect();
    let by_drive = seen.chunk_by(|one, next| one.drive == next.drive).map(|own| {
        let (weights, share) =
            without.get(own[0].drive).map_or((&weights, NEW_SIGHTING), |it| (it, 1.0));
        share * mean_score(own.iter(), weights)
    });
    let by_drive: Array1<f32> = by_drive.collect();
    let (usual, rival) = (median(by_drive.to_vec()).unwrap_or(0.0), rival(&unseen, &weights));
    let limit = |share: f32| (rival + share * (usual - rival)).max(HARMLESS);
    let look = |weights: &Array1<f32>, limit: f32| {
        Look::new(&(weights / limit).to_vec(), -weights.dot(&mean) / limit)
    };
    // Light and distance shift all of a spot's scores alike, so there it is the change that counts.
    let is_one_spot = question.purpose == Purpose::Waiting;
    let contrasts: Vec<_> = (without.iter().enumerate())
        .map(|(drive, weights)| is_one_spot.then(|| contrast(&seen, &unseen, drive, weights))?)
        .collect();
    let changes: Array1<f32> =
        contrasts.iter().flatten().map(|(with, lacking)| with - lacking).collect();
    let limits_without = contrasts.iter().map(|contrast| match *contrast {
        Some((with, lacking)) if with > lacking + CHANGE => with.midpoint(lacking),
        _ => limit(LIMIT_WITHOUT),
    });
    let lead = match by_drive.mean() {
        _ if is_single => UNMEASURED_LEAD,
        // Of a few waits, two may end at the same thing by chance, and the median would be theirs.
        Some(mean) if is_one_spot => mean - rival,
        _ => usual - rival,
    };
    Ok((usual > rival.max(HARMLESS) + LEAST_LEAD).then(|| Found {
        look: look(&weights, limit(share)),
        lead,
        without: without.iter().zip(limits_without).map(|(it, limit)| look(it, limit)).collect(),
        is_witnessed: changes.len() > 1 && changes.mean() > Some(CHANGE),
    }))
}

/// `taken` gives the indices of the patches to take from a frame.
fn bags(
    frames: &[DriveFrame<'_>],
    most: usize,
    encoded: impl Fn(&Sight) -> Result<&Patches>,
    taken: impl Fn(&Sight) -> Vec<usize>,
) -> Result<Vec<Bag>> {
    let mut bags = Vec::new();
    for (drive, sight) in frames.iter().step_by(frames.len().div_ceil(most).max(1)) {
        let (encoded, taken) = (encoded(sight)?, taken(sight));
        let patches = Array2::from_shape_fn((taken.len(), Patches::CHANNELS), |(row, channel)| {
            f32::from(encoded.features()[taken[row]][channel]) / 255.0
        });
        bags.extend((taken.len() >= BEST_PATCHES).then_some(Bag { drive: *drive, patches }));
    }
    Ok(bags)
}

fn mean_score<'a>(bags: impl Iterator<Item = &'a Bag>, weights: &Array1<f32>) -> f32 {
    let scores: Array1<f32> = bags.map(|bag| bag.score(weights)).collect();
    scores.mean().unwrap_or(0.0)
}

/// One drive's mean score with the thing, and its highest without. `None` unless it has both.
fn contrast(
    seen: &[Bag],
    unseen: &[Bag],
    drive: usize,
    weights: &Array1<f32>,
) -> Option<(f32, f32)> {
    let own = |bag: &&Bag| bag.drive == drive;
    seen.iter().find(own)?;
    let lacking = unseen.iter().filter(own).map(|bag| bag.score(weights).max(0.0));
    Some((mean_score(seen.iter().filter(own), weights), lacking.reduce(f32::max)?))
}

impl Bag {
    /// The mean of the patches that score highest.
    fn best(&self, weights: &Array1<f32>) -> Row {
        let ranked = ranking(self.patches.dot(weights).view());
        (self.drive, mean(ranked[..BEST_PATCHES].iter().map(|at| self.patches.row(*at))))
    }

    fn score(&self, weights: &Array1<f32>) -> f32 {
        self.best(weights).1.dot(weights)
    }
}

/// Indices, the highest value first.
fn ranking(values: ArrayView1<'_, f32>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|one, other| values[*other].total_cmp(&values[*one]));
    order
}

fn mean<'a>(rows: impl Iterator<Item = ArrayView1<'a, f32>>) -> Array1<f32> {
    let start = (Array1::zeros(Patches::CHANNELS), 0.0_f32);
    let (sum, count) = rows.fold(start, |(sum, count), row| (sum + row, count + 1.0));
    sum / count.max(1.0)
}

fn stacked<'a>(rows: impl Iterator<Item = ArrayView1<'a, f32>>) -> Array2<f32> {
    let rows: Vec<_> = rows.collect();
    ndarray::stack(Axis(0), &rows).unwrap_or_else(|_| Array2::zeros((0, Patches::CHANNELS)))
}

fn covariance<'a>(patches: impl Iterator<Item = ArrayView1<'a, f32>>) -> Array2<f32> {
    let patches: Vec<_> = patches.collect();
    // An odd step takes from every column.
    let step = (patches.len() / BACKGROUND_PATCHES) | 1;
    let sample = stacked(patches.into_iter().step_by(step));
    sample.t().dot(&sample) / sample.nrows() as f32
}

fn shrunk(covariance: &Array2<f32>, shrinkage: f32) -> Array2<f32> {
    let floor = shrinkage * covariance.diag().mean().unwrap_or(0.0) + 1e-6;
    covariance + floor * Array2::<f32>::eye(Patches::CHANNELS)
}

/// The highest score of what is not the thing. One drive in six may have been mistaken about that.
fn rival(unseen: &[Bag], weights: &Array1<f32>) -> f32 {
    let by_drive = unseen.chunk_by(|one, next| one.drive == next.drive);
    let highest: Array1<f32> =
        by_drive.map(|own| own.iter().map(|bag| bag.score(weights)).fold(0.0, f32::max)).collect();
    highest[ranking(highest.view())[highest.len() / 6]]
}

/// Weights under which the thing scores about 1.
fn seed(seen: &[Bag], unseen: &[Bag], background: &Cholesky) -> Array1<f32> {
    let firsts = seen.chunk_by(|one, next| one.drive == next.drive).take(SEEDING_DRIVES);
    let seeds = firsts.flat_map(|own| own[0].patches.rows()).map(|patch| {
        let weights = background.solve(patch);
        &weights / weights.dot(&patch).max(f32::MIN_POSITIVE).sqrt()
    });
    let seeds: Vec<_> = seeds.collect();
    let all = stacked(seeds.iter().map(Array1::view));
    let totals = seen.iter().fold(Array1::<f32>::zeros(seeds.len()), |totals, bag| {
        let best = all.dot(&bag.patches.t()).map_axis(Axis(1), |scores| {
            ranking(scores)[..BEST_PATCHES].iter().map(|at| scores[*at]).sum::<f32>()
        });
        totals + best
    });
    let refined = ranking(totals.view()).into_iter().take(REFINED_SEEDS).map(|at| {
        let weights = (0..2).fold(seeds[at].clone(), |weights, _| {
            let best: Vec<Row> = seen.iter().map(|bag| bag.best(&weights)).collect();
            let thing = mean(best.iter().map(|(_, row)| row.view()));
            let weights = background.solve(thing.view());
            &weights / weights.dot(&thing).max(f32::MIN_POSITIVE)
        });
        (mean_score(seen.iter(), &weights) - rival(unseen, &weights), weights)
    });
    let best = refined.max_by(|one, other| one.0.total_cmp(&other.0));
    best.map_or_else(|| Array1::zeros(Patches::CHANNELS), |(_, weights)| weights)
}

struct LeastSquares {
    background: Array2<f32>,
    things: Vec<Row>,
    /// Gathered over so many rounds, each of which saw every frame.
    others: Vec<Row>,
    rounds: usize,
}

impl LeastSquares {
    fn without(&self, drive: Option<usize>) -> Array1<f32> {
        let [things, others] = [&self.things, &self.others].map(|rows| {
            stacked(rows.iter().filter(|it| Some(it.0) != drive).map(|it| it.1.view()))
        });
        let (count, rounds) = (things.nrows().max(1) as f32, self.rounds as f32);
        let moments = things.t().dot(&things) + others.t().dot(&others) / rounds;
        let targets = things.sum_axis(Axis(0)) + others.sum_axis(Axis(0)) * (HARMLESS / rounds);
        Cholesky::new(&(moments / count + &self.background)).solve((targets / count).view())
    }
}

/// The rows of the lower factor of a symmetric, positive definite matrix.
struct Cholesky(Vec<Vec<f32>>);

impl Cholesky {
    fn new(matrix: &Array2<f32>) -> Self {
        let mut factor = Self(Vec::new());
        for (at, row) in matrix.rows().into_iter().enumerate() {
            let mut own = factor.forward(row);
            own.push((row[at] - own.iter().map(|it| it * it).sum::<f32>()).max(1e-12).sqrt());
            factor.0.push(own);
        }
        factor
    }

    fn forward(&self, targets: ArrayView1<'_, f32>) -> Vec<f32> {
        let mut solved: Vec<f32> = Vec::new();
        for (row, target) in self.0.iter().zip(targets) {
            let known: f32 = row.iter().zip(&solved).map(|(one, other)| one * other).sum();
            solved.push((target - known) / row[solved.len()]);
        }
        solved
    }

    fn solve(&self, targets: ArrayView1<'_, f32>) -> Array1<f32> {
        let mut solved = self.forward(targets);
        for (at, row) in self.0.iter().enumerate().rev() {
            solved[at] /= row[at];
            let own = solved[at];
            solved[..at].iter_mut().zip(row).for_each(|(earlier, factor)| *earlier -= factor * own);
        }
        solved.into()
    }
}
