//! Windows that start at multiples of their slide, through renoir's interface for custom windows.

use renoir::operator::window::{WindowAccumulator, WindowDescription, WindowManager, WindowResult};
use renoir::operator::{Data, StreamElement};

/// Windows of `size` milliseconds, one every `slide`. A result has its window's last time.
#[derive(Clone, Copy)]
pub(super) struct Aligned {
    pub(super) size: i64,
    pub(super) slide: i64,
}

impl Aligned {
    pub(super) fn tumbling(size: i64) -> Self {
        Self { size, slide: size }
    }
}

impl<T: Data> WindowDescription<T> for Aligned {
    type Manager<A: WindowAccumulator<In = T>> = OfOneKey<A>;

    fn build<A: WindowAccumulator<In = T>>(&self, empty: A) -> OfOneKey<A> {
        OfOneKey { shape: *self, empty, open: Vec::new() }
    }
}

#[derive(Clone)]
pub(super) struct OfOneKey<A> {
    shape: Aligned,
    empty: A,
    /// Each window's last time and contents, in order of time.
    open: Vec<(i64, A)>,
}

impl<A: WindowAccumulator> OfOneKey<A> {
    #[inline]
    fn add(&mut self, record: &A::In, time: i64) {
        let Aligned { size, slide } = self.shape;
        let mut last = time - time.rem_euclid(slide) + size - 1;
        let mut after = self.open.len();
        while last >= time {
            let before = self.open[..after].iter().rposition(|window| window.0 <= last);
            after = match before {
                Some(found) if self.open[found].0 == last => found,
                _ => {
                    let place = before.map_or(0, |before| before + 1);
                    self.open.insert(place, (last, self.empty.clone()));
                    place
                }
            };
            self.open[after].1.process(record);
            last -= slide;
        }
    }
}

impl<A: WindowAccumulator> WindowManager for OfOneKey<A> {
    type In = A::In;
    type Out = A::Out;
    type Output = Vec<WindowResult<A::Out>>;

    #[inline]
    fn process(&mut self, element: StreamElement<A::In>) -> Self::Output {
        let watermark = match element {
            StreamElement::Timestamped(record, time) => {
                self.add(&record, time);
                return Vec::new();
            }
            StreamElement::Watermark(time) => time,
            StreamElement::FlushAndRestart | StreamElement::Terminate => i64::MAX,
            StreamElement::FlushBatch => return Vec::new(),
            StreamElement::Item(_) => unreachable!("the stream has timestamps"),
        };
        let due = self.open.partition_point(|window| window.0 <= watermark);
        let result =
            |(last, contents): (i64, A)| WindowResult::Timestamped(contents.output(), last);
        self.open.drain(..due).map(result).collect()
    }

    fn recycle(&self) -> bool {
        self.open.is_empty()
    }
}
