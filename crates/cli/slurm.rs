//! `--slurm`: its flags, the jobs of a synthesis, and what is shown of a submission.
//!
//! Each job runs the user's own command again, with a hidden `--task` that picks its part.

use std::path::Path;
use std::str::FromStr;

use seldgen_core::seed::Seed;
use seldgen_core::{AtPath, Error, Result, names};
use seldgen_report::Grid;
use seldgen_slurm::{Cluster, Request, Stage, Status, Submission, Task};
use seldgen_synth::{Job, Shard};
use serde_json::json;

use crate::output::Output;

/// Some minutes' work, beside which opening the inputs is small.
const USUAL_SHARD_HOURS: f64 = 50.0;
const MAX_SHARDS: u32 = 1000;
/// They concern only the submission.
const DROPPED_FLAGS: [&str; 4] = ["--dry-run", "--json", "--quiet", "-q"];

#[derive(clap::Args)]
#[command(next_help_heading = "Slurm")]
pub struct Flags {
    /// Submit what is unfinished as job arrays, and show how each part stands. With --dry-run, print the scripts
    #[arg(long, requires = "out")]
    slurm: bool,
    /// The jobs that share a synthesis [default: one for each 50 h]
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u32).range(1..=MAX_SHARDS as i64))]
    shards: Option<u32>,
    /// The most jobs of an array that run at one time
    #[arg(long, value_name = "N", requires = "slurm", value_parser = clap::value_parser!(u32).range(1..))]
    at_once: Option<u32>,
    #[arg(long, hide = true)]
    pub task: Option<Part>,
    /// Options of sbatch for every job, such as --partition=short --time=4:00:00 --cpus-per-task=8
    #[arg(last = true, requires = "slurm", value_name = "SBATCH_OPTION")]
    options: Vec<String>,
}

/// What one job does of a command.
#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Shard(Shard),
    /// Those of the row with this name.
    Features(String),
    /// A seed of a row.
    Run(u64, String),
    /// What is left when all others have ended.
    Summary,
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("shard", shard)) => shard.parse().map(Self::Shard),
            Some(("features", row)) => Ok(Self::Features(row.into())),
            None if text == "summary" => Ok(Self::Summary),
            parts => parts
                .and_then(|(seed, row)| Some(Self::Run(seed.strip_prefix("seed")?.parse().ok()?, row.into())))
                .ok_or_else(|| "is no part of a command".into()),
        }
    }
}

impl Part {
    /// The flag that picks it.
    pub fn argument(&self) -> String {
        match self {
            Self::Shard(shard) => format!("--task=shard:{shard}"),
            Self::Features(row) => format!("--task=features:{row}"),
            Self::Run(seed, row) => format!("--task=seed{seed}:{row}"),
            Self::Summary => "--task=summary".into(),
        }
    }
}

impl Flags {
    /// Whether this process is to submit jobs, rather than be one or work by itself.
    pub fn submits(&self) -> bool {
        self.slurm && self.task.is_none()
    }

    pub fn open(&self, out: &Path, dry_run: bool) -> Result<Cluster> {
        let program = std::env::current_exe().at(Path::new("seldgen"))?.into_os_string();
        let words = std::env::args_os().skip(1).take_while(|word| word != "--");
        let as_text = |word: std::ffi::OsString| {
            word.into_string()
                .map_err(|word| Error::input(word.as_ref(), "is not UTF-8, which the paths of a job must be"))
        };
        let kept = words.filter(|word| DROPPED_FLAGS.iter().all(|flag| word != flag));
        let command = [program].into_iter().chain(kept).map(as_text).collect::<Result<_>>()?;
        Cluster::open(out, Request { command, options: self.options.clone(), at_once: self.at_once, dry_run })
    }

    /// The shards of some jobs. There is no task without any.
    pub fn synthesis(&self, jobs: &[Job]) -> Result<Stage> {
        let most_mixtures = jobs.iter().map(Job::mixture_count).max().unwrap_or(0) as u32;
        let usual = (jobs.iter().map(Job::hours).sum::<f64>() / USUAL_SHARD_HOURS).ceil() as u32;
        let count = self.shards.unwrap_or(usual.clamp(1, MAX_SHARDS)).min(most_mixtures);
        let mixtures = jobs.iter().map(Job::survey).collect::<Result<Vec<_>>>()?.concat();
        let key = jobs.iter().fold(Seed::new(0), |key, job| key.at(job.key()));
        let task = |shard: Shard| {
            let own = Vec::from_iter(mixtures.iter().filter(|(number, _)| shard.has(*number)));
            let made = own.iter().filter(|(_, is_there)| *is_there).count();
            Task {
                name: format!("shard {shard}"),
                argument: Part::Shard(shard).argument(),
                key: key.named(&shard.to_string()).digest(),
                needs: Vec::new(),
                is_finished: made == own.len(),
                progress: format!("{made} of {}", names::count(own.len(), "mixture")),
            }
        };
        Ok(Stage { name: "synthesis", tasks: Shard::all(count).map(task).collect(), ..Stage::default() })
    }
}

/// Submits the stages, and after them one job that sums up the last. If nothing is left for any job to do, it returns
/// `false`, and the summing up is the caller's.
pub fn submit(
    cluster: Cluster,
    mut stages: Vec<Stage>,
    (name, key): (&'static str, Seed),
    dry_run: bool,
    output: Output,
) -> Result<bool> {
    let needs = Vec::from_iter(stages.iter().flat_map(|it| &it.tasks).map(|task| task.key));
    let key = needs.iter().fold(key, |key, &own| key.at(own)).digest();
    if stages.iter().flat_map(|it| &it.tasks).all(|task| task.is_finished) && !cluster.is_queued(key) {
        return Ok(false);
    }
    let summary =
        Task { name: name.into(), argument: Part::Summary.argument(), key, needs, ..Task::default() };
    stages.push(Stage { name, tasks: vec![summary], ..Stage::default() });
    let submission = cluster.submit(&stages)?;
    for Status { task, earlier, .. } in &submission.tasks {
        earlier.iter().for_each(|earlier| output.notice(&format!("{task} was left unfinished by {earlier}")));
    }
    let mut document = json!(submission);
    document["dry_run"] = dry_run.into();
    output.result(&document, &describe(&submission, dry_run)).map(|()| true)
}

fn describe(Submission { arrays, tasks }: &Submission, dry_run: bool) -> String {
    let each = |cell: fn(&Status) -> String| tasks.iter().map(cell);
    let grid = Grid::default()
        .words("Task", each(|it| it.task.clone()))
        .words("State", each(|it| it.state.clone()))
        .words("Progress", each(|it| it.progress.clone()))
        .words("Log", each(|it| it.log.clone().unwrap_or_default()));
    let scripts =
        arrays.iter().filter(|_| dry_run).map(|it| format!("$ {}\n{}", it.command_line(), it.script));
    let new = names::count(tasks.iter().filter(|it| it.state == "submitted").count(), "job");
    let end = match (dry_run, arrays.len()) {
        (true, _) => "dry run: nothing was written or submitted".into(),
        (_, 0) => "all that is unfinished is in the queue".into(),
        _ => format!("submitted {new}; repeat the command to see how they stand"),
    };
    scripts.chain([grid.to_text(), end]).collect::<Vec<_>>().join("\n")
}
