//! Programs built against an older or a newer header work, through `struct_size`.
//!
//! In every test here, `growing.c` fails if a call reads or writes past that size.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::declarations::Declarations;
use crate::support::{self, scenario};
use crate::{header, snapshot};

static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    header::committed();
    support::link(&mut scenario::compile(&["tests/abi/growing.c"]), "growing")
});

struct Growing {
    name: String,
    /// Whether calls fill it, rather than read it.
    output: bool,
    /// The functions that take it, sorted.
    takers: Vec<String>,
    /// Oldest first.
    sizes: Vec<usize>,
}

#[derive(Debug)]
struct Call {
    function: String,
    status: String,
    last_byte: u8,
    message: String,
}

fn growing_structs() -> Vec<Growing> {
    let all = Declarations::parse(header::committed());
    let takers = |ty: String| {
        let found = all.functions.iter().filter(move |function| function.parameters.contains(&ty));
        found.map(|function| function.name.clone())
    };
    // A struct in a list is taken by the functions that take the list's holder.
    let readers = |name: &String| {
        let list = format!("const {name} * const *");
        let holders =
            all.structs.iter().filter(|item| item.fields.iter().any(|field| field.ty == list));
        let names = holders.map(|holder| &holder.name).chain([name]);
        names.flat_map(|name| takers(format!("const {name} *"))).collect::<Vec<_>>()
    };
    let describe = |name: &String| {
        let mut fillers = takers(format!("{name} *")).peekable();
        let output = fillers.peek().is_some();
        let mut takers: Vec<_> = fillers.chain(readers(name)).collect();
        takers.sort();
        Growing { name: name.clone(), output, takers, sizes: snapshot::sizes(name) }
    };
    let growing = all.structs.iter().filter(|item| item.is_growing());
    let described: Vec<_> = growing.map(|item| describe(&item.name)).collect();
    assert!(!described.is_empty());
    described
}

impl Growing {
    /// Makes every call that takes the struct, at `size`. Each must give `status`.
    #[track_caller]
    fn probe(&self, size: usize, fill: u8, status: &str) -> Vec<Call> {
        let mut command = support::program(&PROBE, None);
        command.args([&self.name, &size.to_string(), &fill.to_string()]);
        let parse = |line: &str| {
            let mut columns = line.split('\t').map(String::from);
            let [function, status, byte, message] = [(); 4].map(|()| columns.next().unwrap());
            Call { function, status, last_byte: byte.parse().unwrap(), message }
        };
        let mut calls: Vec<_> = support::run(&mut command).success().lines().map(parse).collect();
        calls.sort_by_key(|call| call.function.clone());
        let made: Vec<_> = calls.iter().map(|call| call.function.as_str()).collect();
        assert_eq!(made, self.takers, "growing.c must make every call that takes {}", self.name);
        for call in &calls {
            assert_eq!(call.status, status, "{} of {size} bytes: {call:?}", self.name);
        }
        calls
    }

    /// A size that a later release might have. It leaves room for a canary before the alignment.
    fn later_size(&self) -> usize {
        self.sizes.last().unwrap() + 12
    }
}

#[test]
fn every_size_that_a_struct_has_had_is_accepted() {
    for item in growing_structs() {
        assert!(!item.sizes.is_empty(), "the snapshot has no size for {}", item.name);
        for &size in &item.sizes {
            item.probe(size, 0, "RADDLE_OK");
        }
    }
}

#[test]
fn one_byte_less_than_the_first_size_is_refused() {
    for item in growing_structs() {
        let size = item.sizes[0] - 1;
        for call in item.probe(size, 0, "RADDLE_ERROR_INVALID_ARGUMENT") {
            assert!(call.message.contains(&format!("struct_size is {size}")), "{call:?}");
        }
    }
}

#[test]
fn a_longer_input_is_accepted_only_if_its_extra_bytes_are_zero() {
    for item in growing_structs().iter().filter(|item| !item.output) {
        item.probe(item.later_size(), 0, "RADDLE_OK");
        for call in item.probe(item.later_size(), 1, "RADDLE_ERROR_UNSUPPORTED") {
            assert!(call.message.contains("struct_size"), "{call:?}");
        }
    }
}

#[test]
fn a_longer_output_is_zeroed_up_to_its_size_and_no_further() {
    for item in growing_structs().iter().filter(|item| item.output) {
        for call in item.probe(item.later_size(), 0xFF, "RADDLE_OK") {
            assert_eq!(call.last_byte, 0, "{call:?}");
        }
    }
}
