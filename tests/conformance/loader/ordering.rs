//! A slow consumer on its own stream finds each batch as it was handed over.

use raddle::capi::*;

use super::{Numbered, bytes_of};
use crate::harness::*;

const ROWS: i64 = 400;
const WIDTH: i64 = 64;
const ROW_BYTES: usize = 8 * WIDTH as usize;

/// Gathers batches on its stream, each only after about a millisecond of other work.
struct SlowConsumer<'d> {
    device: &'d Device,
    ballast: Buffer<'d>,
    seen: Buffer<'d>,
}

impl<'d> SlowConsumer<'d> {
    fn new(device: &'d Device) -> Self {
        let ballast_bytes = if device.target.is_gpu() { 500 << 20 } else { 1 };
        let [ballast, seen] = [ballast_bytes, ROWS as usize * ROW_BYTES]
            .map(|bytes| Buffer::new(device, RADDLE_MEMORY_DEVICE, bytes));
        Self { device, ballast, seen }
    }

    fn consume(&self, info: &raddle_batch_info) -> Answer {
        (0..6).for_each(|byte| self.ballast.poison(byte));
        let place = self.seen.at(info.first_row as usize * ROW_BYTES);
        self.device.copy(place, info.states.data, bytes_of(info))
    }

    fn check(&self, rows: &Numbered) -> Verdict {
        rows.judge(&self.seen.read(0, self.seen.len), 0..ROWS)
    }
}

/// `take` gets each batch as it was handed to the device's own stream, and the slow consumer.
fn with_other_stream(take: impl Fn(Batch, &SlowConsumer) -> Verdict) {
    let rows = Numbered::new(ROWS, WIDTH);
    on_each_target(|device| {
        let other = Device::new(device.target);
        let (slow, loader) = (SlowConsumer::new(&other), rows.open(device, 13, 3, 4)?);
        while let Some(batch) = loader.next(device)? {
            device.wait()?;
            take(batch, &slow)?;
        }
        slow.check(&rows)
    });
}

#[test]
fn a_batch_is_not_overwritten_before_the_stream_that_it_was_handed_to_has_read_it() {
    let rows = Numbered::new(ROWS, WIDTH);
    on_each_target(|device| {
        let (slow, loader) = (SlowConsumer::new(device), rows.open(device, 13, 3, 4)?);
        let mut buffers = std::collections::BTreeSet::new();
        while let Some(batch) = loader.next(device)? {
            slow.consume(&batch.info()?)?;
            buffers.insert(batch.info()?.states.data);
            batch.delete()?;
        }
        ensure!(buffers.len() <= 2, "31 batches took {} buffers", buffers.len());
        slow.check(&rows)
    });
}

#[test]
fn nor_before_a_stream_that_shares_it() {
    with_other_stream(|batch, slow| Ok(slow.consume(&batch.share(slow.device)?.info()?)?));
}

#[test]
fn nor_before_the_stream_that_its_release_names() {
    with_other_stream(|batch, slow| {
        slow.consume(&batch.info()?)?;
        Ok(batch.release(slow.device)?)
    });
}

#[test]
fn the_callers_buffer_is_written_in_order_with_its_stream() {
    let rows = Numbered::new(ROWS, WIDTH);
    on_each_target(|device| {
        let (slow, loader) = (SlowConsumer::new(device), rows.open(device, 13, 3, 4)?);
        let view = View::new(Type::F64, &[13, WIDTH], &[]);
        let output = view.allocate(device);
        while let info @ raddle_batch_info { rows: 1.., .. } =
            loader.next_into(&view.tensor(&output), device)?
        {
            slow.consume(&info)?;
            output.poison(NAN_POISON);
        }
        slow.check(&rows)
    });
}

#[test]
fn the_callers_buffer_may_have_any_strides_and_only_the_batchs_rows_are_written() {
    let rows = Numbered::new(7, 4);
    Suite::run(|suite| {
        for layout in DISJOINT {
            suite.case(&layout, |device| {
                let (loader, view) =
                    (rows.open(device, 5, 0, 0)?, View::new(Type::F64, &[6, 4], layout));
                let output = view.allocate(device);
                for expected in [0..5, 5..7, 0..0] {
                    output.poison(FINITE_POISON);
                    let info = loader.next_into(&view.tensor(&output), device)?;
                    let found = info.first_row..info.first_row + info.rows;
                    ensure!(found == expected, "the batch has the rows {found:?}");
                    let all = view.download(&output, FINITE_POISON)?;
                    let (written, rest) = all.split_at(32 * info.rows as usize);
                    ensure!(rest.iter().all(|&byte| byte == FINITE_POISON), "more was written");
                    rows.judge(written, expected)?;
                }
                Ok(())
            });
        }
    });
}
