//! Which task has which tile and chunk: by the shape alone, or by a roster in the workspace.

use std::{ptr, slice};

use super::super::storage::span;
use super::tile::row_tiles;
use crate::ops::attention::roster::{ROSTER_ENTRY_BYTES, SplitRule};
use crate::ops::attention::storage::{Layout, Span};
use crate::ops::attention::{Attention, AttentionArgs, Shape};

/// A sequence's share of a run. That of the sequence after the last has the totals.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub queries: Span,
    pub splits: u32,
    pub first_task: i64,
    pub first_partial: i64,
    /// Of the rows that are finished after the tasks: those that are split, and padding.
    pub first_late_row: i64,
}

const _: () = assert!(size_of::<Entry>() as u64 <= ROSTER_ENTRY_BYTES);

impl Entry {
    pub fn first_late_query(&self) -> i64 {
        if self.splits > 1 { 0 } else { self.queries.length }
    }

    /// The entry that is `count` sequences like this one on.
    fn after(self, op: &Attention, count: i64) -> Self {
        let (Span { length, room, .. }, splits) = (self.queries, i64::from(self.splits));
        let slots = if splits > 1 { splits } else { 0 };
        Self {
            first_task: self.first_task + count * op.kv_heads * row_tiles(op, length) * splits,
            first_partial: self.first_partial + count * length * op.heads * slots,
            first_late_row: self.first_late_row
                + count * (room - self.first_late_query()) * op.heads,
            ..self
        }
    }
}

pub enum Roster<'a> {
    /// Every sequence is like the first.
    Even(&'a Attention, Entry),
    Written(&'a [Entry]),
}

impl<'a> Roster<'a> {
    pub fn even(op: &'a Attention, q_len: i64, splits: u32) -> Self {
        let queries = Span { first: 0, room: q_len, length: q_len, fault: None };
        Self::Even(op, Entry { queries, splits, ..Entry::default() })
    }

    /// # Safety
    /// The tensors are valid, and `workspace` has room for the roster during `'a`.
    pub unsafe fn write(
        op: &Attention,
        args: &AttentionArgs,
        shape: Shape,
        rule: SplitRule,
        workspace: usize,
    ) -> Self {
        let (first, count) =
            (ptr::with_exposed_provenance_mut::<Entry>(workspace), shape.batch as usize + 1);
        // SAFETY: the caller vouches for the room, which is aligned, and it is filled before it is
        // borrowed.
        let entries = unsafe {
            (0..count).for_each(|index| first.add(index).write(Entry::default()));
            slice::from_raw_parts_mut(first, count)
        };
        let (sequences, [queries, keys]) = (&mut entries[..count - 1], args.layouts(shape));
        // SAFETY: the vectors have each sequence.
        let read = |layout: Layout, batch| unsafe { span(layout, batch) };
        let work = |batch, queries: Span| {
            let (keys, together) = (read(keys, batch), queries.length.min(rule.tile_rows.into()));
            let length = if queries.fault.or(keys.fault).is_some() { 0 } else { keys.length };
            (op.kv_heads * row_tiles(op, queries.length), op.mask(args).span(together, length))
        };

        let (mut covered, mut all) = (0, 0i64);
        for (batch, entry) in (0..).zip(&mut *sequences) {
            let mut own = read(queries, batch);
            let has_later_starts = queries.starts.is_some() && batch + 2 < shape.batch;
            if has_later_starts && own.overshoots(read(queries, batch + 2)) {
                own = Span::UNPLACED;
            }
            // Two sequences must never write one row.
            let overlaps = queries.starts.is_some() && own.first < covered;
            entry.queries = if overlaps { Span::UNPLACED } else { own };
            covered = covered.max(own.first + own.room);
            let (tiles, keys) = work(batch, entry.queries);
            all = all.saturating_add(tiles * keys);
        }
        let (mut next, mut left) = (Entry::default(), all);
        for (batch, entry) in (0..).zip(sequences) {
            let (queries, (tiles, keys)) = (entry.queries, work(batch, entry.queries));
            let splits = rule.splits(tiles, queries.length * op.heads, keys, rule.grain(all, left));
            left = left.saturating_sub(tiles * keys);
            *entry = Entry { queries, splits, ..next };
            next = entry.after(op, 1);
        }
        entries[count - 1] = next;
        Self::Written(entries)
    }

    pub fn entry(&self, batch: i64) -> Entry {
        match *self {
            Self::Even(op, first) => first.after(op, batch),
            Self::Written(entries) => entries[batch as usize],
        }
    }

    /// The sequence that has item `number`, given where each entry's items start.
    pub fn find(&self, number: i64, start: impl Fn(&Entry) -> i64) -> (i64, Entry) {
        let batch = match self {
            Self::Even(..) => number / start(&self.entry(1)),
            Self::Written(entries) => entries.partition_point(|it| start(it) <= number) as i64 - 1,
        };
        (batch, self.entry(batch))
    }
}
