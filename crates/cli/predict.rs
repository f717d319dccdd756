//! `seldgen predict`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use seldgen_core::{FRAMES_PER_SECOND, Result, corpus, names};
use seldgen_train::{DeviceName, Model, Predictor};
use serde_json::json;

use crate::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seldgen predict run STARSS23/foa_dev/dev-test-tau --out predictions")]
pub struct Arguments {
    /// A run's folder, or a model file
    model: PathBuf,
    /// Audio files, folders of them, or datasets, of which the format that the model needs is taken
    #[arg(required = true, value_name = "AUDIO")]
    audio: Vec<PathBuf>,
    /// The folder for <stem>.csv: frame, class, 0, x, y, z, distance in m
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// cpu, or with their Cargo features tch-cpu, tch-cuda:N, wgpu or cuda:N
    #[arg(long, default_value = "cpu")]
    device: DeviceName,
}

/// Writes the predictions, and returns how many files and hours they are of.
pub fn write(
    model: &Model,
    audio: &[PathBuf],
    out: &Path,
    device: DeviceName,
    output: Output,
) -> Result<(usize, f64)> {
    let recordings = corpus::audio_files(audio, model.network.design().features.array())?;
    let (predictor, bar) =
        (Predictor::new(model, &device.open()?), output.progress(recordings.len(), "files"));
    let frames = predictor.write_predictions(&recordings, out, || bar.inc(1))?;
    Ok((recordings.len(), frames as f64 / FRAMES_PER_SECOND / 3600.0))
}

pub fn run(Arguments { model, audio, out, device }: Arguments, output: Output) -> Result<()> {
    let (start, model) = (Instant::now(), Model::read(&model)?);
    let (files, hours) = write(&model, &audio, &out, device, output)?;
    let (out, wall_s) = (out.display().to_string(), start.elapsed().as_secs_f64());
    output.result(
        &json!({ "out": out, "files": files, "hours": hours, "classes": model.classes, "wall_s": wall_s }),
        &format!(
            "predictions for {}, {hours:.2} h, in {out}; took {wall_s:.1} s",
            names::count(files, "file")
        ),
    )
}
