//! What the tiles of both kinds of Gram matrix are made of.

use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::Input;

/// The most rows and columns in a tile. More would reuse each value further, but cost stack.
pub const EDGE: usize = 32;
pub const MIN_EDGE: usize = 4;
/// The values of each row that a tile takes in at a time.
pub const DEPTH: usize = 32;

pub type Entries = [[f64; EDGE]; EDGE];

/// `DEPTH` values of each of a side's rows, each as `PARTS` numbers: `[value][part][row]`.
pub type Panel<const PARTS: usize> = [[[f64; EDGE]; PARTS]; DEPTH];

/// The rows of `a`, or those of `b`, that one tile takes.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub input: Input<'a>,
    first: i64,
    pub len: usize,
}

impl<'a> Side<'a> {
    pub fn new(input: Input<'a>, first: i64, edge: i64) -> Self {
        Self { input, first, len: (input.rows() - first).min(edge) as usize }
    }

    /// Fills the panel with the `parts` of the values from `column` on, and returns what it filled.
    pub fn pack<const PARTS: usize>(
        self,
        column: i64,
        panel: &mut Panel<PARTS>,
        parts: impl Fn(Complex) -> [f64; PARTS],
    ) -> &[[[f64; EDGE]; PARTS]] {
        let depth = (self.input.width() - column).min(DEPTH as i64) as usize;
        let values = &mut [Complex::ZERO; DEPTH][..depth];
        for row in 0..self.len {
            self.input.row(self.first + row as i64).read(column, values);
            for (planes, &value) in panel.iter_mut().zip(&*values) {
                planes.iter_mut().zip(parts(value)).for_each(|(plane, part)| plane[row] = part);
            }
        }
        &panel[..depth]
    }
}

/// One step of Kahan's sum, whose error does not grow with the number of terms. `excess` is what
/// rounding has added to `sum` so far.
pub fn add_compensated(sum: &mut f64, excess: &mut f64, term: f64) {
    let term = term - *excess;
    let next = *sum + term;
    (*sum, *excess) = (next, (next - *sum) - term);
}
