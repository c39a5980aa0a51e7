//! Basis states, from an index or from its bits.

use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::{InputRow, OutputRow};
use crate::ops::encode::{Encode, Method};
use crate::ops::report::Reason;

pub fn encode(op: &Encode, row: InputRow, state: &mut OutputRow) -> Result<(), Reason> {
    if !(0..row.width() as usize).all(|column| row.feature(column).is_finite()) {
        return Err(Reason::NotFinite);
    }
    let index = match op.method {
        Method::Basis => whole_below(row.feature(0), op.amplitudes()).ok_or(Reason::BadIndex)?,
        _ => (0..op.qubits).try_fold(0, |index, qubit| {
            let bit = whole_below(row.feature(qubit as usize), 2).ok_or(Reason::BadBit)?;
            Ok(index | bit << op.bit_of(qubit))
        })?,
    };
    write(index, state);
    Ok(())
}

/// The state whose amplitude `index` is 1.
pub fn write(index: i64, state: &mut OutputRow) {
    state.fill(|start, block| {
        block.fill(Complex::ZERO);
        if (start..start + block.len() as i64).contains(&index) {
            block[(index - start) as usize] = Complex::ONE;
        }
    });
}

/// `value`, if it is a whole number from 0 to `end` - 1.
fn whole_below(value: f64, end: i64) -> Option<i64> {
    let whole = value as i64;
    (whole as f64 == value && (0..end).contains(&whole)).then_some(whole)
}
