//! What a cell's text stands for.

use super::cells::{Cell, Quotes};

/// How R, pandas, databases and spreadsheets write that a value is missing.
const NULLS: [&str; 8] = ["", "NA", "N/A", "#N/A", "<NA>", "null", "None", "\\N"];
/// What separates thousands whatever the decimal mark: apostrophes and no-break spaces.
const GROUP_MARKS: [char; 4] = ['\'', '\u{2019}', '\u{a0}', '\u{202f}'];
const TYPOGRAPHIC_MINUS: char = '\u{2212}';

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    Null,
    Text,
}

/// The decimal mark. The other of the two may separate thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Point,
    Comma,
    /// Only what reads in one way is a number. Unless `points_may_group`, 1.250 does.
    Unknown {
        points_may_group: bool,
    },
}

impl Notation {
    #[inline]
    pub fn value(self, cell: Cell) -> Value {
        // Small whole numbers, such as pixels, are common enough for a short cut.
        if (1..10).contains(&cell.text.len())
            && cell.quotes == Quotes::Sound
            && cell.text.iter().all(u8::is_ascii_digit)
        {
            let whole = cell.text.iter().fold(0, |sum, digit| 10 * sum + u32::from(digit - b'0'));
            return Value::Number(whole.into());
        }
        self.any_value(cell)
    }

    fn any_value(self, cell: Cell) -> Value {
        let (Quotes::Sound, Ok(text)) = (cell.quotes, str::from_utf8(cell.text)) else {
            return Value::Text;
        };
        let trusts_points = matches!(self, Self::Point | Self::Unknown { points_may_group: false });
        if (trusts_points || !text.contains('.'))
            && let Ok(number) = text.parse()
        {
            return Value::Number(number);
        }
        let text = text.trim();
        let is = |word: &&str| word.eq_ignore_ascii_case(text);
        if NULLS.iter().any(is) {
            return Value::Null;
        }
        let number = match self {
            Self::Point => local_number(text, '.', ','),
            Self::Comma => local_number(text, ',', '.'),
            Self::Unknown { .. } => {
                match (local_number(text, '.', ','), local_number(text, ',', '.')) {
                    (Some(a), Some(b)) if a != b => {
                        (trusts_points && text.contains('.')).then_some(a)
                    }
                    (a, b) => a.or(b),
                }
            }
        };
        let truth = || ["false", "true"].iter().position(is).map(|bit| bit as f64);
        number.or_else(truth).map_or(Value::Text, Value::Number)
    }
}

/// A number as a locale writes it, such as −1.234,5.
fn local_number(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let is_group_mark = |mark| mark == thousands || GROUP_MARKS.contains(&mark);
    let unsigned = text.trim_start_matches(['+', '-', TYPOGRAPHIC_MINUS]);
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, "0"));
    if !fraction.starts_with(|digit: char| digit.is_ascii_digit())
        || fraction.contains(is_group_mark)
        || whole.contains(is_group_mark) && !are_thousands(whole.split(is_group_mark))
    {
        return None;
    }
    let mut plain = String::with_capacity(text.len());
    plain.extend(text.chars().filter(|&mark| !is_group_mark(mark)).map(|mark| match mark {
        TYPOGRAPHIC_MINUS => '-',
        _ if mark == decimal => '.',
        _ => mark,
    }));
    plain.parse().ok()
}

fn are_thousands<'a>(groups: impl Iterator<Item = &'a str>) -> bool {
    groups.enumerate().all(|(index, group)| {
        let is_sized = match index {
            0 => (1..=3).contains(&group.len()) && !group.starts_with('0'),
            _ => group.len() == 3,
        };
        is_sized && group.bytes().all(|digit| digit.is_ascii_digit())
    })
}

/// The value, for as long as the decimal mark is not known.
pub fn guess(cell: Cell) -> Value {
    match Notation::Point.value(cell) {
        Value::Text => Notation::Comma.value(cell),
        value => value,
    }
}

/// Whether it reads as a name or a title, and not as a spoilt number such as 12kg or #DIV/0!.
pub fn is_word(cell: Cell) -> bool {
    let text = String::from_utf8_lossy(cell.text);
    let first = text.chars().find(|letter| letter.is_alphanumeric());
    let is_formula_error = text.starts_with('#') && text.ends_with(['!', '?']);
    first.is_some_and(char::is_alphabetic) && !is_formula_error && guess(cell) == Value::Text
}
