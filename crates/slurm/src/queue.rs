//! Slurm's commands.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use seldgen_core::{Error, Result};

/// The states of a job that will not run again. Slurm has many more, and adds new ones.
const ENDED: [&str; 9] = [
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
];

/// What Slurm says of a job.
#[derive(Clone, Debug)]
pub(crate) struct State {
    name: String,
    reason: String,
}

impl State {
    pub fn has_ended(&self) -> bool {
        ENDED.contains(&self.name.as_str())
    }

    pub fn is_pending(&self) -> bool {
        self.name == "PENDING"
    }

    pub fn describe(&self) -> String {
        let name = self.name.to_lowercase().replace('_', " ");
        if self.is_pending() && self.reason != "None" { format!("{name} ({})", self.reason) } else { name }
    }
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        Error::Mismatch(format!("cannot run {program}: {error}. --slurm needs a node that can submit jobs"))
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(Error::Mismatch(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim())))
}

/// The user's jobs that were started in `folder`, by ids such as `12_3`. Slurm forgets those that have ended after
/// some minutes.
pub(crate) fn jobs_in(folder: &Path) -> Result<HashMap<String, State>> {
    let mut command = Command::new("squeue");
    command.args(["--me", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r|%Z"]);
    // Users set these to narrow the list.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        command.env_remove(name);
    }
    // Another cluster on the same file system counts through the same ids.
    let folder = folder.to_string_lossy();
    let job = |line: &str| match line.splitn(4, '|').collect::<Vec<_>>()[..] {
        [id, name, reason, own] if folder.lines().next() == Some(own) => {
            Some((id.to_owned(), State { name: name.into(), reason: reason.into() }))
        }
        _ => None,
    };
    Ok(output_of(&mut command)?.lines().filter_map(job).collect())
}

/// Submits a script, and returns the job's id.
pub(crate) fn submit(arguments: &[String]) -> Result<String> {
    let printed = output_of(Command::new("sbatch").args(arguments))?;
    // Some sites' wrappers print other lines first, and a cluster's name may follow the id.
    let id = printed.lines().last().and_then(|line| line.split(';').next()?.trim().parse::<u64>().ok());
    id.map(|id| id.to_string())
        .ok_or_else(|| Error::Mismatch(format!("sbatch printed `{}`, not a job's id", printed.trim())))
}

/// Withdraws jobs, unless they have started meanwhile.
pub(crate) fn withdraw(ids: &[String]) -> Result<()> {
    output_of(Command::new("scancel").args(["--quiet", "--state=PENDING"]).args(ids)).map(drop)
}
