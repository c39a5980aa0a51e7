//! The states, the rows that each rank gets, and bad rows.

use raddle::capi::*;

use super::{Numbered, drain, real_states};
use crate::harness::*;
use crate::methods::{Case, Encoding, Method, Pairs, every_method};

/// Loads a case's rows from host memory, and judges them as a plain run's are.
fn check_method(suite: &mut Suite, case: Case, batch_rows: i64) {
    let (problem, input, scalars) = (Encoding::new(case), case.input_array(), case.scalars());
    let encoding = raddle_encoder_desc { max_rows: 0, max_width: 0, ..case.desc() };
    let raddle_encoder_args { present, scale, offset, alpha, .. } = scalars;
    let desc = raddle_loader_desc {
        host: input.on_host(),
        batch_rows,
        present,
        scale,
        offset,
        alpha,
        ..Growing::blank()
    };
    suite.case(&case, |device| {
        let loader = Loader::new(&device.target.context, &desc, &encoding)?;
        let (states, ending) = drain(&loader, device)?;
        ending?;
        ensure!(loader.stats()?.rows == case.rows as u64, "the stats count other rows");
        problem.judge(&Outcome { outputs: vec![states], findings: problem.findings() })
    });
}

#[test]
fn every_method_gives_its_states_with_its_options() {
    let tuned = Case {
        big_endian: true,
        pairs: Pairs::List(&[[0, 2], [3, 1]]),
        alpha: Some(0.7),
        scale: Some(0.5),
        offset: Some(-1.0),
        ..Case::new(Method::ZzFeatureMap, Type::F32, 4, 50).with_reps(3)
    };
    let sizes = [(Type::F64, 3, 101, 16), (Type::I16, 14, 5, 2)];
    Suite::run(|suite| {
        for (input, qubits, rows, batch_rows) in sizes {
            for case in every_method(input, qubits, rows) {
                check_method(suite, case, batch_rows);
            }
        }
        check_method(suite, tuned, 7);
    });
}

#[test]
fn host_rows_may_have_any_strides_and_more_axes() {
    let rows = Numbered::new(37, 8);
    Suite::run(|suite| {
        for (layout, shape) in
            DISJOINT.into_iter().flat_map(|l| [(l, &[37, 8][..]), (l, &[37, 2, 4])])
        {
            let array = Array::new(Type::F32, shape, layout, &rows.values);
            let desc = raddle_loader_desc { host: array.on_host(), ..rows.desc(5, 3, 0) };
            suite.case(&(layout, shape), |device| {
                let loader = Loader::new(&device.target.context, &desc, &real_states())?;
                rows.judge(&drain(&loader, device)?.0, 0..37)
            });
        }
    });
}

#[test]
fn batches_of_many_pieces_and_rows_longer_than_a_piece_are_whole() {
    Suite::run(|suite| {
        for (rows, width, batch_rows) in [(2500, 1 << 10, 1100), (3, 1 << 20, 2)] {
            let source = Numbered::npy(rows, width);
            suite.case(&(rows, width), |device| {
                source.judge(&drain(&source.open(device, batch_rows, 5, 0)?, device)?.0, 0..rows)
            });
        }
    });
}

#[test]
fn pinned_rows_skip_staging_and_others_on_a_gpu_do_not() {
    let rows = Numbered::new(100, 16);
    let (pinned, bytes) =
        (Array::new(Type::F64, &[100, 16], &[Twist::Pinned], &rows.values), 12_800);
    on_each_target(|device| {
        let (buffer, pageable) = (pinned.upload(device), rows.desc(16, 0, 0));
        let direct = raddle_loader_desc { host: pinned.view.tensor(&buffer), ..pageable };
        for (desc, staged) in [(direct, 0), (pageable, bytes * u64::from(device.target.is_gpu()))] {
            let loader = Loader::new(&device.target.context, &desc, &real_states())?;
            rows.judge(&drain(&loader, device)?.0, 0..100)?;
            let stats = loader.stats()?;
            let counts = [stats.batches, stats.rows_read, stats.bytes_read, stats.bytes_staged];
            ensure!(counts == [7, 100, bytes, staged], "the stats count {counts:?}");
            let times = [stats.copy_microseconds, stats.encode_microseconds];
            ensure!(times.map(|time| time > 0.0) == [device.target.is_gpu(), true], "{times:?}");
        }
        Ok(())
    });
}

#[test]
fn the_ranks_together_get_each_row_once_under_its_own_number() {
    let sources = [Numbered::new(103, 4), Numbered::npy(3, 4), Numbered::csv(103, 4, |_| false)];
    on_each_target(|device| {
        for source in &sources {
            let mut seen = Vec::new();
            for rank in 0..5 {
                let desc = raddle_loader_desc { rank, world: 5, ..source.desc(8, 2, 0) };
                let loader = Loader::new(&device.target.context, &desc, &real_states())?;
                let (before, promised) = (seen.len(), loader.info()?.rows);
                while let Some(batch) = loader.next(device)? {
                    seen.extend(source.judge_batch(&batch, device)?);
                }
                let own = &seen[before..];
                ensure!(own.is_sorted() && [-1, own.len() as i64].contains(&promised), "{own:?}");
            }
            seen.sort();
            ensure!(seen == Vec::from_iter(0..source.rows), "the ranks got {seen:?}");
        }
        Ok(())
    });
}

#[test]
fn a_bad_row_is_named_by_its_row_in_the_source_and_the_others_are_right() {
    let mut rows = Numbered::new(100_000, 2);
    for row in [70_001, 70_002, 99_999] {
        rows.values[2 * row..][..2].fill(if row == 70_001 { 0.0 } else { f64::NAN });
    }
    let message = "row 70001 has zero norm (the lowest of 3 that are bad)";
    on_each_target(|device| {
        let loader = rows.open(device, 4096, 0, 0)?;
        let (states, ending) = drain(&loader, device)?;
        refused(ending, RADDLE_ERROR_BAD_DATA, message)?;
        judge_bad_state(&Type::F64.decode(&states[16 * 70_001..][..16]), false, true)?;
        rows.judge(&states[16 * 69_000..16 * 70_001], 69_000..70_001)?;
        rows.judge(&states[16 * 70_003..16 * 99_999], 70_003..99_999)?;

        let second_half = raddle_loader_desc { rank: 1, world: 2, ..rows.desc(20_001, 0, 0) };
        let loader = Loader::new(&device.target.context, &second_half, &real_states())?;
        loader.next(device)?;
        loader.check()?;
        loader.next(device)?;
        refused(loader.check(), RADDLE_ERROR_BAD_DATA, "row 70001")?;

        let lenient =
            raddle_encoder_desc { bad_rows: RADDLE_BAD_ROWS_GROUND_STATE, ..real_states() };
        let loader = Loader::new(&device.target.context, &rows.desc(4096, 0, 0), &lenient)?;
        drain(&loader, device)?.1?;
        let raddle_loader_stats { bad_rows, replaced_rows, .. } = loader.stats()?;
        ensure!((bad_rows, replaced_rows) == (0, 3), "{bad_rows} bad, {replaced_rows} replaced");
        Ok(())
    });
}

#[test]
fn the_first_fault_in_a_source_comes_after_every_batch_before_it_and_stays() {
    let source = Numbered::csv(30_000, 4, |row| row >= 25_050);
    on_each_target(|device| {
        let loader = source.open(device, 100, 8, 0)?;
        let (states, ending) = drain(&loader, device)?;
        source.judge(&states, 0..25_000)?;
        refused(ending, RADDLE_ERROR_BAD_SOURCE, "row 25050")?;
        let (_, name) = source.file.as_ref().unwrap();
        refused(loader.next(device), RADDLE_ERROR_BAD_SOURCE, name.to_str().unwrap())
    });
}
