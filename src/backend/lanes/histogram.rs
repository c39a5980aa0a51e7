//! Latencies in fixed memory, however many there are.

/// Each power of two is cut into 2^7 buckets, so a bucket's middle is within 0.4% of all it holds.
const STEP_BITS: u32 = 7;
const BUCKETS: usize = ((u64::BITS - STEP_BITS + 1) as usize) << STEP_BITS;

/// In nanoseconds.
pub struct Histogram {
    buckets: Box<[u64]>,
    count: u64,
    most: u64,
}

fn bucket_of(value: u64) -> usize {
    let shift = (value | 1).ilog2().saturating_sub(STEP_BITS);
    ((shift as usize) << STEP_BITS) + (value >> shift) as usize
}

fn middle_of(bucket: usize) -> u64 {
    let shift = (bucket >> STEP_BITS).saturating_sub(1);
    let least = ((bucket - (shift << STEP_BITS)) as u64) << shift;
    least + (1 << shift) / 2
}

impl Histogram {
    pub fn new() -> Self {
        Self { buckets: vec![0; BUCKETS].into(), count: 0, most: 0 }
    }

    pub fn add(&mut self, value: u64) {
        self.buckets[bucket_of(value)] += 1;
        self.count += 1;
        self.most = self.most.max(value);
    }

    pub fn clear(&mut self) {
        self.buckets.fill(0);
        (self.count, self.most) = (0, 0);
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn most(&self) -> u64 {
        self.most
    }

    /// The least value that `percent` of all do not exceed, or 0 if there are none.
    pub fn percentile(&self, percent: u8) -> u64 {
        let rank = (u128::from(self.count) * u128::from(percent)).div_ceil(100) as u64;
        let mut seen = 0;
        let bucket = self.buckets.iter().position(|count| {
            seen += count;
            seen >= rank
        });
        bucket.map_or(self.most, middle_of).min(self.most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buckets_middle_is_within_a_256th_of_every_value_in_it() {
        let edges = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + (1 << bit) / 3]);
        for value in (0..5000).chain(edges).chain([u64::MAX]) {
            assert!(bucket_of(value) < BUCKETS);
            assert!(middle_of(bucket_of(value)).abs_diff(value) <= value / 256, "{value}");
        }
    }

    #[test]
    fn percentiles_go_by_rank_and_the_maximum_is_exact() {
        let mut histogram = Histogram::new();
        (1..=199).chain([1_000_000_007]).for_each(|value| histogram.add(value));
        assert_eq!([50, 99].map(|percent| histogram.percentile(percent)), [100, 198]);
        assert_eq!((histogram.count(), histogram.most()), (200, 1_000_000_007));
    }

    #[test]
    fn no_percentile_passes_the_maximum() {
        let mut histogram = Histogram::new();
        histogram.add(1 << 20);
        assert_eq!(histogram.percentile(50), 1 << 20);
    }

    #[test]
    fn a_cleared_histogram_says_zero_and_forgets() {
        let mut histogram = Histogram::new();
        histogram.add(7);
        histogram.clear();
        assert_eq!([histogram.count(), histogram.percentile(99), histogram.most()], [0; 3]);
        histogram.add(9);
        assert_eq!(histogram.percentile(50), 9);
    }
}
