//! The one softmax over the choices that the grammar allows.

/// Each of the `legal` classes, with its log-probability among them.
pub fn log_softmax_over(
    legal: impl Iterator<Item = usize> + Clone,
    logits: &[f32],
) -> impl Iterator<Item = (usize, f32)> + Clone {
    let best = legal.clone().map(|class| logits[class]).fold(f32::MIN, f32::max);
    let total = best + legal.clone().map(|class| (logits[class] - best).exp()).sum::<f32>().ln();
    legal.map(move |class| (class, logits[class] - total))
}
