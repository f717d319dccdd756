//! The `seldgen` command.

mod augment;
mod choice;
mod features;
mod output;
mod score;
mod synth;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use seldgen_core::{Error, Result};

use crate::output::Output;

/// Keeps freed buffers, which spares a page fault for every 4 KiB of every mixture.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Mixtures, features, augmentations and scores for sound event localization and detection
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
    /// Make labelled mixtures from mono clips and spatial room responses
    Synth(Box<synth::Arguments>),
    /// Compute the official baselines' input features
    Features(features::Arguments),
    /// Write a channel-swapped copy of a dataset, audio and labels
    Augment(augment::Arguments),
    /// Score predictions as DCASE does
    Score(score::Arguments),
}

fn run(Arguments { command, threads, output }: Arguments) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).build();
    pool.map_err(|error| Error::Setting(format!("cannot start the threads: {error}")))?.install(|| {
        match command {
            Command::Synth(arguments) => synth::run(*arguments, output),
            Command::Features(arguments) => features::run(arguments, output),
            Command::Augment(arguments) => augment::run(arguments, output),
            Command::Score(arguments) => score::run(arguments, output),
        }
    })
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::to_stderr("error", &error.to_string());
            ExitCode::from(if matches!(error, Error::Setting(_)) { 2 } else { 1 })
        }
    }
}
