//! Sorting times by their digits, and only as far as is needed.

use alloc::vec::Vec;
use core::{iter, mem};

const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = i64::BITS.div_ceil(DIGIT_BITS) as usize;

/// Ends a list of nodes.
const NONE: u32 = u32::MAX;

/// Pairs of a time and a slot, in a hierarchical timing wheel.
///
/// An entry's level is the highest digit in which its time differs from the cursor, and its bucket
/// is the value of that digit. So the first bucket of the lowest level has the earliest entry. When
/// that is taken, the cursor moves to it, and the rest of the bucket falls to lower levels. An
/// entry thus moves once per digit of its delay at most, however many others there are.
pub(super) struct Wheel {
    /// The time that was last taken. No entry is earlier.
    cursor: i64,
    /// A bit for each level that has entries.
    used_levels: u32,
    /// For each level, a bit for each bucket that has entries.
    used_buckets: [u64; LEVELS],
    /// The first node of each bucket.
    heads: [u32; LEVELS * DIGITS],
    /// The earliest time in each bucket, or `i64::MAX`.
    earliest: [i64; LEVELS * DIGITS],
    nodes: Vec<Node>,
    /// The first unused node.
    free: u32,
}

#[derive(Clone, Copy)]
struct Node {
    time: i64,
    slot: u32,
    next: u32,
}

impl Wheel {
    pub(super) fn new() -> Self {
        Self {
            cursor: i64::MIN,
            used_levels: 0,
            used_buckets: [0; LEVELS],
            heads: [NONE; LEVELS * DIGITS],
            earliest: [i64::MAX; LEVELS * DIGITS],
            nodes: Vec::new(),
            free: NONE,
        }
    }

    /// Whether `time` may be pushed.
    #[inline]
    pub(super) fn accepts(&self, time: i64) -> bool {
        time >= self.cursor
    }

    #[inline(always)]
    pub(super) fn push(&mut self, time: i64, slot: u32) {
        debug_assert!(self.accepts(time));
        let node = Node { time, slot, next: NONE };
        let index = match self.nodes.get_mut(self.free as usize) {
            Some(unused) => mem::replace(&mut self.free, mem::replace(unused, node).next),
            None => {
                assert!(self.nodes.len() < NONE as usize, "fewer than 2^32 times are scheduled");
                self.nodes.push(node);
                (self.nodes.len() - 1) as u32
            }
        };
        self.file(index);
    }

    /// The earliest time.
    #[inline]
    pub(super) fn next(&self) -> Option<i64> {
        self.first_bucket().map(|bucket| self.earliest[bucket])
    }

    /// Removes an entry of the earliest time.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<(i64, u32)> {
        let mut bucket = self.first_bucket()?;
        self.cursor = self.earliest[bucket];
        if bucket >= DIGITS {
            let mut index = self.heads[bucket];
            self.clear(bucket);
            while index != NONE {
                index = self.file(index);
            }
            bucket = self.bucket_of(self.cursor);
        }
        // On the lowest level, the entries of a bucket have the same time.
        let index = self.heads[bucket];
        let node = &mut self.nodes[index as usize];
        let entry = (node.time, node.slot);
        self.heads[bucket] = mem::replace(&mut node.next, self.free);
        self.free = index;
        if self.heads[bucket] == NONE {
            self.clear(bucket);
        }
        Some(entry)
    }

    /// Moves all entries to `list`. It then accepts any time again.
    pub(super) fn empty_into(&mut self, list: &mut Vec<(i64, u32)>) {
        list.extend(iter::from_fn(|| self.pop()));
        self.cursor = i64::MIN;
    }

    /// Puts a node at the head of its bucket. Returns the node that followed it before.
    #[inline(always)]
    fn file(&mut self, index: u32) -> u32 {
        let time = self.nodes[index as usize].time;
        let bucket = self.bucket_of(time);
        self.used_levels |= 1 << (bucket / DIGITS);
        self.used_buckets[bucket / DIGITS] |= 1 << (bucket % DIGITS);
        self.earliest[bucket] = self.earliest[bucket].min(time);
        let head = mem::replace(&mut self.heads[bucket], index);
        mem::replace(&mut self.nodes[index as usize].next, head)
    }

    #[inline(always)]
    fn clear(&mut self, bucket: usize) {
        let level = bucket / DIGITS;
        self.heads[bucket] = NONE;
        self.earliest[bucket] = i64::MAX;
        self.used_buckets[level] &= !(1 << (bucket % DIGITS));
        self.used_levels &= !(u32::from(self.used_buckets[level] == 0) << level);
    }

    #[inline(always)]
    fn bucket_of(&self, time: i64) -> usize {
        let level = ((time ^ self.cursor).cast_unsigned() | 1).ilog2() / DIGIT_BITS;
        // With the sign flipped, the digits are in the order of the times.
        let digits = (time ^ i64::MIN).cast_unsigned();
        level as usize * DIGITS + (digits >> (level * DIGIT_BITS)) as usize % DIGITS
    }

    #[inline(always)]
    fn first_bucket(&self) -> Option<usize> {
        let level = self.used_levels.trailing_zeros() as usize;
        Some(level * DIGITS + self.used_buckets.get(level)?.trailing_zeros() as usize)
    }
}
