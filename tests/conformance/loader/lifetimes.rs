//! Ending a loader and its batches in any order, and the memory that they take.

use std::process::Command;
use std::{env, fs, thread};

use raddle::capi::*;

use super::{Numbered, real_states};
use crate::harness::*;

#[test]
fn a_batch_outlives_its_loader_and_context_and_any_thread_may_delete_it() {
    let rows = Numbered::new(100, 8);
    on_each_target(|device| {
        let context = device.target.fresh_context()?;
        let loader = Loader::new(&context, &rows.desc(9, 2, 2), &real_states())?;
        let batches = [loader.next(device)?, loader.next(device)?, loader.next(device)?];
        drop((loader, context));
        for batch in batches.map(Option::unwrap) {
            rows.judge_batch(&batch, device)?;
            let states = batch.info()?.states;
            ensure!(batch.dlpack_view()? == states, "DLPack shows another tensor");
            ensure!(states.device_type == device.target.info.device_type, "it is tagged wrongly");
            thread::spawn(|| batch.delete()).join().unwrap()?;
        }
        Ok(())
    });
}

#[test]
fn loaders_that_are_dropped_midway_give_every_buffer_back() {
    let rows = Numbered::new(200, 8);
    on_each_target(|device| {
        let context = device.target.fresh_context()?;
        let pass = |batches: usize| {
            let loader = Loader::new(&context, &rows.desc(10, 1, 3), &real_states())?;
            (0..batches).try_for_each(|_| loader.next(device).map(drop))
        };
        pass(21)?;
        let whole = context.trim()?;
        ensure!((whole > 0) == device.target.is_gpu(), "the context kept {whole} bytes");
        (0..=21).try_for_each(pass)?;
        let kept = [context.trim()?, context.trim()?];
        ensure!(kept == [whole, 0], "one pass leaves {whole} bytes, but many {kept:?}");
        Ok(())
    });
}

#[test]
fn another_thread_can_follow_the_progress_and_cancel_an_endless_job() {
    let rows = Numbered::new(1, 8);
    on_each_target(|device| {
        let mut endless = rows.desc(16, 3, 0);
        (endless.host.shape[0], endless.host.strides[0]) = (1 << 50, 0);
        let loader = Loader::new(&device.target.context, &endless, &real_states())?;
        let first = loader.next(device)?.unwrap();
        let watch = || {
            while loader.stats()?.rows < 1000 {
                thread::yield_now();
            }
            loader.cancel()
        };
        let ending = thread::scope(|scope| {
            scope.spawn(watch);
            std::iter::repeat_with(|| loader.next(device)).find(Result::is_err).unwrap()
        });
        refused(ending, RADDLE_ERROR_CANCELLED, "cancelled")?;
        rows.judge(&super::download(&first.info()?, device)?[..64], 0..1)
    });
}

#[test]
fn threads_that_share_a_loader_get_each_batch_once() {
    let rows = Numbered::new(1000, 8);
    on_each_target(|device| {
        let (loader, target) = (rows.open(device, 7, 3, 0)?, device.target);
        let work = || -> Verdict<Vec<i64>> {
            let (own, mut seen) = (Device::new(target), Vec::new());
            while let Some(batch) = loader.next(&own)? {
                seen.extend(rows.judge_batch(&batch, &own)?);
            }
            Ok(seen)
        };
        let shares =
            thread::scope(|scope| [(); 3].map(|()| scope.spawn(work)).map(|t| t.join().unwrap()));
        let mut seen = shares.into_iter().collect::<Verdict<Vec<_>>>()?.concat();
        seen.sort();
        ensure!(seen == Vec::from_iter(0..1000), "the threads got {} rows", seen.len());
        Ok(())
    });
}

/// The most that the process has had resident, in KiB.
fn peak_resident() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// The peak belongs to the whole process, so this runs in one of its own.
#[test]
#[ignore = "the next test runs it"]
fn measure_peak_memory() {
    let files = [Numbered::npy(512, 1 << 10), Numbered::npy(5120, 1 << 10)];
    on_each_target(|device| {
        let context = device.target.fresh_context()?;
        let peaks = |file: &Numbered| -> Verdict<[f64; 2]> {
            let loader = Loader::new(&context, &file.desc(32, 1, 0), &real_states())?;
            while loader.next(device)?.is_some() {}
            drop(loader);
            Ok([peak_resident(), context.trim()? as f64])
        };
        let (short, long) = (peaks(&files[0])?, peaks(&files[1])?);
        let grows = |kind: usize| long[kind] > 1.1 * short[kind];
        ensure!(!grows(0) && !grows(1), "KiB resident and bytes of buffers: {short:?}, {long:?}");
        Ok(())
    });
}

#[test]
fn a_file_ten_times_as_long_takes_the_same_peak_memory() {
    let mut child = Command::new(env::current_exe().unwrap());
    let output =
        child.args(["--ignored", "loader::lifetimes::measure_peak_memory"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
}
