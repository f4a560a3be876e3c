//! A cluster of two processes on loopback. Each is this test binary, running [`member`].

use std::env;
use std::io::{BufRead, BufReader, Lines};
use std::net::TcpListener;
use std::process::{Child, ChildStderr, Stdio};

use timely::{CommunicationConfig, Config, WorkerConfig};

use crate::flights::{self, Record};
use crate::support::{child, is_child, sorted, within_deadline};

/// One process of the cluster. It prints its windows, or with `HOLD` set, never ends its input.
fn member() {
    let communication = CommunicationConfig::Cluster {
        threads: 1,
        process: env::var("PROCESS").unwrap().parse().unwrap(),
        addresses: env::var("ADDRESSES").unwrap().split(',').map(String::from).collect(),
        report: false,
        zerocopy: false,
    };
    let workers =
        timely::execute(Config { communication, worker: WorkerConfig::default() }, |worker| {
            let (_input, windows) = flights::on_timely(worker);
            eprintln!("running");
            while env::var_os("HOLD").is_some() {
                worker.step_or_park(None);
            }
            windows
        });
    for windows in workers.unwrap().join() {
        eprintln!("{}", serde_json::to_string(&windows.unwrap().try_to_vec().unwrap()).unwrap());
    }
}

/// A member that does not outlive its test.
struct Member(Child, Lines<BufReader<ChildStderr>>);

impl Member {
    fn line(&mut self) -> String {
        self.1.next().unwrap().unwrap()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

fn cluster(test: &str, hold: bool) -> [Member; 2] {
    let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = free.map(|port| port.local_addr().unwrap().to_string()).join(",");
    let mut members = ["0", "1"].map(|process| {
        let mut command = child(test);
        command
            .env("PROCESS", process)
            .env("ADDRESSES", &addresses)
            .envs(hold.then_some(("HOLD", "1")));
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stderr.take().unwrap()).lines();
        Member(process, lines)
    });
    members.iter_mut().for_each(|member| assert_eq!(member.line(), "running"));
    members
}

#[test]
fn two_processes_give_the_windows_that_one_does() {
    within_deadline(|| {
        if is_child() {
            member();
            return Ok(());
        }
        let mut windows: Vec<Record> = Vec::new();
        for mut member in cluster("processes::two_processes_give_the_windows_that_one_does", false)
        {
            let share: Vec<Record> = serde_json::from_str(&member.line())?;
            assert!(!share.is_empty() && member.0.wait()?.success());
            windows.extend(share);
        }
        assert_eq!(sorted(windows), sorted(flights::as_ordinary_job().try_to_vec()?));
        Ok(())
    });
}

#[test]
fn when_one_process_is_killed_the_other_fails() {
    within_deadline(|| {
        if is_child() {
            member();
            return Ok(());
        }
        let [mut survivor, victim] =
            cluster("processes::when_one_process_is_killed_the_other_fails", true);
        drop(victim);
        let said: String = survivor.1.by_ref().collect::<Result<_, _>>()?;
        assert!(said.contains("timely communication error") && !said.contains("hung"), "{said}");
        assert!(!survivor.0.wait()?.success());
        Ok(())
    });
}
