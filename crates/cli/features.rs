//! `seldgen features`.

use std::path::PathBuf;
use std::time::Instant;

use seldgen_core::{RATE_HZ, Result, names};
use seldgen_features::{Extraction, Extractor, Kind, Padding};
use serde_json::json;

use crate::choice::one_of;
use crate::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seldgen features data --kind salsa-lite --out features")]
pub struct Arguments {
    /// Audio files, folders of them, or datasets, of which the format that the features need is taken
    #[arg(required = true, value_name = "AUDIO")]
    audio: Vec<PathBuf>,
    /// The folder for <stem>.npy: f32 of [channel, time, bin], not standardised
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Log-mel with intensity vectors, or EINV2's finer form of it, for FOA; with GCC-PHAT, or SALSA-Lite, for MIC
    #[arg(long, default_value = "logmel-iv", ignore_case = true, value_parser = one_of(Kind::ALL.map(|kind| (kind.name(), kind))))]
    kind: Kind,
    /// What the first frame sees before the start: reflect as up to librosa 0.8, or zeros as from 0.9 on
    #[arg(long, default_value = "reflect", ignore_case = true, value_parser = one_of([("reflect", Padding::Reflect), ("zeros", Padding::Zeros)]))]
    padding: Padding,
}

pub fn run(Arguments { audio, out, kind, padding }: Arguments, output: Output) -> Result<()> {
    let start = Instant::now();
    let extraction = Extraction::new(Extractor { kind, padding }, &audio)?;
    let (files, bar) = (extraction.file_count(), output.progress(extraction.file_count(), "files"));
    let frames = extraction.run(&out, || bar.inc(1))?;
    drop(bar);
    let (hours, wall_s) =
        ((frames * kind.hop_samples()) as f64 / f64::from(RATE_HZ) / 3600.0, start.elapsed().as_secs_f64());
    let (name, out) = (kind.name(), out.display().to_string());
    output.result(
        &json!({ "out": out, "kind": name, "files": files, "frames": frames, "hours": hours, "wall_s": wall_s }),
        &format!("{name} of {}, {hours:.2} h, in {out}; took {wall_s:.1} s", names::count(files, "file")),
    )
}
