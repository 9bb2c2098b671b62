//! The axes in which SOAP runs Adam: the eigenvectors of a matrix's recent gradients.

use tch::{Device, Kind, Tensor};

const OBSERVED_EVERY: u64 = 4;
const TURNED_EVERY: u64 = 40;
/// The weight of the latest gradient in the covariance.
const NEWS: f64 = 0.06;

/// Rotates one side of a matrix: 0 for its rows, 1 for its columns.
pub(super) struct Rotation {
    side: i64,
    covariance: Tensor,
    /// An axis in each column.
    basis: Tensor,
}

impl Rotation {
    pub fn new(side: i64, size: i64, device: Device) -> Self {
        let basis = Tensor::eye(size, (Kind::Float, device));
        Self { side, covariance: basis.zeros_like(), basis }
    }

    pub fn state(&self) -> [&Tensor; 2] {
        [&self.covariance, &self.basis]
    }

    pub fn apply(&self, matrix: &Tensor) -> Tensor {
        self.times(matrix, &self.basis)
    }

    pub fn undo(&self, matrix: &Tensor) -> Tensor {
        self.times(matrix, &self.basis.tr())
    }

    /// Takes note of a gradient. Now and then the axes turn, and Adam's moments with them.
    pub fn follow(&mut self, gradient: &Tensor, step: u64, [mean, square]: [&mut Tensor; 2]) {
        let is_early = step < TURNED_EVERY;
        if is_early || step.is_multiple_of(OBSERVED_EVERY) {
            let rows = gradient.transpose(0, self.side);
            let _ = self.covariance.lerp_(&rows.mm(&rows.tr()), NEWS);
        }
        if !step.is_multiple_of(if is_early { TURNED_EVERY / 4 } else { TURNED_EVERY }) {
            return;
        }
        let scaled = &self.covariance / (self.covariance.trace() + 1e-30);
        // Where the decomposition does not converge, the old axes still serve.
        let Ok((_, basis)) = scaled.f_linalg_eigh("L") else { return };
        if !basis.norm().double_value(&[]).is_finite() {
            return;
        }
        let overlap = self.basis.tr().mm(&basis);
        *mean = self.times(mean, &overlap);
        *square = self.times(square, &overlap.square());
        self.basis.copy_(&basis);
    }

    fn times(&self, matrix: &Tensor, axes: &Tensor) -> Tensor {
        if self.side == 0 { axes.tr().mm(matrix) } else { matrix.mm(axes) }
    }
}
