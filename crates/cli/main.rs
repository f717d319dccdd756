//! The `seldgen` command.

mod augment;
mod choice;
mod completions;
#[cfg(feature = "train")]
mod demo;
mod features;
#[cfg(feature = "train")]
mod import;
mod inspect;
#[cfg(feature = "train")]
mod live;
mod memory;
mod output;
#[cfg(feature = "train")]
mod predict;
mod report;
#[cfg(feature = "train")]
mod reproduce;
mod score;
#[cfg(feature = "train")]
mod signals;
mod slurm;
mod synth;
#[cfg(feature = "train")]
mod table_jobs;
#[cfg(feature = "train")]
mod table_plan;
#[cfg(feature = "train")]
mod train;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use seldgen_core::{Error, Result};

use crate::output::Output;

/// Mixtures, features, networks and scores for sound event localization and detection
#[derive(Parser)]
#[command(version, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads to work on [default: all cores]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// Synthesise, train, predict, score and report, with the built-in rooms and sounds
    #[cfg(feature = "train")]
    Demo(demo::Arguments),
    /// Make labelled mixtures from mono clips and spatial room responses
    Synth(Box<synth::Arguments>),
    /// Describe responses, clips, a dataset, a run or a model, and audit labels against their audio
    Inspect(inspect::Arguments),
    /// Write a page on a dataset, a run or a table, to look at and listen to
    Report(report::Arguments),
    /// Compute the official baselines' input features
    Features(features::Arguments),
    /// Write a channel-swapped copy of a dataset, audio and labels
    Augment(augment::Arguments),
    /// Train a network on labelled recordings, and score it
    #[cfg(feature = "train")]
    Train(Box<train::Arguments>),
    /// Train and score each row of a paper's table, or of your own
    #[cfg(feature = "train")]
    Reproduce(Box<reproduce::Arguments>),
    /// Find and localise the sounds in recordings
    #[cfg(feature = "train")]
    Predict(predict::Arguments),
    /// Make a model file of a PyTorch state dict
    #[cfg(feature = "train")]
    Import(import::Arguments),
    /// Score predictions as DCASE does
    Score(score::Arguments),
    /// Print a script that lets a shell complete these commands and their flags
    Completions(completions::Arguments),
}

fn run(Arguments { command, threads, output }: Arguments) -> Result<()> {
    #[cfg(feature = "train")]
    if matches!(command, Command::Demo(_) | Command::Train(_) | Command::Reproduce(_) | Command::Predict(_)) {
        memory::keep_freed();
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).build();
    pool.map_err(|error| Error::Setting(format!("cannot start the threads: {error}")))?.install(|| {
        match command {
            Command::Synth(arguments) => synth::run(*arguments, output),
            Command::Inspect(arguments) => inspect::run(arguments, output),
            Command::Report(arguments) => report::run(arguments, output),
            Command::Features(arguments) => features::run(arguments, output),
            Command::Augment(arguments) => augment::run(arguments, output),
            Command::Score(arguments) => score::run(arguments, output),
            Command::Completions(arguments) => completions::run(arguments, Arguments::command(), output),
            #[cfg(feature = "train")]
            Command::Demo(arguments) => demo::run(arguments, output),
            #[cfg(feature = "train")]
            Command::Train(arguments) => train::run(*arguments, output),
            #[cfg(feature = "train")]
            Command::Reproduce(arguments) => reproduce::run(*arguments, output),
            #[cfg(feature = "train")]
            Command::Predict(arguments) => predict::run(arguments, output),
            #[cfg(feature = "train")]
            Command::Import(arguments) => import::run(arguments, output),
        }
    })
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::to_stderr("error", &error.to_string());
            ExitCode::from(match error {
                Error::Setting(_) => 2,
                // As shells report a process that a signal ended.
                Error::Interrupted { signal, .. } => 128 + signal,
                _ => 1,
            })
        }
    }
}
