//! The gate: `snapshot.txt` lists what programs may rely on, and is only ever appended to.
//!
//! A line with `>=` gives a number that may grow. Fields named `reserved` have no line, since a
//! release may put them to use; the size and the other offsets hold their place.

use std::fs;
use std::sync::LazyLock;

use crate::declarations::{Declarations, Function, Typed};
use crate::{header, support};

/// One line for each fact about `header`. The numbers are the C compiler's.
fn facts(name: &str, header: &str) -> Vec<String> {
    let all = Declarations::parse(header);
    let text = |line: String| format!("puts({line:?});");
    let number =
        |line: String, value: &str| format!("printf(\"{line} %lld\\n\", (long long)({value}));");
    let relation = |grows| if grows { ">=" } else { "=" };
    let mut prints = Vec::new();
    for name in &all.constants {
        prints.push(number(
            format!("constant {name} {}", relation(name == "RADDLE_ABI_MINOR")),
            name,
        ));
    }
    prints.extend(all.aliases.iter().map(|Typed { name, ty }| text(format!("type {name} = {ty}"))));
    prints.extend(all.handles.iter().map(|name| text(format!("handle {name}"))));
    for item in &all.structs {
        let owner = &item.name;
        let size = format!("size {owner} {}", relation(item.is_growing()));
        prints.push(number(size, &format!("sizeof({owner})")));
        for Typed { name, ty } in item.fields.iter().filter(|field| field.name != "reserved") {
            prints.push(number(
                format!("field {owner}.{name}: {ty} at"),
                &format!("offsetof({owner}, {name})"),
            ));
        }
    }
    for Function { name, returns, parameters } in &all.functions {
        prints.push(text(format!("function {name}({}): {returns}", parameters.join(", "))));
    }
    let source = format!(
        "{header}\n#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{}\n}}\n",
        prints.join("\n")
    );
    let source = support::write(&format!("{name}.c"), source);
    let program = support::link(support::compiler("c11").arg(source), name);
    support::run(&mut support::program(&program, None))
        .success()
        .lines()
        .map(String::from)
        .collect()
}

static FACTS: LazyLock<Vec<String>> = LazyLock::new(|| facts("facts", header::committed()));

/// The snapshot's text, after any update.
fn committed() -> &'static str {
    static TEXT: LazyLock<String> = LazyLock::new(|| {
        let path = support::source("tests/abi/snapshot.txt");
        if header::updating() {
            fs::write(&path, extended(&fs::read_to_string(&path).unwrap(), &FACTS)).unwrap();
        }
        fs::read_to_string(path).unwrap()
    });
    &TEXT
}

fn lower_bound(line: &str) -> Option<(&str, usize)> {
    line.split_once(" >= ").map(|(subject, least)| (subject, least.parse().unwrap()))
}

/// Every size that a growing struct has had, oldest first.
pub fn sizes(name: &str) -> Vec<usize> {
    let bounds = committed().lines().filter_map(lower_bound);
    let own = bounds.filter(|(subject, _)| subject.strip_prefix("size ") == Some(name));
    own.map(|(_, size)| size).collect()
}

/// The snapshot's lines that no longer hold.
fn broken<'a>(snapshot: &'a str, facts: &[String]) -> Vec<&'a str> {
    let implies = |fact: &str, line: &str| match (lower_bound(fact), lower_bound(line)) {
        (Some((subject, now)), Some((same, then))) => subject == same && now >= then,
        _ => fact == line,
    };
    let promises = snapshot.lines().filter(|line| !line.starts_with('#'));
    promises.filter(|line| !facts.iter().any(|fact| implies(fact, line))).collect()
}

/// The facts that the snapshot lacks.
fn unlisted<'a>(snapshot: &str, facts: &'a [String]) -> Vec<&'a str> {
    let facts = facts.iter().map(String::as_str);
    facts.filter(|&fact| !snapshot.lines().any(|line| line == fact)).collect()
}

/// The snapshot with the new facts at its end. A header that breaks it adds nothing.
fn extended(snapshot: &str, facts: &[String]) -> String {
    let new = if broken(snapshot, facts).is_empty() { unlisted(snapshot, facts) } else { vec![] };
    snapshot.lines().chain(new).flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn every_line_of_the_snapshot_still_holds() {
    let broken = broken(committed(), &FACTS);
    assert!(broken.is_empty(), "the header breaks the ABI:\n{}", broken.join("\n"));
}

#[test]
fn all_that_the_header_declares_is_in_the_snapshot() {
    let new = unlisted(committed(), &FACTS);
    assert!(new.is_empty(), "run `make header` to add these to the snapshot:\n{}", new.join("\n"));
}

#[test]
fn the_gate_catches_each_kind_of_break_and_an_update_cannot_hide_it() {
    let check = |from: &str, to: &str, line: &str| {
        let facts = facts("broken", &header::edited(from, to));
        let broken = broken(committed(), &facts);
        assert!(broken.contains(&line), "{to:?} broke {broken:?}");
        assert_eq!(extended(committed(), &facts), committed());
    };
    check(
        "RADDLE_ERROR_BAD_DATA 7",
        "RADDLE_ERROR_BAD_DATA 17",
        "constant RADDLE_ERROR_BAD_DATA = 7",
    );
    check("#define RADDLE_TIER_SM80 2", "", "constant RADDLE_TIER_SM80 = 2");
    check(
        "raddle_status_name(raddle_status status)",
        "raddle_status_name(int64_t status)",
        "function raddle_status_name(raddle_status): const char *",
    );
    check(
        "int64_t shape[8];",
        "int64_t first; int64_t shape[8];",
        "field raddle_tensor.shape: int64_t[8] at 24",
    );
    check(
        "int64_t pair_count;",
        "double pair_count;",
        "field raddle_encoder_desc.pair_count: int64_t at 64",
    );
    check("} raddle_report;", "uint64_t more;\n} raddle_report;", "size raddle_report = 64");
    check("uint32_t raddle_tier;", "int32_t raddle_tier;", "type raddle_tier = uint32_t");
}

#[test]
fn an_addition_passes_the_gate_and_an_update_appends_it() {
    let more = "uint64_t more;\n} raddle_choice;\n\
                #define RADDLE_MORE 3\nRADDLE_API void raddle_more(void);";
    let facts = facts("grown", &header::edited("} raddle_choice;", more));
    let size = sizes("raddle_choice").pop().unwrap();
    let updated = extended(committed(), &facts);
    let added: Vec<_> = updated.strip_prefix(committed()).unwrap().lines().collect();
    let expected = [
        "constant RADDLE_MORE = 3",
        &format!("size raddle_choice >= {}", size + 8),
        &format!("field raddle_choice.more: uint64_t at {size}"),
        "function raddle_more(): void",
    ];
    assert_eq!(added, expected);
    assert_eq!(broken(&updated, &FACTS), expected, "what was added can never be taken away");
}
