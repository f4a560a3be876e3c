//! Reads bytes as operations on a sink, and checks each against a plain model.
//!
//! It needs only `std` and `catchment_core`, so that a fuzz target can include it by path.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use catchment_core::{CollectingSink, SinkCursor, SinkRefiller, SinkWriter, Snapshot};

/// The first byte picks the type of element. Each pair after it is an operation and its argument.
pub(crate) fn run(program: &[u8]) {
    let Some((kind, program)) = program.split_first() else {
        return;
    };
    match kind % 5 {
        0 => run_with::<()>(program),
        1 => run_with::<u32>(program),
        2 => run_with::<Box<u32>>(program),
        3 => run_with::<OverAligned>(program),
        _ => run_with::<Huge>(program),
    }
}

trait Payload: Send + Sync {
    /// A long run of pushes: enough to cross several segments.
    const BURST: usize = 255;

    fn new(id: u32) -> Self;
    /// `None` if there is no room for one.
    fn id(&self) -> Option<u32>;
}

impl Payload for () {
    fn new(_: u32) {}
    fn id(&self) -> Option<u32> {
        None
    }
}

impl Payload for u32 {
    fn new(id: u32) -> Self {
        id
    }
    fn id(&self) -> Option<u32> {
        Some(*self)
    }
}

impl Payload for Box<u32> {
    fn new(id: u32) -> Self {
        Box::new(id)
    }
    fn id(&self) -> Option<u32> {
        Some(**self)
    }
}

#[repr(align(1024))]
struct OverAligned(u32);

impl Payload for OverAligned {
    const BURST: usize = 31;

    fn new(id: u32) -> Self {
        Self(id)
    }
    fn id(&self) -> Option<u32> {
        assert!(std::hint::black_box(&raw const *self).is_aligned());
        Some(self.0)
    }
}

/// A burst of these is large enough for `append` to adopt.
struct Huge([u32; 15_000]);

impl Payload for Huge {
    const BURST: usize = 31;

    fn new(id: u32) -> Self {
        let mut words = [0; 15_000];
        (words[0], words[14_999]) = (id, id);
        Self(words)
    }
    fn id(&self) -> Option<u32> {
        assert_eq!(self.0[0], self.0[14_999]);
        Some(self.0[0])
    }
}

#[derive(Default)]
struct Ledger {
    /// By id.
    is_dropped: Vec<bool>,
    drops: usize,
    /// How many more drops succeed before one panics.
    fuse: Option<u8>,
}

thread_local!(static LEDGER: RefCell<Ledger> = RefCell::default());

struct PlannedPanic;

struct Element<P: Payload>(P);

impl<P: Payload> Element<P> {
    /// Makes an element and notes it in a lane of the model.
    fn new(lane: &mut Vec<u32>) -> Self {
        LEDGER.with_borrow_mut(|ledger| {
            let id = u32::try_from(ledger.is_dropped.len()).unwrap();
            ledger.is_dropped.push(false);
            lane.push(id);
            Self(P::new(id))
        })
    }
}

impl<P: Payload> Drop for Element<P> {
    fn drop(&mut self) {
        let fuse = LEDGER.with_borrow_mut(|ledger| {
            if let Some(id) = self.0.id() {
                assert!(!ledger.is_dropped[id as usize], "{id} was dropped twice");
                ledger.is_dropped[id as usize] = true;
            }
            ledger.drops += 1;
            let fuse = ledger.fuse;
            ledger.fuse = fuse.and_then(|fuse| fuse.checked_sub(1));
            fuse
        });
        if fuse == Some(0) {
            // Unlike `panic!`, this skips the hook, through which a fuzzer would report a crash.
            panic::resume_unwind(Box::new(PlannedPanic));
        }
    }
}

fn assert_shows<'a, P: Payload + 'a>(
    elements: impl IntoIterator<Item = &'a Element<P>, IntoIter: ExactSizeIterator>,
    ids: &[u32],
) {
    let elements = elements.into_iter();
    assert_eq!(elements.len(), ids.len());
    LEDGER.with_borrow(|ledger| {
        let mut ids = ids.iter();
        for element in elements {
            let id = *ids.next().expect("more elements than the length");
            assert!(element.0.id().is_none_or(|found| found == id));
            assert!(!ledger.is_dropped[id as usize], "{id} was dropped early");
        }
        assert_eq!(ids.next(), None);
    });
}

struct Writer<P: Payload> {
    writer: SinkWriter<Element<P>>,
    refiller: Option<(SinkRefiller<Element<P>>, usize)>,
    lane: usize,
    /// How many elements must fit without allocating.
    promised: usize,
}

struct Cursor<P: Payload> {
    cursor: SinkCursor<Element<P>>,
    /// Ids rise, so it has passed those below this one.
    next_id: u32,
}

struct Machine<P: Payload> {
    sink: CollectingSink<Element<P>>,
    /// The model. Lanes are never removed, and those before `first_lane` were a closed sink's.
    lanes: Vec<Vec<u32>>,
    first_lane: usize,
    writers: Vec<Writer<P>>,
    #[cfg_attr(not(feature = "std"), allow(dead_code))]
    push_lane: Option<usize>,
    cursors: Vec<Cursor<P>>,
    snapshots: Vec<(Snapshot<Element<P>>, Vec<u32>)>,
}

impl<P: Payload> Writer<P> {
    fn step(&mut self, operation: u8, count: usize, lane: &mut Vec<u32>) {
        let promised = self.promised;
        self.promised = promised.saturating_sub(count);
        match operation {
            0 => (0..count).for_each(|_| self.writer.push(Element::new(lane))),
            1 => {
                let mut batch = Vec::from_iter((0..count).map(|_| Element::new(lane)));
                // A batch that is adopted abandons room.
                self.promised = 0;
                self.writer.append(&mut batch);
                assert!(batch.is_empty());
            }
            2 => {
                for pushed in 0..count {
                    if let Err(_refused) = self.writer.push_within_capacity(Element::new(lane)) {
                        lane.pop();
                        assert!(pushed >= promised, "{promised} were promised, and {pushed} fit");
                        break;
                    }
                }
            }
            3 => {
                self.writer.try_reserve(count).unwrap();
                self.promised = count;
            }
            _ => match &mut self.refiller {
                Some((refiller, capacity)) if count > 3 => {
                    refiller.try_refill().unwrap();
                    self.promised = *capacity;
                }
                _ => {
                    self.promised = 0;
                    self.refiller = Some((self.writer.try_refiller(count).unwrap(), count));
                    self.promised = count;
                }
            },
        }
    }
}

impl<P: Payload> Machine<P> {
    fn expected(&self) -> Vec<u32> {
        self.lanes[self.first_lane..].concat()
    }

    fn new_lane(&mut self) -> usize {
        self.lanes.push(Vec::new());
        self.lanes.len() - 1
    }

    /// The model changes first, because the sink changes before it drops anything.
    fn step(&mut self, operation: u8, argument: u8) {
        let pick = |len: usize| usize::from(argument).checked_rem(len);
        let writer = pick(self.writers.len());
        let snapshot = pick(self.snapshots.len());
        let burst = usize::from(argument) & P::BURST;
        match (operation % 26, writer, snapshot) {
            (code @ 0..10, Some(writer), _) => {
                let writer = &mut self.writers[writer];
                let count = if code < 5 { burst } else { burst % 5 };
                writer.step(code % 5, count, &mut self.lanes[writer.lane]);
            }
            (10 | 11, Some(writer), _) => drop(self.writers.swap_remove(writer)),
            #[cfg(feature = "std")]
            (code @ (12 | 13), ..) => self.push(burst / 2 + 1, code == 12),
            (14, ..) => self.snapshots.push((self.sink.elements(), self.expected())),
            (15, ..) => {
                let ids = self.expected();
                self.lanes.fill(Vec::new());
                self.snapshots.push((self.sink.clone().take(), ids));
            }
            (16, ..) => {
                self.lanes.fill(Vec::new());
                self.sink.clear();
            }
            (17, _, Some(snapshot)) => {
                let (snapshot, ids) = self.snapshots.swap_remove(snapshot);
                match snapshot.try_into_vec() {
                    Ok(elements) => assert_shows(&elements, &ids),
                    Err(snapshot) => assert_shows(&snapshot, &ids),
                }
            }
            (18, _, Some(snapshot)) => self.snapshots.push(self.snapshots[snapshot].clone()),
            (19, _, Some(snapshot)) => {
                let (snapshot, ids) = self.snapshots.swap_remove(snapshot);
                let range = ids.len() * burst / 512..ids.len() - ids.len() / 5;
                self.snapshots.push((snapshot.slice(range.clone()), ids[range].to_vec()));
            }
            (20 | 21, ..) => self.read(usize::from(argument % 3)),
            (22, ..) => LEDGER.with_borrow_mut(|ledger| ledger.fuse = Some(argument % 32)),
            (23, ..) if argument < 64 => {
                self.first_lane = self.lanes.len();
                self.push_lane = None;
                self.cursors.clear();
                std::mem::take(&mut self.sink).close();
            }
            _ => {
                let lane = self.new_lane();
                let writer = self.sink.writer();
                self.writers.push(Writer { writer, refiller: None, lane, promised: 0 });
            }
        }
    }

    /// Calls `push` on this thread, or on one that ends afterwards.
    #[cfg(feature = "std")]
    fn push(&mut self, count: usize, on_this_thread: bool) {
        let lane = self.push_lane.unwrap_or_else(|| self.new_lane());
        self.push_lane = Some(lane);
        let elements = (0..count).map(|_| Element::new(&mut self.lanes[lane]));
        if on_this_thread {
            elements.for_each(|element| self.sink.push(element));
        } else {
            let elements = Vec::from_iter(elements);
            let push = || elements.into_iter().for_each(|element| self.sink.push(element));
            std::thread::scope(|scope| scope.spawn(push).join().unwrap());
        }
    }

    fn read(&mut self, cursor: usize) {
        while self.cursors.len() <= cursor {
            self.cursors.push(Cursor { cursor: self.sink.cursor(), next_id: 0 });
        }
        let mut ids = self.expected();
        let Cursor { cursor, next_id } = &mut self.cursors[cursor];
        ids.retain(|id| id >= next_id);
        *next_id = ids.iter().max().map_or(*next_id, |last| last + 1);
        self.snapshots.push((cursor.read(), ids));
    }

    fn check(&self) {
        let ids = self.expected();
        assert_eq!(self.sink.len(), ids.len());
        assert_eq!(self.sink.is_empty(), ids.is_empty());
        assert_shows(&self.sink.elements(), &ids);
        if let Some((snapshot, ids)) = self.snapshots.last() {
            assert_shows(snapshot, ids);
        }
    }
}

fn allow_planned_panic(operation: impl FnOnce()) {
    match panic::catch_unwind(AssertUnwindSafe(operation)) {
        Err(payload) if !payload.is::<PlannedPanic>() => panic::resume_unwind(payload),
        _ => {}
    }
}

fn run_with<P: Payload>(program: &[u8]) {
    LEDGER.take();
    let mut machine = Machine::<P> {
        sink: CollectingSink::new(),
        lanes: Vec::new(),
        first_lane: 0,
        writers: Vec::new(),
        push_lane: None,
        cursors: Vec::new(),
        snapshots: Vec::new(),
    };
    // The limit bounds the memory of huge elements.
    for pair in program.chunks_exact(2).take(200) {
        allow_planned_panic(|| machine.step(pair[0], pair[1]));
        machine.check();
    }
    for (snapshot, ids) in &machine.snapshots {
        assert_shows(snapshot, ids);
    }
    allow_planned_panic(|| drop(machine));
    let ledger = LEDGER.take();
    assert_eq!(ledger.drops, ledger.is_dropped.len(), "drops and elements");
}
