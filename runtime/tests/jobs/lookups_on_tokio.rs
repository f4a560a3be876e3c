//! `map_async`, with tokio's timers and sockets.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use catchment::{DataStream, Environment};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Barrier;
use tokio::time::sleep;

use crate::support::{DEADLINE, sorted, within_deadline};

const AT_ONCE: usize = 20;

fn runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

/// An environment whose workers are inside `runtime`.
fn entering(runtime: &Runtime) -> Environment {
    let tokio = runtime.handle().clone();
    Environment::new().set_wait_timeout(DEADLINE).set_thread_spawner(move |worker| {
        let tokio = tokio.clone();
        thread::Builder::new().spawn(move || {
            let _inside = tokio.enter();
            worker.run()
        })
    })
}

/// A server that doubles numbers, but only once `AT_ONCE` clients wait.
fn serve(runtime: &Runtime) -> io::Result<SocketAddr> {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let (address, crowd) = (listener.local_addr()?, Arc::new(Barrier::new(AT_ONCE)));
    runtime.spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let crowd = crowd.clone();
            tokio::spawn(async move {
                let number = client.read_u64().await?;
                crowd.wait().await;
                client.write_u64(2 * number).await
            });
        }
    });
    Ok(address)
}

async fn ask(address: SocketAddr, number: u64) -> io::Result<u64> {
    sleep(Duration::from_millis(number % 3)).await;
    let mut server = TcpStream::connect(address).await?;
    server.write_u64(number).await?;
    server.read_u64().await
}

fn numbers(env: &Environment) -> DataStream<u64> {
    env.from_data(0..5 * AT_ONCE as u64)
}

fn doubles() -> Vec<u64> {
    (0..5 * AT_ONCE as u64).map(|n| 2 * n).collect()
}

#[test]
fn workers_that_enter_the_runtime_keep_the_limit_in_flight() {
    within_deadline(|| {
        let runtime = runtime()?;
        let (address, env) = (serve(&runtime)?, entering(&runtime).set_parallelism(3));
        // Each of these subtasks would have to drain its turn, and none would reach the limit.
        let widened = numbers(&env).map(|n| n);
        let answers = widened.map_async(AT_ONCE, DEADLINE, move |n| ask(address, n));
        let answers = answers.key_by(|_| ()).into_stream();
        assert_eq!(answers.execute_and_collect()?.try_to_vec()?, doubles());
        Ok(())
    });
}

#[test]
fn lookups_can_be_spawned() {
    within_deadline(|| {
        let runtime = runtime()?;
        let (address, tokio) = (serve(&runtime)?, runtime.handle().clone());
        let answers =
            numbers(&Environment::new()).map_async_unordered(AT_ONCE, DEADLINE, move |n| {
                let task = tokio.spawn(ask(address, n));
                async { task.await? }
            });
        assert_eq!(sorted(answers.execute_and_collect()?.try_to_vec()?), doubles());
        Ok(())
    });
}

#[test]
fn an_inline_job_that_a_task_awaits_is_inside_its_runtime() {
    within_deadline(|| {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (address, env) = (serve(&runtime)?, Environment::inline());
        let answers = numbers(&env).map_async(AT_ONCE, DEADLINE, move |n| ask(address, n));
        let mut answers = answers.collect_async();
        let job = env.execute_async()?;
        runtime.block_on(async { job.await })?;
        assert_eq!(answers.try_to_vec()?, doubles());
        Ok(())
    });
}

#[test]
fn a_barrier_on_the_real_clock_waits_for_lookups() {
    within_deadline(|| {
        let runtime = runtime()?;
        let (address, env) = (serve(&runtime)?, entering(&runtime));
        let (input, numbers) = env.input();
        let mut answers =
            numbers.map_async(100, DEADLINE, move |n| ask(address, n)).collect_async();
        let job = env.execute_async()?;
        input.send_all(0..AT_ONCE as u64)?;
        job.barrier()?;
        assert_eq!(answers.try_drain()?, doubles()[..AT_ONCE]);
        Ok(())
    });
}
