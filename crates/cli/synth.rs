//! `seldgen synth`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use seldgen_core::recipe::Recipe;
use seldgen_core::seed::Seed;
use seldgen_core::span::Span;
use seldgen_core::{Result, names};
use seldgen_synth::{Job, Options, Shard, Summary};
use serde::Serialize;

use crate::output::Output;
use crate::slurm::{self, Part};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  seldgen synth --rirs builtin:shoebox --clips builtin:demo --out demo\n  \
 seldgen synth --rirs TAU-SRIR_DB --clips my-clips --hours 20 --out data\n  \
 seldgen synth --rirs TAU-SRIR_DB --clips my-clips --hours 1000 --out data --slurm -- --cpus-per-task=4"
)]
pub struct Arguments {
    /// The dataset's folder. A run that was stopped goes on where it was
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Settings in TOML with the flags' names as keys, or `dcase-synthetic` or `dst-external`. Flags override it
    #[arg(long, value_name = "FILE")]
    recipe: Option<PathBuf>,
    /// Set any key of the recipe, such as same_class_overlap=false
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Render saved scene plans again: one plan, or a folder of them
    #[arg(long, value_name = "PATH", conflicts_with_all = ["recipe", "mixtures", "hours"])]
    plan: Option<PathBuf>,
    /// Make every Nth mixture, starting with the Ith; I counts from 0
    #[arg(long, value_name = "I/N", conflicts_with = "slurm")]
    shard: Option<Shard>,
    /// Check the inputs and plan the scenes, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    cluster: slurm::Flags,
}

/// The flags that are keys of the recipe. One that is not given is left out of it.
#[derive(clap::Args, Serialize)]
struct Keys {
    /// Room responses: TAU-SRIR, a .sofa file, a folder with positions.csv, a folder of these, or builtin:shoebox[:N]
    #[arg(long, num_args = 1.., value_name = "SRC", help_heading = "Rooms")]
    rirs: Option<Vec<PathBuf>>,
    /// How their channels are stored; one value, or one for each source [default: from the source, else acn-sn3d]
    #[arg(long, value_delimiter = ',', value_name = "FORMAT", help_heading = "Rooms")]
    #[arg(value_parser = ["acn-sn3d", "acn-n3d", "fuma", "mic"], ignore_case = true)]
    rir_format: Option<Vec<String>>,
    /// The rooms to use, by name [default: all]
    #[arg(long, num_args = 1.., value_name = "NAME", help_heading = "Rooms")]
    rooms: Option<Vec<String>>,
    /// Render responses whose sound disagrees with their positions
    #[arg(long, help_heading = "Rooms")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    trust_positions: bool,
    /// Keep rooms as they are, rather than turn and mirror each FOA mixture at random
    #[arg(long = "no-turn", action = clap::ArgAction::SetFalse, help_heading = "Rooms")]
    #[serde(skip_serializing_if = "Clone::clone")]
    turn: bool,

    /// Labelled clips: a folder per class, a CSV list, FSD50K, AudioSet, ESC-50, or builtin:demo
    #[arg(long, num_args = 1.., value_name = "SRC", help_heading = "Sounds")]
    clips: Option<Vec<PathBuf>>,
    /// `starss`, a class map in TOML, or a comma list that selects classes and fixes their order
    #[arg(long, value_name = "CLASSES", help_heading = "Sounds")]
    classes: Option<String>,
    /// The split to take clips from, or `all` [default: test for fold 4, else train]
    #[arg(long, value_name = "NAME", help_heading = "Sounds")]
    split: Option<String>,
    /// Play each clip at a speed, and so a pitch, from a range such as 0.9..1.1 [default: 1]
    #[arg(long, value_name = "RANGE", help_heading = "Sounds")]
    playback_speed: Option<Span>,
    /// Colour each clip with three filters, with gains from a range such as -6..6 [default: 0]
    #[arg(long, value_name = "DB", allow_hyphen_values = true, help_heading = "Sounds")]
    eq_db: Option<Span>,
    /// `diffuse`, `none`, or four-channel recordings [default: TAU-SNoise beside the responses, else diffuse]
    #[arg(long, value_name = "SRC", help_heading = "Sounds")]
    noise: Option<PathBuf>,
    /// Events over noise: a value or a range [default: 6..30]
    #[arg(long, value_name = "DB", allow_hyphen_values = true, help_heading = "Sounds")]
    snr: Option<Span>,
    /// Unlabelled clips, to sound in the same room
    #[arg(long, num_args = 1.., value_name = "SRC", help_heading = "Sounds")]
    interferers: Option<Vec<PathBuf>>,
    /// Events over interferers: a value or a range [default: 6..20]
    #[arg(long, value_name = "DB", allow_hyphen_values = true, help_heading = "Sounds")]
    sir: Option<Span>,

    /// How many mixtures to make [default: 10]
    #[arg(long, value_name = "N", help_heading = "Scenes")]
    mixtures: Option<u32>,
    /// The same, as their total length
    #[arg(long, value_name = "H", conflicts_with = "mixtures", help_heading = "Scenes")]
    hours: Option<f64>,
    /// The length of a mixture [default: 60]
    #[arg(long, value_name = "SECONDS", help_heading = "Scenes")]
    duration: Option<f64>,
    /// The most labelled events at one time [default: 2]
    #[arg(long, value_name = "N", help_heading = "Scenes")]
    polyphony: Option<u32>,
    /// Keep events of one class from overlapping
    #[arg(long = "no-same-class-overlap", action = clap::ArgAction::SetFalse, help_heading = "Scenes")]
    #[serde(skip_serializing_if = "Clone::clone")]
    same_class_overlap: bool,
    /// The chance that an event moves [default: 0.25]
    #[arg(long, value_name = "P", help_heading = "Scenes")]
    moving: Option<f64>,
    /// The root of all random draws [default: 0]
    #[arg(long, value_name = "N", help_heading = "Scenes")]
    seed: Option<u64>,

    /// The same scenes in each of these formats [default: foa]
    #[arg(long, value_delimiter = ',', value_name = "LIST", help_heading = "Output")]
    #[arg(value_parser = ["foa", "mic", "stereo"], ignore_case = true)]
    format: Option<Vec<String>>,
    /// The fold in the file names; 4 is the test fold [default: 1]
    #[arg(long, value_name = "N", help_heading = "Output")]
    fold: Option<u8>,
    /// The subset's folder [default: dev-test-synth for fold 4, else dev-train-synth]
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    subset: Option<String>,
    /// Write five-column labels, as the 2022 baseline needs
    #[arg(long, help_heading = "Output")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    no_distance: bool,
    /// Also write events, interferers and noise apart
    #[arg(long, help_heading = "Output")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stems: bool,
}

#[derive(Serialize)]
struct Report {
    out: String,
    dry_run: bool,
    #[serde(flatten)]
    summary: Summary,
    wall_s: f64,
    times_real_time: f64,
}

pub fn run(
    Arguments { out, recipe, set, plan, shard, dry_run, keys, cluster }: Arguments,
    output: Output,
) -> Result<()> {
    let start = Instant::now();
    let overrides = Recipe::overrides(&keys, &set)?;
    let shard = if let Some(Part::Shard(own)) = cluster.task { Some(own) } else { shard };
    let options = Options { out: out.clone(), shard, dry_run };
    let jobs = match plan {
        Some(plan) => vec![Job::replay(&plan, &overrides, options)?],
        None => jobs(recipe.as_deref(), &overrides, &options)?,
    };
    if cluster.submits() {
        let (queue, stages) = (cluster.open(&out, dry_run)?, vec![cluster.synthesis(&jobs)?]);
        if slurm::submit(queue, stages, ("summary", Seed::new(0)), dry_run, output)? {
            jobs.iter().flat_map(Job::notices).for_each(|notice| output.notice(notice));
            return Ok(());
        }
    }
    let summary = render(jobs, output)?;
    let wall_s = start.elapsed().as_secs_f64();
    let report = Report {
        out: out.display().to_string(),
        dry_run,
        wall_s,
        times_real_time: summary.rendered_hours * 3600.0 / wall_s,
        summary,
    };
    output.result(&report, &describe(&report))
}

/// A job for each part of a recipe. All are checked before any is written.
pub fn jobs(recipe: Option<&Path>, overrides: &[Recipe], options: &Options) -> Result<Vec<Job>> {
    seldgen_synth::resolve(recipe, overrides)?
        .into_iter()
        .map(|part| Job::new(part, options.clone()))
        .collect()
}

pub fn render(jobs: Vec<Job>, output: Output) -> Result<Summary> {
    jobs.iter().flat_map(Job::notices).for_each(|notice| output.notice(notice));
    let bar = output.progress(jobs.iter().map(Job::mixture_count).sum(), "mixtures");
    let mut summary = Summary::default();
    for job in jobs {
        summary.absorb(job.run(|| bar.inc(1))?);
    }
    drop(bar);
    summary.skipped_clips.iter().for_each(|skipped| output.notice(&format!("skipped {}", skipped.cause)));
    Ok(summary)
}

fn describe(Report { out, dry_run, summary, wall_s, times_real_time }: &Report) -> String {
    let (mixtures, hours, subset) =
        (names::count(summary.mixtures as usize, "mixture"), summary.hours, summary.subsets.join(" and "));
    let mut lines = vec![format!("{mixtures}, {hours:.2} h, in {subset} of {out}")];
    lines.push(match (dry_run, summary.mixtures - summary.rendered) {
        (true, _) => "dry run: nothing was written".into(),
        (false, 0) => format!("rendered in {wall_s:.1} s, {times_real_time:.0} times real time"),
        (false, _) if summary.rendered == 0 => "all were already there".into(),
        (false, found) => format!(
            "{found} were already there; the rest took {wall_s:.1} s, {times_real_time:.0} times real time"
        ),
    });
    if !summary.skipped_clips.is_empty() {
        lines.push(format!("skipped {}", names::count(summary.skipped_clips.len(), "unusable clip")));
    }
    lines.push(format!(
        "{}, {} moving",
        names::count(summary.events as usize, "event"),
        summary.moving_events
    ));
    let width = summary.events_per_class.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    lines.extend(
        summary
            .events_per_class
            .iter()
            .enumerate()
            .map(|(index, (name, count))| format!("{index:4}  {name:width$} {count:6}")),
    );
    lines.join("\n")
}
