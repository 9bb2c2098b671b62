//! Teaching the look-ahead network from random walks, whose every step labels itself.

use std::sync::Arc;

use evaps_core::domain::{Action, Domain, State};
use evaps_core::error::{Error, Result};
use evaps_core::example::Observation;
use evaps_core::world::{Pictures, World};
use evaps_neural::context::{Layout, MAP, MapFrame, map_pixels};
use evaps_neural::model::{CHANGE_OUTPUTS, LEAST_VARIANCE};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};
use tch::{Kind, Reduction, Tensor};

use super::album::Album;
use super::fit::{Course, rng_for};
use super::loader::{Loader, Worker};
use super::tasks::chance;
use crate::dataset::scene;
use crate::networks::LookAhead;
use crate::nn::Pass;
use crate::run::{Validation, Variety};

/// Programs stay near their start, so each scene gets several short walks.
const WALKS: usize = 5;
const WALK_LENGTH: usize = 8;
/// The chance that a walk repeats its last action, as a loop would.
const REPEATS: f64 = 0.35;
/// An action's usual change is the mode of so many.
const COMPARED_STEPS: usize = 300;
const VALIDATED_AT_ONCE: usize = 32;
/// Where a deviation ends counts for less than whether there is one.
const SCATTER_WEIGHT: f64 = 0.5;

/// A scene's first map, and steps taken in that scene.
pub struct Survey {
    map: Vec<u8>,
    start: Observation,
    /// What was seen, the action, and how that changed the numbers.
    steps: Vec<(Observation, Action, State)>,
}

pub fn survey(domain: &Domain, world: &mut dyn World, seed: u32) -> Result<Vec<Survey>> {
    let (rng, actions) = (&mut rng_for(0, seed.into()), domain.actions.len() as u8);
    let mut start = world.reset(&scene(seed), Pictures::Context)?;
    let map = start.map.take().ok_or_else(|| {
        Error::world(format!("scene {seed} gave no map; the look-ahead needs a world with one"))
    })?;
    start.depth = None;
    let mut steps = Vec::new();
    for walk in 0..WALKS {
        let mut seen =
            if walk == 0 { start.clone() } else { world.reset(&scene(seed), Pictures::None)? };
        let mut action = Action(rng.random_range(0..actions));
        for _ in 0..WALK_LENGTH {
            let next = world.step(action, Pictures::None)?;
            let change = domain.change(&seen.state, &next.state);
            if (0..domain.numbers.len()).any(|number| change.get(number).is_nan()) {
                return Err(Error::world(format!(
                    "scene {seed} left out a number of the domain's `state`; the look-ahead needs all"
                )));
            }
            steps.push((std::mem::replace(&mut seen, next), action, change));
            if !chance(rng, REPEATS) {
                action = Action(rng.random_range(0..actions));
            }
        }
    }
    Ok(vec![Survey { map: map_pixels(&map), start, steps }])
}

/// `[actions, numbers]`: each number's most frequent change.
fn usual_changes(domain: &Domain, surveys: &[Survey]) -> Vec<f32> {
    let mode = |action: Action, number: usize| {
        let steps = surveys.iter().flat_map(|survey| &survey.steps).filter(|step| step.1 == action);
        let seen: Vec<f64> = steps.map(|step| step.2.get(number)).take(COMPARED_STEPS).collect();
        let alike = |one: f64| {
            let near = |other: &&f64| domain.numbers[number].is_near(10.0 * (one - **other));
            let mut alike: Vec<f64> = seen.iter().filter(near).copied().collect();
            alike.sort_by(f64::total_cmp);
            alike
        };
        let most = seen.iter().map(|one| alike(*one)).max_by_key(Vec::len).unwrap_or_default();
        most.get(most.len() / 2).map_or(0.0, |median| *median as f32)
    };
    let numbers = 0..domain.numbers.len();
    domain
        .all_actions()
        .flat_map(|action| numbers.clone().map(move |it| (action, it)))
        .map(|(action, it)| mode(action, it))
        .collect()
}

/// What turns surveys into tensors.
struct Labeller {
    domain: Arc<Domain>,
    layout: Layout,
    usual: Vec<f32>,
}

/// Scenes, and then a row for each of their steps.
#[derive(Default)]
struct Batch {
    maps: Vec<u8>,
    /// For each scene, 1 if its map is shown, and the share of its pixels that are random.
    shown: Vec<f32>,
    noise: Vec<f32>,
    frames: Vec<f32>,
    situations: Vec<f32>,
    percepts: Vec<f32>,
    known: Vec<f32>,
    actions: Vec<i64>,
    /// For each number, whether its change was not the usual one, and by how many typical steps.
    deviated: Vec<f32>,
    offsets: Vec<f32>,
}

impl Labeller {
    fn batch<'a>(
        &self,
        surveys: impl Iterator<Item = &'a Survey>,
        variety: &Variety,
        rng: &mut impl Rng,
    ) -> Batch {
        let (domain, layout, mut batch) = (&*self.domain, &self.layout, Batch::default());
        for Survey { map, start, steps } in surveys {
            let has_map = !chance(rng, variety.ablated);
            let share = if chance(rng, variety.noisy_pictures) { rng.random() } else { 0.0 };
            batch.maps.extend_from_slice(map);
            batch.shown.push(has_map.into());
            batch.noise.push((share * variety.noise.pixels) as f32);
            for (seen, action, change) in steps {
                let frame = MapFrame::new(domain, &seen.state);
                batch.frames.extend(frame.iter().flat_map(|frame| frame.0.as_flattened()));
                let situation = layout.encode_situation(domain, (start, has_map), &seen.state);
                batch.situations.extend(situation.into_iter().flatten());
                let bits =
                    |mask: u64| (0..layout.percepts).map(move |bit| (mask >> bit & 1) as f32);
                batch.percepts.extend(bits(seen.percepts.holding));
                batch.known.extend(bits(!seen.percepts.unknown));
                batch.actions.push(action.index() as i64);
                let usual = &self.usual[action.index() * layout.scales.len()..];
                for (index, (number, scale)) in
                    domain.numbers.iter().zip(&layout.scales).enumerate()
                {
                    let offset = number.difference(usual[index].into(), change.get(index));
                    // Within half the tolerance, so that two usual steps together still keep it.
                    batch.deviated.push((!number.is_near(2.0 * offset)).into());
                    batch.offsets.push(offset as f32 / scale);
                }
            }
        }
        batch
    }

    /// `[numbers, numbers]`, which sums each group of numbers into the place of its first.
    fn grouping(&self, pass: Pass) -> Tensor {
        let count = self.layout.scales.len();
        let first = |number| self.domain.pose.filter(|it| it.y == number).map_or(number, |it| it.x);
        let cells: Vec<f32> =
            (0..count * count).map(|cell| (first(cell / count) == cell % count).into()).collect();
        pass.floats(&cells, &[count as i64, count as i64])
    }
}

/// A batch's labels, on the device.
struct Labels {
    percepts: Tensor,
    known: Tensor,
    actions: Tensor,
    deviated: Tensor,
    offsets: Tensor,
}

impl Batch {
    fn outputs(&self, network: &LookAhead, pass: Pass) -> Tensor {
        let situations = pass.floats(&self.situations, &[self.actions.len() as i64, -1]);
        if self.shown.iter().all(|shown| *shown == 0.0) {
            return network.forward_without_map(&situations);
        }
        let (scenes, [rows, columns]) = (self.shown.len() as i64, MAP.map(|size| size as i64));
        let maps = Tensor::from_slice(&self.maps).view([scenes, rows, columns, 3]);
        let maps = maps.to_device(pass.device).to_kind(Kind::Float);
        let [shown, noise] = [&self.shown, &self.noise].map(|it| pass.floats(it, &[-1, 1, 1, 1]));
        let is_random = maps.narrow(3, 0, 1).rand_like().lt_tensor(&noise);
        let maps = (maps.rand_like() * 255.0_f64).where_self(&is_random, &maps);
        let frames = pass.floats(&self.frames, &[scenes, -1, 2, 3]);
        network.forward(&(network.encode(&maps, pass.train) * shown), &frames, &situations)
    }

    fn labels(&self, pass: Pass) -> Labels {
        let rows = self.actions.len() as i64;
        let [percepts, known, deviated, offsets] =
            [&self.percepts, &self.known, &self.deviated, &self.offsets]
                .map(|all| pass.floats(all, &[rows, -1]));
        Labels {
            percepts,
            known,
            deviated,
            offsets,
            actions: pass.integers(&self.actions, &[rows]),
        }
    }
}

impl Labels {
    /// In nats a step: of the percepts, of whether each group of numbers deviates, and of where to.
    fn losses(&self, outputs: &Tensor, grouping: &Tensor) -> [Tensor; 3] {
        let (rows, percepts, numbers) =
            (outputs.size()[0], self.known.size()[1], grouping.size()[0]);
        let surprise = |logits: Tensor, labels: &Tensor, weights: &Tensor| {
            logits.binary_cross_entropy_with_logits(labels, Some(weights), None, Reduction::Sum)
        };
        let changes = outputs.slice(1, percepts, None, 1).reshape([
            rows,
            -1,
            numbers * CHANGE_OUTPUTS as i64,
        ]);
        let taken = self.actions.view([rows, 1, 1]).expand([rows, 1, changes.size()[2]], false);
        let changes = changes.gather(1, &taken, false).view([rows, numbers, -1]);
        let [deviates, offsets, log_variances] = [0, 1, 2].map(|part| changes.select(2, part));
        let (sizes, deviated) =
            (grouping.sum_dim_intlist(0, true, None), self.deviated.mm(grouping).clamp_max(1.0));
        let variances = log_variances.clamp_max(10.0).exp() + LEAST_VARIANCE;
        let misses = (offsets - &self.offsets).square().mm(grouping);
        // The t distribution that the forecast assumes.
        let scatter =
            (variances.log() * &sizes) / 2.0_f64 + (misses / variances / 2.0_f64).log1p() * 4.0_f64;
        [
            surprise(outputs.narrow(1, 0, percepts), &self.percepts, &self.known),
            surprise(deviates, &deviated, &sizes.clamp_max(1.0)),
            (scatter * deviated).sum(None),
        ]
        .map(|sum| sum / rows as f64)
    }
}

pub struct LookAheadCourse<'a> {
    network: &'a LookAhead,
    albums: &'a [Arc<Album<Survey>>; 2],
    labeller: Arc<Labeller>,
    grouping: Tensor,
    /// Whether training shows no map at all, so that validation should not either.
    is_blind: bool,
    seed: u64,
    pass: Pass,
    loader: Loader<Batch>,
}

impl<'a> LookAheadCourse<'a> {
    /// The albums are for training and for validation. Sets the network's usual changes.
    pub fn new(
        network: &'a LookAhead,
        (domain, layout, variety): (&Arc<Domain>, &Layout, Variety),
        albums: &'a [Arc<Album<Survey>>; 2],
        (batch, seed, loaders): (usize, u64, usize),
        pass: Pass,
    ) -> Self {
        let usual = usual_changes(domain, &albums[0].all());
        network.usual.tensor.detach().copy_(&Tensor::from_slice(&usual));
        let labeller = Arc::new(Labeller { domain: domain.clone(), layout: layout.clone(), usual });
        let worker = |_| -> Worker<Batch> {
            let (album, labeller) = (Arc::clone(&albums[0]), Arc::clone(&labeller));
            Box::new(move |step| {
                let (rng, all) = (&mut rng_for(seed, step), album.all());
                let drawn: Vec<&Survey> = (0..batch).filter_map(|_| all.choose(rng)).collect();
                Ok(labeller.batch(drawn.into_iter(), &variety, rng))
            })
        };
        let loader = Loader::new((0..loaders).map(worker).collect());
        let (grouping, is_blind) = (labeller.grouping(pass), variety.ablated >= 1.0);
        Self { network, albums, labeller, grouping, is_blind, seed, pass, loader }
    }

    /// The network's losses, and those of its typical outputs.
    fn losses(&self, batch: &Batch, pass: Pass) -> [[Tensor; 3]; 2] {
        let (outputs, labels) = (batch.outputs(self.network, pass), batch.labels(pass));
        let typical = self.network.typical.tensor.expand_as(&outputs);
        [outputs, typical].map(|outputs| labels.losses(&outputs, &self.grouping))
    }
}

impl Course for LookAheadCourse<'_> {
    fn loss(&mut self, step: u64, _: f64) -> Result<Tensor> {
        tch::manual_seed(self.seed.rotate_left(32).wrapping_add(step) as i64);
        let batch = self.loader.get(step)?;
        let [own, typical] = (self.losses(&batch, self.pass))
            .map(|[percepts, deviates, scatter]| percepts + deviates + scatter * SCATTER_WEIGHT);
        // The typical outputs get their gradient, and leave the reported loss as it is.
        Ok(own + &typical - typical.detach())
    }

    fn validate(&mut self, _: bool) -> Result<Validation> {
        let (all, rng) = (self.albums[1].all(), &mut rng_for(self.seed, 0));
        let mean = |is_blind: bool, rng: &mut _| {
            let variety = Variety { ablated: is_blind.into(), ..Variety::default() };
            let mut sums = [[0.0; 3]; 2];
            for surveys in all.chunks(VALIDATED_AT_ONCE) {
                let batch = self.labeller.batch(surveys.iter(), &variety, rng);
                let losses = self.losses(&batch, self.pass.evaluating());
                for (sum, loss) in sums.as_flattened_mut().iter_mut().zip(losses.as_flattened()) {
                    *sum += loss.double_value(&[]) * surveys.len() as f64 / all.len() as f64;
                }
            }
            sums
        };
        let ([[percepts, deviates, scatter], typical], [blind, _]) =
            (mean(self.is_blind, rng), mean(true, rng));
        let others = [
            ("percepts", percepts),
            ("deviations", deviates),
            ("percepts, no map", blind[0]),
            ("deviations, no map", blind[1]),
            ("percepts, no input", typical[0]),
            ("deviations, no input", typical[1]),
            ("scenes", self.albums[0].all().len() as f64),
        ];
        let others = others.map(|(name, value)| (name.to_owned(), value)).into();
        Ok(Validation { samples: 0, loss: percepts + deviates + SCATTER_WEIGHT * scatter, others })
    }
}
