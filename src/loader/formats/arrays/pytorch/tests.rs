use std::io::{Read, Write};

use super::*;
use crate::loader::formats::arrays::testing::*;
use crate::loader::formats::testing::{cut_and_corrupt, file_with, peak_bytes, refusal, rows};

const NO_HOOKS: &[u8] = b"\x89ccollections\nOrderedDict\n)R";

fn text(text: &str) -> Vec<u8> {
    [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}

fn integer(value: i64) -> Vec<u8> {
    match u8::try_from(value) {
        Ok(byte) => vec![b'K', byte],
        Err(_) => [b"\x8a\x08", &value.to_le_bytes()[..]].concat(),
    }
}

fn tuple(items: &[&[u8]]) -> Vec<u8> {
    [b"(", &items.concat()[..], b"t"].concat()
}

fn dict(items: &[(&str, &[u8])]) -> Vec<u8> {
    let items = items.iter().flat_map(|(key, value)| [&text(key), *value].concat());
    [b"}(", &Vec::from_iter(items)[..], b"u"].concat()
}

fn call(module: &str, name: &str, arguments: &[&[u8]]) -> Vec<u8> {
    [format!("c{module}\n{name}\n").as_bytes(), &tuple(arguments), b"R"].concat()
}

/// A view of storage 0, which has six floats.
fn view(offset: i64, shape: &[i64], strides: &[i64], flags: &[u8]) -> Vec<u8> {
    let class = b"ctorch\nFloatStorage\n";
    let storage = tuple(&[&text("storage"), class, &text("0"), &text("cuda:0"), &integer(6)]);
    let [shape, strides] = [shape, strides]
        .map(|values| tuple(&[&Vec::from_iter(values.iter().flat_map(|&value| integer(value)))]));
    let arguments = [&storage[..], b"Q", &integer(offset), &shape, &strides, NO_HOOKS, flags];
    call("torch._utils", "_rebuild_tensor_v2", &arguments)
}

fn plain() -> Vec<u8> {
    view(0, &[2, 3], &[3, 1], b"")
}

fn pickled(object: &[u8]) -> Vec<u8> {
    [b"\x80\x02", object, b"."].concat()
}

fn archive(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
    for (name, bytes) in entries {
        let (mut entry, config) = archive.new_file(*name).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(bytes).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn with_storage(pickle: &[u8], order: &str, storage: &[u8]) -> Vec<u8> {
    archive(&[("a/data.pkl", pickle), ("a/byteorder", order.as_bytes()), ("a/data/0", storage)])
}

fn zipped(object: &[u8]) -> Vec<u8> {
    with_storage(&pickled(object), "little", &little_endian(&SIX))
}

fn legacy(object: &[u8]) -> Vec<u8> {
    let facts = dict(&[("little_endian", b"\x88")]);
    let pickles = [&integer(1001), &facts, object, &tuple(&[&text("0")])].map(pickled).concat();
    [b"\x80\x02", legacy::SIGNATURE, &pickles, &6_u64.to_le_bytes(), &little_endian(&SIX)].concat()
}

fn read(bytes: &[u8], columns: &[&str]) -> Result<Box<dyn Source>> {
    open(file_with(bytes), &named(columns))
}

/// Each has one tensor, of `TWO_ROWS`.
fn objects() -> Vec<Vec<u8>> {
    let parameter = call("torch._utils", "_rebuild_parameter", &[&plain(), NO_HOOKS]);
    let ordered = [&NO_HOOKS[1..], b"q\x01", &text("w"), &parameter, b"s}b"].concat();
    let others =
        b"]\x94(NG\0\0\0\0\0\0\0\0J\xff\xff\xff\xffM\x01\x01C\x01a\x8c\x01a\x94h\x01\x93\x8fe";
    let framed = [b"\x95\0\0\0\0\0\0\0\0", &dict(&[("a", others), ("x", &plain())])[..]].concat();
    vec![plain(), view(0, &[2, 1, 3], &[3, 0, 1], b"}"), ordered, framed, tuple(&[b"N", &plain()])]
}

#[test]
fn a_tensor_is_found_bare_or_in_containers_in_either_form() {
    for object in objects() {
        assert_eq!(rows(read(&zipped(&object), &[])).unwrap(), TWO_ROWS);
        assert_eq!(rows(read(&legacy(&object), &[])).unwrap(), TWO_ROWS);
    }
}

#[test]
fn views_of_one_storage_are_picked_by_their_paths() {
    let views = tuple(&[&view(1, &[2, 2], &[1, 3], b""), &view(4, &[2, 2], &[0, 1], b"")]);
    let file = zipped(&dict(&[("x", &plain()), ("more", &dict(&[("views", &views)]))]));
    assert_eq!(rows(read(&file, &["more.views.0"])).unwrap(), [[2.0, 5.0], [3.0, 6.0]]);
    assert_eq!(rows(read(&file, &["more.views.1"])).unwrap(), [[5.0, 6.0], [5.0, 6.0]]);
    assert_refused(|| read(&file, &[]), r#""x", "more.views.0", "more.views.1""#);
    assert_refused(|| read(&zipped(&plain()), &["x"]), "has no name");
    let twice = zipped(&dict(&[("a.b", &plain()), ("a", &dict(&[("b", &plain())]))]));
    assert_refused(|| read(&twice, &["a.b"]), "several tensors are named");
}

#[test]
fn negated_and_conjugated_views_get_their_signs_in_either_byte_order() {
    let big_endian = Vec::from_iter(SIX.iter().flat_map(|value| value.to_be_bytes()));
    for (flag, row) in [("conj", [3.0, -4.0]), ("neg", [-3.0, -4.0])] {
        let view = view(1, &[1, 1], &[1, 1], &dict(&[(flag, b"\x88")]));
        let view = replaced(&replaced(&view, b"Float", b"ComplexFloat"), b"K\x06", b"K\x03");
        for file in [zipped(&view), with_storage(&pickled(&view), "big", &big_endian)] {
            assert_eq!(rows(read(&file, &[])).unwrap(), [row]);
        }
    }
}

#[test]
fn an_array_that_cannot_be_read_does_not_leave_its_labels_as_the_only_choice() {
    for (module, name) in
        [("numpy._core.multiarray", "_reconstruct"), ("torch._utils", "_rebuild_qtensor")]
    {
        let file = zipped(&dict(&[("x", &call(module, name, &[])), ("y", &plain())]));
        assert_refused(|| read(&file, &[]), "name one of 2 tensors");
        assert_refused(|| read(&file, &["x"]), "only plain dense tensors");
    }
}

#[test]
fn a_file_that_lies_or_holds_no_tensor_is_refused_with_the_cause() {
    let (pickle, floats) = (pickled(&plain()), little_endian(&SIX));
    let vast = replaced(&plain(), b"K\x06", &integer(1 << 40));
    let cases = [
        (zipped(&vast), "claims 4398046511104 bytes for storage \"0\", but it has 24"),
        (legacy(&vast), "claims 1099511627776 values for storage \"0\", but it has 6"),
        (zipped(&view(0, &[1 << 40, 3], &[3, 1], b"")), "reaches past the 6 values"),
        (zipped(&view(3, &[2, 3], &[-3, 1], b"")), "does not give a storage, an offset"),
        (zipped(&view(0, &[2, 3], &[1], b"")), "1 strides for 2 dimensions"),
        (zipped(&replaced(&plain(), b"Float", b"QInt8")), "the type is \"torch.QInt8Storage\""),
        (zipped(&call("models", "Net", &[&plain()])), "an object of \"models.Net\""),
        (zipped(&dict(&[])), "holds no tensor"),
        (zipped(b"\x8e\0\0\0\0\0\x01\0\0"), "length 1099511627776"),
        (zipped(b"h\x07"), "the memo has no entry 7"),
        (zipped(b"N(\x85"), "lacks its operands"),
        (zipped(b"I1\n"), "0x49 is no instruction"),
        (zipped(b"]q\0h\0a"), "nested more than 32 deep"),
        (with_storage(&pickle, "middle", &floats), "byteorder is not"),
        (archive(&[("a/data.pkl", &pickle)]), "lacks storage \"0\""),
        (archive(&[("a/data.pkl", &pickle), ("a/data.pkl", &pickle)]), "\"data.pkl\" twice"),
        (archive(&[("arr_0.npy", b"")]), "an .npz archive"),
        (archive(&[("xl/workbook.xml", b"")]), "not PyTorch's"),
        (legacy(&plain()).repeat(2), "goes on past its last storage"),
        (replaced(&legacy(&plain()), b"\x88", b"\x89"), "not little-endian"),
        (pickled(&plain()), "a pickle that torch.save did not write"),
    ];
    for (file, cause) in cases {
        assert_refused(|| read(&file, &[]), cause);
    }
}

#[test]
fn a_pickle_that_is_vast_or_deep_takes_bounded_memory_and_no_stack() {
    let long_name = [b"\x8c\xff", &[b'a'; 255][..], b"q\0"].concat();
    let cases = [
        (b"]".repeat(1 << 21), "more than 1048576 instructions"),
        ([b"N", &b"\x85".repeat(1_000_000)[..]].concat(), "nested more than 32 deep"),
        // Each level holds the one below twice.
        ([b"N", &b"q\0h\0\x86".repeat(31)[..]].concat(), "names of the items"),
        ([long_name, b"h\0h\0\x93".repeat(100_000)].concat(), "bytes of names"),
    ];
    for (object, cause) in cases {
        let file = zipped(&object);
        let (message, peak) = peak_bytes(|| refusal(read(&file, &[])));
        assert!(message.contains(cause) && peak < 128 << 20, "{message}, {peak}");
    }
}

#[test]
fn a_million_labels_beside_the_tensor_are_within_the_limits() {
    let labels = tuple(&[&integer(7).repeat(1_000_000)]);
    assert_eq!(rows(read(&zipped(&tuple(&[&plain(), &labels])), &[])).unwrap(), TWO_ROWS);
}

#[test]
fn many_references_to_one_long_tuple_do_not_take_quadratic_time() {
    let references = [b"(", &b"N".repeat(300_000)[..], b"tq\0", &b"h\0Q0".repeat(200_000)].concat();
    assert_eq!(rows(read(&legacy(&[references, plain()].concat()), &[])).unwrap(), TWO_ROWS);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    for file in [zipped(&plain()), legacy(&plain())] {
        (0..file.len()).for_each(|length| assert!(read(&file[..length], &[]).is_err()));
    }
}

#[test]
fn damage_to_either_form_gives_rows_or_an_error() {
    let samples = objects().into_iter().flat_map(|object| [zipped(&object), legacy(&object)]);
    cut_and_corrupt(&Vec::from_iter(samples), |file| open(file, &Selection::default()));
}

/// The archive is made afresh, so that a pickle whose length has changed is still reached.
#[test]
fn damage_to_the_pickle_gives_rows_or_an_error() {
    let samples = Vec::from_iter(objects().iter().map(|object| pickled(object)));
    cut_and_corrupt(&samples, |mut file| {
        let mut pickle = Vec::new();
        file.read_to_end(&mut pickle).unwrap();
        read(&with_storage(&pickle, "little", &little_endian(&SIX)), &[])
    });
}
