//! Reads bytes as operations on a sink, and checks each against a plain model.
//!
//! It needs only `std` and `catchment_core`, so that a fuzz target can include it by path.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};

use catchment_core::{CollectingSink, SinkWriter, Snapshot};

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

trait Payload {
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

struct Machine<P: Payload> {
    sink: CollectingSink<Element<P>>,
    /// The model. Lanes are never removed, and those before `first_lane` were a closed sink's.
    lanes: Vec<Vec<u32>>,
    first_lane: usize,
    writers: Vec<(SinkWriter<Element<P>>, usize)>,
    #[cfg_attr(not(feature = "std"), allow(dead_code))]
    thread_lane: Option<usize>,
    snapshots: Vec<(Snapshot<Element<P>>, Vec<u32>)>,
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
        let (writer, snapshot) = (pick(self.writers.len()), pick(self.snapshots.len()));
        let burst = usize::from(argument) & P::BURST;
        match (operation % 16, writer, snapshot) {
            (code @ 0..=2, Some(writer), _) => {
                let (writer, lane) = &mut self.writers[writer];
                for _ in 0..if code == 0 { burst } else { 1 } {
                    writer.push(Element::new(&mut self.lanes[*lane]));
                }
            }
            (3 | 4, Some(writer), _) => {
                let (writer, lane) = &mut self.writers[writer];
                let mut batch = Vec::new();
                (0..burst).for_each(|_| batch.push(Element::new(&mut self.lanes[*lane])));
                writer.append(&mut batch);
                assert!(batch.is_empty());
            }
            (5, Some(writer), _) => drop(self.writers.swap_remove(writer)),
            #[cfg(feature = "std")]
            (6 | 7, ..) => {
                let lane = self.thread_lane.unwrap_or_else(|| self.new_lane());
                self.thread_lane = Some(lane);
                for _ in 0..=burst / 2 {
                    self.sink.push(Element::new(&mut self.lanes[lane]));
                }
            }
            (8, ..) => self.snapshots.push((self.sink.elements(), self.expected())),
            (9, ..) => {
                let ids = self.expected();
                self.lanes.fill(Vec::new());
                self.snapshots.push((self.sink.clone().take(), ids));
            }
            (10, ..) => {
                self.lanes.fill(Vec::new());
                self.sink.clear();
            }
            (11, _, Some(snapshot)) => {
                let (snapshot, ids) = self.snapshots.swap_remove(snapshot);
                match snapshot.try_into_vec() {
                    Ok(elements) => assert_shows(&elements, &ids),
                    Err(snapshot) => assert_shows(&snapshot, &ids),
                }
            }
            (12, _, Some(snapshot)) => self.snapshots.push(self.snapshots[snapshot].clone()),
            (13, ..) => LEDGER.with_borrow_mut(|ledger| ledger.fuse = Some(argument % 32)),
            (14, ..) if argument < 64 => {
                (self.first_lane, self.thread_lane) = (self.lanes.len(), None);
                std::mem::take(&mut self.sink).close();
            }
            _ => {
                let lane = self.new_lane();
                self.writers.push((self.sink.writer(), lane));
            }
        }
    }

    fn check(&self) {
        let ids = self.expected();
        assert_eq!(self.sink.len(), ids.len());
        assert_eq!(self.sink.is_empty(), ids.is_empty());
        assert_shows(&self.sink.elements(), &ids);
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
        thread_lane: None,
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
