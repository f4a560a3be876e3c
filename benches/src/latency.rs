//! How long a record takes from a job's input to its reader, and what an idle job costs.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use catchment::{DataStream, Environment};
use catchment_peers::digest::Digest;
use cpu_time::ProcessTime;

use crate::workload::CATCHMENT;
use crate::{Sample, Scale, Section, Target, Unit, Workload};

const CHANNELS: &[&str] = &["std channels", "crossbeam channels"];

/// A number, and when it was due to be sent.
type Record = (u64, Instant);

/// Something that is running, and passes records on. It ends when `send` is dropped.
struct Pipe {
    send: Box<dyn Fn(Record) + Send>,
    output: Box<dyn Iterator<Item = Record>>,
}

pub(crate) fn section(scale: Scale) -> Section {
    let at_rate = |name, rate, records| {
        let records = scale.of(records);
        let workload = through_pipes(name, Unit::Time, move |pipe| paced(pipe, rate, records));
        Workload { figures: &["median", "p99", "p99.9"], ..workload }
    };
    let pings = scale.of(100);
    Section {
        title: "Latency and idling",
        method: "A record goes from an `Input` through a `map` to a `collect_async` reader, or \
                 over two channels with a thread between them. The keyed job adds an exchange at \
                 parallelism 2. At a fixed rate, latency counts from when a record was due, so a \
                 stalled sender hides nothing. The idle job gets one record each millisecond, from \
                 the thread that reads it. CPU time is the whole process's, while nothing is sent.",
        workloads: vec![
            through_pipes("latency/idle", Unit::Time, move |pipe| ping(pipe, pings))
                .target(Target::Within(2.0, CHANNELS)),
            at_rate("latency/rate=1k", 1_000, 1_000),
            at_rate("latency/rate=1m", 1_000_000, 200_000),
            through_pipes("idle/cpu", Unit::Cpu, idle).target(Target::Within(2.0, CHANNELS)),
        ],
    }
}

fn through_pipes(
    name: &str,
    unit: Unit,
    run: impl Fn(Pipe) -> Sample + Copy + 'static,
) -> Workload {
    let keyed = |records: DataStream<Record>| {
        let routed = records.key_by(|record| record.0).into_stream();
        routed.map(step).set_parallelism(2)
    };
    Workload::new(name, unit)
        .with(CHANNELS[0], move || run(std_channels()))
        .with(CATCHMENT, move || run(job(|records| records.map(step))))
        .with("catchment, keyed", move || run(job(keyed)))
        .with(CHANNELS[1], move || run(crossbeam_channels()))
}

fn step((number, due): Record) -> Record {
    (number + 1, due)
}

fn job(build: impl FnOnce(DataStream<Record>) -> DataStream<Record>) -> Pipe {
    let (input, records) = Environment::new().input();
    let output = build(records).execute_and_collect().unwrap().map(Result::unwrap);
    Pipe { send: Box::new(move |record| input.send(record).unwrap()), output: Box::new(output) }
}

fn std_channels() -> Pipe {
    let ((input, first), (second, output)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || first.iter().try_for_each(|record| second.send(step(record))));
    let send = Box::new(move |record| input.send(record).unwrap());
    Pipe { send, output: Box::new(output.into_iter()) }
}

fn crossbeam_channels() -> Pipe {
    let (input, first) = crossbeam_channel::unbounded();
    let (second, output) = crossbeam_channel::unbounded();
    thread::spawn(move || first.iter().try_for_each(|record| second.send(step(record))));
    let send = Box::new(move |record| input.send(record).unwrap());
    Pipe { send, output: Box::new(output.into_iter()) }
}

/// Sends `records` at `rate` a second, from another thread.
fn paced(Pipe { send, output }: Pipe, rate: u64, records: u64) -> Sample {
    /// A sleep overshoots by less than this.
    const MARGIN: Duration = Duration::from_micros(300);

    let start = Instant::now() + Duration::from_millis(10);
    let sender = thread::spawn(move || {
        for number in 0..records {
            let due = start + Duration::from_nanos(number * 1_000_000_000 / rate);
            while let Some(left) = due.checked_duration_since(Instant::now()) {
                left.checked_sub(MARGIN).map_or_else(thread::yield_now, thread::sleep);
            }
            send((number, due));
        }
    });
    let sample = percentiles(output, records, &[0.5, 0.99, 0.999]);
    sender.join().unwrap();
    sample
}

/// Sends a record when the pipe has gone quiet, and waits for it.
fn ping(Pipe { send, mut output }: Pipe, pings: u64) -> Sample {
    let echoes = (0..pings).map_while(|number| {
        thread::sleep(Duration::from_millis(1));
        send((number, Instant::now()));
        output.next()
    });
    percentiles(echoes, pings, &[0.5])
}

fn percentiles(arrivals: impl Iterator<Item = Record>, expected: u64, ranks: &[f64]) -> Sample {
    let mut seen = Vec::with_capacity(expected as usize);
    seen.extend(arrivals.map(|(number, due)| (due.elapsed(), number)));
    seen.sort_unstable();
    let at = |rank: &f64| seen[(rank * seen.len() as f64).ceil() as usize - 1].0.as_secs_f64();
    let digest = Digest::of(seen.iter().map(|&(_, number)| number));
    Sample { figures: ranks.iter().map(at).collect(), digest }
}

/// The share of a CPU that the process uses after one record has gone through.
fn idle(Pipe { send, mut output }: Pipe) -> Sample {
    send((0, Instant::now()));
    let echo = output.next();
    thread::sleep(Duration::from_millis(20));
    let (cpu, start) = (ProcessTime::now(), Instant::now());
    thread::sleep(Duration::from_millis(200));
    let share = cpu.elapsed().div_duration_f64(start.elapsed());
    drop(send);
    let numbers = echo.into_iter().chain(output).map(|(number, _)| number);
    Sample { figures: vec![share], digest: Digest::of(numbers) }
}
