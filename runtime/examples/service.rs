//! A job inside a tokio service.
//!
//! ```sh
//! cargo run --release --features futures --example service < events.jsonl
//! ```

use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{BoxError, CollectIter, DataStream, Environment, Input, OutputTag, Watermarks};
use clap::Parser;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{self, AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::time::{Instant, timeout};

/// After Ctrl-C, input is still read until it has been quiet for this long, or at most for `DRAIN`.
const QUIET: Duration = Duration::from_millis(200);
const DRAIN: Duration = Duration::from_secs(2);

/// Reads JSON lines such as `{"key": "ada", "time": 1200, "amount": 5}` from standard input, where
/// `time` is in milliseconds, and prints each key's total per ten seconds as soon as it is known.
///
/// Lines that cannot be parsed, and events that are over two seconds out of order and have missed
/// their window, go to standard error as dead letters. On Ctrl-C it stops gracefully: every line that
/// it has read ends up in a total or a dead letter.
#[derive(Parser)]
struct Arguments {}

#[derive(Clone, Deserialize, Serialize)]
struct Event {
    key: String,
    time: i64,
    amount: i64,
}

/// The totals and the dead letters, as lines of JSON.
fn pipeline(lines: DataStream<Vec<u8>>) -> (DataStream<String>, DataStream<String>) {
    const UNPARSABLE: OutputTag<Value> = OutputTag::new("unparsable");
    const LATE: OutputTag<Event> = OutputTag::new("late");

    let events = lines.flat_map_into(|line, out| {
        let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&line).trim_ascii();
        match serde_json::from_slice::<Event>(line) {
            Ok(event) => out.push(event),
            Err(_) if line.is_empty() => {}
            Err(error) => {
                let line = String::from_utf8_lossy(line);
                out.push_to(
                    UNPARSABLE,
                    json!({ "dead_letter": line, "reason": error.to_string() }),
                );
            }
        }
    });
    let unparsable = events.side_output(UNPARSABLE);

    let totals = events
        .assign_timestamps(|e| e.time, Watermarks::bounded_out_of_orderness(Duration::from_secs(2)))
        .key_by_ref(|event| event.key.as_str())
        .window(Tumbling::of(Duration::from_secs(10)))
        .side_output_late_data(LATE)
        .sum(|event| i128::from(event.amount));
    let late = totals.side_output(LATE).map(|e| json!({ "dead_letter": e, "reason": "late" }));

    let totals = totals.map(|total| {
        let (key, start, end) = (json!(total.key), total.window.start(), total.window.end());
        format!(r#"{{"key":{key},"start":{start},"end":{end},"total":{}}}"#, total.value)
    });
    (totals, unparsable.union(late).map(|letter| letter.to_string()))
}

fn main() -> Result<(), BoxError> {
    Arguments::parse();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(serve());
    // A read of standard input cannot be cancelled, so do not wait for it.
    runtime.shutdown_background();
    outcome
}

async fn serve() -> Result<(), BoxError> {
    let env = Environment::new();
    let (input, lines) = env.input();
    let (totals, dead_letters) = pipeline(lines);
    let (totals, dead_letters) = (totals.collect_async(), dead_letters.collect_async());
    let job = env.execute_async()?;

    let feeding = async {
        let fed = feed(&input).await;
        job.stop();
        fed
    };
    let (fed, totals, dead_letters) =
        tokio::join!(feeding, print(totals, io::stdout()), print(dead_letters, io::stderr()));
    job.await?;
    totals.and(dead_letters).and(fed)
}

/// Sends lines until standard input ends, or has been drained after Ctrl-C.
async fn feed(input: &Input<Vec<u8>>) -> Result<(), BoxError> {
    let (mut stdin, mut line) = (BufReader::new(io::stdin()), Vec::new());
    let mut interrupt = std::pin::pin!(tokio::signal::ctrl_c());
    let mut deadline = None;
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        // A read that is cut short leaves its bytes in `line`.
        let read = tokio::select! {
            biased;
            signal = &mut interrupt, if deadline.is_none() => {
                signal?;
                deadline = Some(Instant::now() + DRAIN);
                continue;
            }
            read = timeout(deadline.map_or(Duration::MAX, |_| QUIET), stdin.read_until(b'\n', &mut line)) => read,
        };
        match read.unwrap_or(Ok(0))? {
            0 => break,
            _ => input.send_async(std::mem::take(&mut line)).await?,
        }
    }
    line.extend(stdin.buffer());
    for rest in line.split(|&byte| byte == b'\n') {
        input.send_async(rest.to_vec()).await?;
    }
    Ok(())
}

async fn print(
    lines: CollectIter<String>,
    mut to: impl AsyncWrite + Unpin,
) -> Result<(), BoxError> {
    let mut ready = lines.ready_chunks(1024);
    while let Some(lines) = ready.next().await {
        let lines: Vec<String> = lines.into_iter().collect::<Result<_, _>>()?;
        to.write_all((lines.join("\n") + "\n").as_bytes()).await?;
        to.flush().await?;
    }
    Ok(())
}
