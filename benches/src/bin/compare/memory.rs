//! Peak memory. Each run gets a process of its own, so that it finds the allocator unused.

use std::error::Error;
use std::process::{Command, Stdio};
use std::{env, fs};

use catchment_benches::{Contender, Sample, Scale, Section, Unit, Workload};
use catchment_peers::digest::Digest;

/// The jobs among `sections` again, measured in bytes. Only Linux tells a process its peak.
pub(crate) fn section(sections: &[Section], scale: Scale) -> Option<Section> {
    let workloads = sections.iter().flat_map(|section| &section.workloads);
    let jobs =
        workloads.filter(|w| w.name.starts_with("jobs/") && matches!(w.unit, Unit::Each(..)));
    cfg!(target_os = "linux").then(|| Section {
        title: "Peak memory",
        method: "How far one run of a job raises the peak resident memory of a fresh process, \
                 results included.",
        workloads: jobs.map(|job| in_bytes(job, scale)).collect(),
    })
}

fn in_bytes(job: &Workload, scale: Scale) -> Workload {
    let sound = job.contenders.iter().filter(|contender| contender.known_fault.is_none());
    let contenders = sound.map(|&Contender { name, .. }| {
        let job = job.name.clone();
        let run = move || in_child(&job, name, scale).expect("the child process reports");
        Contender { name, known_fault: None, is_partial: false, run: Box::new(run) }
    });
    Workload {
        name: job.name.replacen("jobs/", "memory/", 1),
        unit: Unit::Memory,
        figures: &[],
        contenders: contenders.collect(),
        checks: Vec::new(),
        prepare: Box::new(|| ()),
    }
}

fn in_child(job: &str, contender: &str, scale: Scale) -> Result<Sample, Box<dyn Error>> {
    let child = Command::new(env::current_exe()?)
        .args([job, "--peak", "--contender", contender, "--scale", &scale.0.to_string()])
        .stderr(Stdio::inherit())
        .output()?;
    let line = String::from_utf8(child.stdout)?;
    let numbers: Vec<u64> = line.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let [bytes, records, checksum] = numbers[..] else {
        return Err(child.status.to_string().into());
    };
    Ok(Sample { figures: vec![bytes as f64], digest: Digest { records, checksum } })
}

/// The child's side of [`in_child`].
pub(crate) fn report(contender: &Contender) -> Result<(), Box<dyn Error>> {
    let before = peak_bytes()?;
    let Digest { records, checksum } = (contender.run)().digest;
    println!("{} {records} {checksum}", peak_bytes()?.saturating_sub(before));
    Ok(())
}

fn peak_bytes() -> Result<u64, Box<dyn Error>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
    Ok(kib.ok_or("the kernel reports no peak")?.parse::<u64>()? * 1024)
}
