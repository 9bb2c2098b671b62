//! How a figure varies between seeds.

use std::fmt;

use crate::eval::Figure;

/// Student's t for a two-sided 95% interval, from one degree of freedom on.
const T: [f64; 10] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

#[derive(Clone, Copy)]
pub struct Spread {
    pub mean: f64,
    /// Of a sample; 0 for one seed.
    deviation: f64,
    seeds: usize,
}

impl Spread {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let seeds = values.clone().count();
        let mean = values.clone().sum::<f64>() / seeds as f64;
        let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
        Self { mean, deviation: (squares / (seeds.max(2) - 1) as f64).sqrt(), seeds }
    }

    /// The mean's 95% interval, which past eleven seeds is a little too wide.
    pub fn band(self) -> Figure {
        let t = T[self.seeds.saturating_sub(2).min(T.len() - 1)];
        let reach = t * self.deviation / (self.seeds as f64).sqrt();
        Figure { value: self.mean, low: self.mean - reach, high: self.mean + reach }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:.1} ± {:.1}", self.mean, self.deviation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_seeds_get_students_interval() {
        let spread = Spread::of([48.0, 50.0, 52.0].into_iter());
        assert_eq!(spread.to_string(), "50.0 ± 2.0");
        assert_eq!(spread.band().to_string(), "50.0 (45.0 to 55.0)");
        assert_eq!(Spread::of([7.0].into_iter()).band().to_string(), "7.0 (7.0 to 7.0)");
    }
}
