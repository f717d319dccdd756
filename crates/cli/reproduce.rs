//! `seldgen reproduce`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::{Error, Result, names};
use seldgen_reproduce::{Experiment, Offer, Supply, Table, Task};
use seldgen_synth::Job;
use serde::Serialize;
use serde_json::json;

use crate::live::Live;
use crate::output::Output;
use crate::slurm::{self, Part};
use crate::{synth, table_jobs, table_plan, train};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  seldgen reproduce cst-table5 --dry-run\n  \
 seldgen reproduce cst-table5 --data starss23=STARSS23 synthetic=DCASE2022_SELD_synth_data --out papers\n  \
 seldgen reproduce my.toml --data mine=data --seeds 3 --out runs --slurm -- --time=4:00:00 --cpus-per-task=8")]
pub struct Arguments {
    /// A TOML file, or dst-table3, dst-table4, dst-table5, cst-table3, cst-table4 or cst-table5
    table: PathBuf,
    /// The folder of each set that the table names: starss22, starss23, synthetic, external
    #[arg(long, num_args = 1.., value_name = "NAME=DIR", value_parser = named_folder)]
    data: Vec<(String, PathBuf)>,
    #[command(flatten)]
    inputs: Inputs,
    /// Accept sets that are missing or differ from the published ones. The table then says so
    #[arg(long)]
    other_data: bool,
    /// The folder for tables and runs. Tables that share it share their equal runs, and go on where they were
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// The rows to train, by name or number [default: all]
    #[arg(long, num_args = 1.., value_delimiter = ',', value_name = "ROW")]
    rows: Vec<String>,
    /// Train each row with so many seeds, and give means with intervals
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=100))]
    seeds: u64,
    /// Set any key in every row, such as schedule.steps=100, or in the synthesised set, such as synth.hours=1
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    keys: train::Keys,
    #[command(flatten)]
    machine: train::Machine,
    /// List the runs with their published scores, check the data if any is given, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: slurm::Flags,
    /// An option of sbatch for only the jobs that train, such as --for-runs=--gpus=1. It may be repeated
    #[arg(long, value_name = "OPTION", require_equals = true, requires = "slurm", help_heading = "Slurm")]
    for_runs: Vec<String>,
}

/// The flags that are keys of a synthesised set's recipe.
#[derive(clap::Args, Serialize)]
struct Inputs {
    /// The responses for the external set, which is of TAU-SRIR, and for rows with fresh mixtures
    #[arg(long, num_args = 1.., value_name = "SRC")]
    rirs: Option<Vec<PathBuf>>,
    /// Their clips. The external set's are of AudioSet
    #[arg(long, num_args = 1.., value_name = "SRC")]
    clips: Option<Vec<PathBuf>>,
}

fn named_folder(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(name, folder)| !name.is_empty() && !folder.is_empty());
    parts
        .map(|(name, folder)| (name.into(), folder.into()))
        .ok_or("expected NAME=DIR, such as starss23=STARSS23")
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let Arguments {
        table,
        data,
        inputs,
        other_data,
        out,
        rows,
        seeds,
        set,
        keys,
        machine,
        dry_run,
        cluster,
        for_runs,
    } = arguments;
    let start = Instant::now();
    let for_synth: Vec<String> =
        set.iter().filter_map(|it| Some(it.strip_prefix("synth.")?.to_owned())).collect();
    let for_rows: Vec<String> = set.into_iter().filter(|it| !it.starts_with("synth.")).collect();
    let offer = Offer {
        folders: data,
        synth: Recipe::overrides(&inputs, &for_synth)?,
        accepts_other_data: other_data,
    };
    let table = Table::resolve(&table, &Recipe::overrides(&keys, &for_rows)?, &offer.synth)?;
    let picked = table.pick(&rows)?;
    if dry_run && offer.folders.is_empty() && !cluster.submits() {
        return table_plan::show(&table, &picked, seeds, None, output);
    }
    // A dry run needs no folder, and then finds no run in this one.
    let options = machine.options(out.unwrap_or("OUT".into()));
    let supply = Supply::gather(&table, &picked, &offer, &options.out)?;
    supply.notices.iter().for_each(|notice| output.notice(notice));
    let open =
        |is_synthesised| Experiment::new(&table, &picked, &supply, is_synthesised, seeds, options.clone());
    let work = Work { table: &table, out: &options.out, start, output };
    match &cluster.task {
        Some(Part::Shard(shard)) => return synthesise(supply.jobs(Some(*shard))?, output),
        Some(part) => return work.do_part(part, open),
        None => {}
    }

    let (jobs, mut experiment) = (supply.jobs(None)?, open(false)?);
    if dry_run && !cluster.submits() {
        return table_plan::show(&table, &picked, seeds, Some(&experiment), output);
    }
    experiment.results()?.warning().inspect(|warning| output.notice(warning));
    if cluster.submits() {
        let (queue, synthesis) = (cluster.open(&options.out, dry_run)?, cluster.synthesis(&jobs)?);
        if !jobs.is_empty() && synthesis.tasks.iter().all(|task| task.is_finished) {
            experiment = open(true)?;
        }
        let tasks = experiment.tasks()?;
        let notices = tasks.iter().flat_map(|task| &task.notice).chain(jobs.iter().flat_map(Job::notices));
        notices.for_each(|notice| output.notice(notice));
        let stages =
            table_jobs::stages(&table, &table.runs(&picked, seeds), &experiment, synthesis, &for_runs)?;
        return match slurm::submit(
            queue,
            stages,
            ("table", Seed::new(0).named(&table.name)),
            dry_run,
            output,
        )? {
            true => Ok(()),
            false if dry_run => table_plan::show(&table, &picked, seeds, Some(&experiment), output),
            false => work.write(&experiment, 0, &[]),
        };
    }
    options.device.open()?;
    if !jobs.is_empty() {
        synthesise(jobs, output)?;
        experiment = open(true)?;
    }
    work.train_all(&experiment)
}

fn synthesise(jobs: Vec<Job>, output: Output) -> Result<()> {
    let made = synth::render(jobs, output)?;
    output.log(&format!("{} has {:.2} h", made.subsets.join(" and "), made.hours));
    Ok(())
}

/// A table's work, and what is shown of it.
struct Work<'a> {
    table: &'a Table,
    out: &'a Path,
    start: Instant,
    output: Output,
}

impl Work<'_> {
    fn train_all(&self, experiment: &Experiment) -> Result<()> {
        let (tasks, mut failures, output) = (experiment.tasks()?, Vec::new(), self.output);
        tasks.iter().flat_map(|task| &task.notice).for_each(|notice| output.notice(notice));
        for (task, number) in tasks.iter().zip(1..) {
            let (row, settings) = (&self.table.rows[task.row], &task.identity.settings);
            output.log(&format!("\nRun {number} of {}: {}, seed {}", tasks.len(), row.label, settings.seed));
            match experiment.train(task, &Live::new(output, settings)) {
                Ok(()) => drop(experiment.results()?.write(self.out)?),
                Err(error @ Error::Interrupted { .. }) => return Err(error),
                // A table can take weeks, and one row that diverges should not idle the machine.
                Err(error) => {
                    failures.push(format!("{}: {error}", self.name_of(task)));
                    output.notice(&format!("failed: {error}"));
                }
            }
        }
        self.write(experiment, tasks.len(), &failures)
    }

    /// A job's share. Only the last job writes the table, so that no two replace each other's.
    fn do_part<'a>(&self, part: &Part, open: impl Fn(bool) -> Result<Experiment<'a>>) -> Result<()> {
        // A job that needs no synthesised set may start before those of other rows are made.
        let for_row = |name: &String| {
            let experiment = open(false)?;
            let index = self
                .table
                .rows
                .iter()
                .position(|row| row.name == *name)
                .filter(|&it| experiment.has_picked(it));
            let index =
                index.ok_or_else(|| Error::Mismatch(format!("the command no longer has the row {name}")))?;
            Ok::<_, Error>((
                if experiment.is_on_synthesised_set(index) { open(true)? } else { experiment },
                index,
            ))
        };
        let output = self.output;
        match part {
            Part::Features(name) => {
                let count = for_row(name).and_then(|(experiment, row)| experiment.cache_features(row))?;
                output.log(&format!("the cache has the features of {}", names::count(count, "recording")));
            }
            Part::Run(seed, name) => {
                let (experiment, row) = for_row(name)?;
                for task in experiment
                    .tasks()?
                    .iter()
                    .filter(|it| (it.row, it.identity.settings.seed) == (row, *seed))
                {
                    output.log(&self.name_of(task));
                    experiment.train(task, &Live::new(output, &task.identity.settings))?;
                }
            }
            _ => {
                let experiment = open(true)?;
                let lacking = Vec::from_iter(experiment.tasks()?.iter().map(|task| self.name_of(task)));
                return self.write(&experiment, 0, &lacking);
            }
        }
        Ok(())
    }

    fn name_of(&self, task: &Task) -> String {
        format!("row {}, seed {}", self.table.rows[task.row].name, task.identity.settings.seed)
    }

    fn write(&self, experiment: &Experiment, trained: usize, failures: &[String]) -> Result<()> {
        let results = experiment.results()?;
        let files: Vec<String> =
            results.write(self.out)?.iter().map(|path| path.display().to_string()).collect();
        if !failures.is_empty() {
            let count = names::count(failures.len(), "run");
            return Err(Error::Mismatch(format!("{} lacks {count}:\n- {}", files[0], failures.join("\n- "))));
        }
        let (mut document, wall_s) = (json!(results), self.start.elapsed().as_secs_f64());
        document["warning"] = json!(results.warning());
        (document["files"], document["trained"], document["wall_s"]) =
            (json!(files), json!(trained), json!(wall_s));
        let took = match trained {
            0 => String::new(),
            _ => format!("Trained {} in {wall_s:.0} s. ", names::count(trained, "run")),
        };
        self.output.result(
            &document,
            &format!("\n{}\n\n{took}All scores are in {}", results.to_text(), files.join(", ")),
        )
    }
}
