//! Ways to spoil a row of input. The reference decides whether that leaves it without a result.

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Zero,
    NegativeZero,
    /// In the row's last value.
    Nan,
    /// In the row's first value.
    Infinity,
    /// In the middle of a row of zeros.
    LoneNan,
    Last(f64),
    /// The first value, and then the last.
    Ends(f64, f64),
}

pub const FAULTS: &[Fault] =
    &[Fault::Zero, Fault::Nan, Fault::Infinity, Fault::NegativeZero, Fault::LoneNan];
pub const NOT_FINITE: &[Fault] = &[
    Fault::Nan,
    Fault::Infinity,
    Fault::LoneNan,
    Fault::Last(f64::INFINITY),
    Fault::Ends(f64::NAN, f64::NAN),
];

/// Rows `first`, `first + step` and so on are spoiled, and take turns among `kinds`.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    pub first: usize,
    pub step: usize,
    pub kinds: &'static [Fault],
}

impl Faults {
    /// Each row is `length` of the values.
    pub fn spoil(&self, values: &mut [f64], length: usize) {
        let (rows, last) = (values.chunks_mut(length).skip(self.first), length - 1);
        for (row, &fault) in rows.step_by(self.step).zip(self.kinds.iter().cycle()) {
            match fault {
                Fault::Zero => row.fill(0.0),
                Fault::NegativeZero => row.fill(-0.0),
                Fault::Nan => row[last] = f64::NAN,
                Fault::Infinity => row[0] = f64::NEG_INFINITY,
                Fault::LoneNan => {
                    row.fill(0.0);
                    row[length / 2] = f64::NAN;
                }
                Fault::Last(value) => row[last] = value,
                Fault::Ends(first, value) => (row[0], row[last]) = (first, value),
            }
        }
    }
}
