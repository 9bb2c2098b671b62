//! The repair network's two losses on a batch of lessons.

use evaps_core::synthesis::Ablation;
use evaps_neural::context::{EDIT_SLOTS, EXAMPLES, FRAME_PIXELS, Frames, RepairContext};
use evaps_neural::proposer::APPRAISED;
use tch::{Reduction, Tensor};

use super::lessons::{Edits, Lesson, Prospects};
use crate::networks::{Appraiser, Candidates, Repair};
use crate::nn::Pass;

/// Candidates of like length go through the network together, this many at a time on a CPU.
const ROWS: usize = 48;
/// The CPU's convolutions are compiled anew for each count of frames, so counts are rounded up.
const FRAME_COUNT_STEP: usize = 32;
/// Added to the logit of what is ruled out.
const BARRED: f32 = -1e4;

/// Lessons whose frames have been encoded together.
pub struct Encoded<'a, T> {
    lessons: &'a [Lesson<T>],
    frames: Tensor,
    /// Each candidate's lesson, its place there, and its context with the joint frames' numbers.
    rows: Vec<(usize, usize, RepairContext)>,
    pass: Pass,
}

impl<'a, T> Encoded<'a, T> {
    pub fn new(network: &Repair, lessons: &'a [Lesson<T>], pass: Pass) -> Self {
        let (mut frames, mut rows) = (Frames::default(), Vec::new());
        for (number, lesson) in lessons.iter().enumerate() {
            let offset = frames.count() as i64 - 1;
            frames.depth.extend_from_slice(&lesson.frames.depth[FRAME_PIXELS..]);
            frames.map.extend_from_slice(&lesson.frames.map[3 * FRAME_PIXELS..]);
            for (place, mut context) in lesson.contexts.iter().cloned().enumerate() {
                context.frames.iter_mut().for_each(|frame| *frame += offset * frame.signum());
                rows.push((number, place, context));
            }
        }
        let count = frames.count();
        if count > FRAME_COUNT_STEP {
            let missing = count.next_multiple_of(FRAME_COUNT_STEP) - count;
            frames.depth.extend_from_within(..missing * FRAME_PIXELS);
            frames.map.extend_from_within(..missing * 3 * FRAME_PIXELS);
        }
        rows.sort_by_key(|(.., context)| context.tokens.len());
        let frames =
            network.frames.forward(&frames, if count > 1 { pass } else { pass.evaluating() });
        Self { lessons, frames, rows, pass }
    }

    fn candidates(&self, rows: &[(usize, usize, RepairContext)], ablation: Ablation) -> Candidates {
        let mut ablated = Vec::new();
        let mut contexts: Vec<_> = rows.iter().map(|(.., context)| context).collect();
        if ablation != Ablation::default() {
            ablated.extend(contexts.into_iter().cloned());
            ablated.iter_mut().for_each(|context: &mut RepairContext| context.ablate(ablation));
            contexts = ablated.iter().collect();
        }
        Candidates::new(&contexts, self.pass)
    }
}

impl Encoded<'_, Edits> {
    /// The summed loss of the candidates' edit scripts, among the edits that the grammar allows.
    pub fn edit_loss(&self, network: &Repair, ablation: Ablation) -> Tensor {
        let pass = self.pass;
        let loss = |rows: &[(usize, usize, RepairContext)]| {
            let candidates = self.candidates(rows, ablation);
            let slots = candidates.tokens.size()[1] as usize * EDIT_SLOTS;
            let (mut places, mut classes, mut barred, mut summaries) =
                (vec![], vec![], vec![], vec![]);
            for (row, (lesson, place, _)) in rows.iter().enumerate() {
                let Edits { summary, targets } = &self.lessons[*lesson].truth;
                summaries.extend_from_slice(summary);
                for choice in &targets[*place] {
                    places.push((row * slots + choice.place) as i64);
                    classes.push(choice.class as i64);
                    barred
                        .extend(choice.legal.iter().map(|legal| if *legal { 0.0 } else { BARRED }));
                }
            }
            let summaries = pass.floats(&summaries, &[rows.len() as i64, -1]);
            let logits = network.forward(&candidates, &self.frames, &summaries);
            let counted = logits.flatten(0, 2).index_select(0, &pass.integers(&places, &[-1]));
            let legal = (&counted + pass.floats(&barred, &counted.size())).log_softmax(1, None);
            legal.g_nll_loss::<Tensor>(&pass.integers(&classes, &[-1]), None, Reduction::Sum, -1)
        };
        Tensor::stack(&self.rows.chunks(pass.rows_at_once(ROWS)).map(loss).collect::<Vec<_>>(), 0)
            .sum(None)
    }
}

/// Sums over the lessons.
pub struct AppraisalLoss {
    /// The surprise of choosing a candidate that fits, or the rest where none does.
    pub choice: Tensor,
    /// The same for the synthesizer's probabilities alone.
    pub unappraised: Tensor,
    /// The mean surprise of whether a candidate fits an example.
    pub fits: Tensor,
}

impl Encoded<'_, Prospects> {
    pub fn appraisal_loss(&self, head: &Appraiser, ablation: Ablation) -> AppraisalLoss {
        let (pass, width) = (self.pass, APPRAISED + 1);
        let appraise = |rows| head.forward(&self.candidates(rows, ablation), &self.frames);
        let (appraisals, fits): (Vec<_>, Vec<_>) =
            self.rows.chunks(pass.rows_at_once(2 * ROWS)).map(appraise).unzip();
        let [mut logs, mut wrong] = [(); 2].map(|()| vec![BARRED; self.lessons.len() * width]);
        for (list, Lesson { truth, .. }) in self.lessons.iter().enumerate() {
            let (logs, wrong) = (&mut logs[list * width..], &mut wrong[list * width..][..width]);
            for (place, candidate) in truth.candidates.iter().enumerate() {
                logs[place] = candidate.log_network;
                wrong[place] *= f32::from(candidate.fits.contains(&Some(false)));
            }
            logs[APPRAISED] = truth.log_rest;
            wrong[APPRAISED] *= f32::from(wrong.contains(&0.0));
        }
        let (mut places, mut labels, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (list, place, _) in &self.rows {
            places.push((list * width + place) as i64);
            for fits in self.lessons[*list].truth.candidates[*place].fits {
                labels.push(f32::from(fits == Some(true)));
                weights.push(f32::from(fits.is_some()) / (APPRAISED * EXAMPLES) as f32);
            }
        }
        let [logs, wrong, labels, weights] =
            [logs, wrong, labels, weights].map(|values| pass.floats(&values, &[-1]));
        let surprise = |logs: &Tensor| {
            let total = |logs: Tensor| logs.view([-1, width as i64]).logsumexp(1, false).sum(None);
            total(logs.shallow_clone()) - total(logs + &wrong)
        };
        let appraisals = Tensor::cat(&appraisals, 0).view([-1]);
        let fits = Tensor::cat(&fits, 0).view([-1]);
        AppraisalLoss {
            choice: surprise(&logs.index_add(0, &pass.integers(&places, &[-1]), &appraisals)),
            unappraised: surprise(&logs),
            fits: fits.binary_cross_entropy_with_logits(
                &labels,
                Some(&weights),
                None,
                Reduction::Sum,
            ),
        }
    }
}
