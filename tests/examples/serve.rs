//! The served network's scores, and how the example treats a file that is not the network.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::{outputs, support};

static SERVE: LazyLock<PathBuf> = LazyLock::new(|| support::build("examples_c/serve.c"));
static DIGITS: LazyLock<PathBuf> = LazyLock::new(|| support::source("examples_c/data/digits.csv"));
static WEIGHTS: LazyLock<PathBuf> = LazyLock::new(|| support::source("examples_c/data/mlp.f32"));

/// The whole words that are numbers, in the line that starts with `label`.
#[track_caller]
fn numbers(output: &str, label: &str) -> Vec<f64> {
    let line = output.lines().find_map(|line| line.strip_prefix(label)).expect(output);
    line.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn it_prints_both_scores_and_the_latencies_of_every_request() {
    for output in outputs(&SERVE, &[&DIGITS, &WEIGHTS]) {
        assert_eq!(numbers(&output, "float32 correct:"), [343.0, 360.0]);
        // One image is close to a tie, which a back end's last bits may tip.
        assert!(numbers(&output, "int8 correct:")[0] >= 342.0, "{output}");
        assert!(numbers(&output, "the same answer:")[0] >= 359.0, "{output}");
        assert_eq!(numbers(&output, "requests:")[0], 360.0);
        let latencies = numbers(&output, "latency:");
        assert!(matches!(latencies[..], [p50, p99] if 0.0 < p50 && p50 <= p99), "{output}");
    }
}

#[test]
fn it_refuses_weights_that_are_missing_short_or_long() {
    let weights = fs::read(&*WEIGHTS).unwrap();
    let check = |file: &Path, words: &str| {
        let outcome = support::run(support::program(&SERVE, None).args([&DIGITS, file]));
        assert!(outcome.status.code() == Some(1) && outcome.stderr.contains(words), "{outcome:?}");
    };
    check(&support::scratch().join("missing.f32"), "missing.f32: No such file");
    for bytes in [&weights[1..], &[&weights[..], &[0]].concat()] {
        check(&support::write("misfit.f32", bytes), "it is not the size of the network");
    }
}
