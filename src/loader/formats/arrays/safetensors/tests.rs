use super::*;
use crate::loader::formats::arrays::testing::*;
use crate::loader::formats::testing::{cut_and_corrupt, file_with, peak_bytes, refusal, rows};

const X: &str = r#""x":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}"#;
const Y: &str = r#""y":{"dtype":"I8","shape":[2,1,1],"data_offsets":[24,26]}"#;

fn file(entries: &str, more_data: &[u8]) -> Vec<u8> {
    let header = format!("{{{entries}}}  ");
    let length = (header.len() as u64).to_le_bytes();
    [&length, header.as_bytes(), &little_endian(&SIX), more_data].concat()
}

fn pair() -> Vec<u8> {
    file(&format!(r#"{Y},"__metadata__":{{"format":"pt"}},{X}"#), &[7, 0xff])
}

fn read(bytes: &[u8], columns: &[&str]) -> Result<Box<dyn Source>> {
    open(file_with(bytes), &named(columns))
}

#[test]
fn the_only_tensor_needs_no_name_and_one_of_several_does() {
    assert_eq!(rows(read(&file(X, &[]), &[])).unwrap(), TWO_ROWS);
    assert_eq!(rows(read(&pair(), &["x"])).unwrap(), TWO_ROWS);
    assert_eq!(rows(read(&pair(), &["y"])).unwrap(), [[7.0], [-1.0]]);
    assert_refused(|| read(&pair(), &[]), r#"name one of 2 tensors in columns: "x", "y""#);
    assert_refused(|| read(&pair(), &["z"]), r#"no tensor is named "z": the file has "x", "y""#);
    assert_refused(|| read(&pair(), &["x", "y"]), "only one tensor is read at a time");
}

#[test]
fn a_type_that_is_not_read_matters_only_in_the_chosen_tensor() {
    let file = file(&format!("{X},{}", Y.replace("I8", "F8_E4M3")), &[0, 0]);
    assert_eq!(rows(read(&file, &["x"])).unwrap(), TWO_ROWS);
    assert_refused(|| read(&file, &["y"]), r#"tensor "y": the type is F8_E4M3"#);
}

#[test]
fn a_file_that_lies_is_refused_with_the_cause() {
    let vast = X.replace("[2,3]", "[1000000000000,6]").replace("24", "24000000000000");
    let cases = [
        (file(&vast, &[]), "cut short: the header claims 24000000000000 bytes"),
        (file(&X.replace("F32", r"F\n\u0000!"), &[]), "`F  !`"),
        (file(X, &[0]), "goes on past its tensors"),
        (file(&X.replace("[2,3]", "[3,3]"), &[]), "the header is not valid"),
        (file(&format!("{X},{}", Y.replace("[24,26]", "[22,24]")), &[]), "invalid offset"),
        (file(&format!("\"x\":{}", "[".repeat(10_000)), &[]), "recursion limit"),
        ([&(1_u64 << 40).to_le_bytes()[..], b"{}"].concat(), "claims 1099511627776 bytes"),
        ([&2_u64.to_le_bytes()[..], b"{}"].concat(), "holds no tensor"),
    ];
    for (file, cause) in cases {
        assert_refused(|| read(&file, &[]), cause);
    }
}

#[test]
fn the_densest_header_takes_bounded_memory() {
    let shape = "1,".repeat(MAX_HEADER_BYTES as usize / 2 - 40);
    let file = file(&X.replace("[2,3]", &format!("[{shape}6]")), &[]);
    let (message, peak) = peak_bytes(|| refusal(read(&file, &[])));
    assert!(message.contains("more than 64 dimensions") && peak < 128 << 20, "{message}, {peak}");
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let file = pair();
    (0..file.len())
        .for_each(|length| assert_refused(|| read(&file[..length], &["x"]), "cut short"));
}

#[test]
fn damage_gives_rows_or_an_error() {
    cut_and_corrupt(&[file(X, &[]), pair()], |file| open(file, &named(&["x"])));
}
