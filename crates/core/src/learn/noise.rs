//! How a person misses the place where they mean to stop.
//!
//! The miss, in stations, follows Student's t with four degrees of freedom, and now and then is an
//! outlier that could lie anywhere. Costs are in nats.

/// The scale of the miss for a careful person, 12 cm or 12°, and for a sloppy one, each with the
/// cost of supposing it.
pub(super) const SCALES: [(f32, f32); 2] = [(2.4, 0.15), (4.8, 2.0)];
const OUTLIERS: f32 = 0.03;
/// An outlier lies anywhere within this many stations.
const OUTLIER_STATIONS: f32 = 100.0;
/// The chance of driving on past a place where one meant to stop.
const OVERLOOKED: f32 = 0.01;
/// What a motion usually costs that ends where it should.
pub(super) const USUAL_COST: f32 = 2.5;

/// The cost of stopping `miss` stations past the place.
pub(super) fn stop_cost(miss: f32, scale: f32) -> f32 {
    let density = 0.375 / scale * (1.0 + (miss / scale).powi(2) / 4.0).powf(-2.5);
    -((1.0 - OUTLIERS) * density + OUTLIERS / OUTLIER_STATIONS).ln()
}

/// The cost of not having stopped yet, `miss` stations past the place.
pub(super) fn pass_cost(miss: f32, scale: f32) -> f32 {
    let x = miss / scale;
    let spread = 1.0 + x * x / 4.0;
    let stopped = 0.5 + 0.375 * x / spread.sqrt() * (1.0 - x * x / (12.0 * spread));
    -(1.0 - (1.0 - OVERLOOKED) * stopped).ln()
}

/// The cost of a motion of so many stations that the program does not make. A small one is more
/// often a slip than a large one.
pub(super) fn slip_cost(length: f32) -> f32 {
    (OUTLIER_STATIONS / OUTLIERS).ln() + (length / 10.0).min(4.0) - 1.0
}

/// −ln of the sum of the chances, which are given as costs.
pub(super) fn marginal(costs: impl Iterator<Item = f32> + Clone) -> f32 {
    /// A term this many nats above the least adds nothing that counts.
    const NEGLIGIBLE: f32 = 12.0;
    let least = costs.clone().fold(f32::INFINITY, f32::min);
    let terms = costs.filter(|cost| *cost < least + NEGLIGIBLE).map(|cost| (least - cost).exp());
    least - terms.sum::<f32>().ln()
}

/// The value below which this share of the posterior lies, between the neighbours on its grid.
pub(super) fn quantile(values: &[f32], costs: &[f32], share: f32) -> f32 {
    let (total, mut left) = (marginal(costs.iter().copied()), share);
    for (index, cost) in costs.iter().enumerate() {
        let chance = (total - cost).exp();
        if chance >= left {
            let edge = |other: usize| values[index].midpoint(values[other.min(values.len() - 1)]);
            let (low, high) = (edge(index.saturating_sub(1)), edge(index + 1));
            return low + (high - low) * left / chance;
        }
        left -= chance;
    }
    values[values.len() - 1]
}
