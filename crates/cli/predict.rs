//! `seldgen predict`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use seldgen_core::{FRAMES_PER_SECOND, Result, corpus, names};
use seldgen_train::{DeviceName, Model, Prediction, Predictor};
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
    /// Another model to average with; may be repeated
    #[arg(long, value_name = "MODEL")]
    with: Vec<PathBuf>,
    /// Average over all channel swaps [default: as the model says]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    swaps: Option<bool>,
    /// See each frame in N overlapping windows [default: as the model says]
    #[arg(long, value_name = "N")]
    windows: Option<usize>,
    /// Report sources above this; one value, or one for each class [default: as the model says]
    #[arg(long, value_delimiter = ',', value_name = "T")]
    thresholds: Option<Vec<f64>>,
    /// cpu, or with their Cargo features tch-cpu, tch-cuda:N, wgpu or cuda:N
    #[arg(long, default_value = "cpu")]
    device: DeviceName,
}

/// Writes the predictions, and returns how many files and hours they are of.
pub fn write(predictor: &Predictor, audio: &[PathBuf], out: &Path, output: Output) -> Result<(usize, f64)> {
    let recordings = corpus::audio_files(audio, predictor.model().network.design().features.array())?;
    let bar = output.progress(recordings.len(), "files");
    let frames = predictor.write_predictions(&recordings, out, || bar.inc(1))?;
    Ok((recordings.len(), frames as f64 / FRAMES_PER_SECOND / 3600.0))
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let Arguments { model, audio, out, with, swaps, windows, thresholds, device } = arguments;
    let (start, model, device) = (Instant::now(), Model::read(&model)?, device.open()?);
    let others = with.iter().map(|path| Ok((&**path, Model::read(path)?))).collect::<Result<Vec<_>>>()?;
    let predictor = Predictor::of_several(&model, &others, &device)?;
    let own = predictor.prediction().clone();
    let predictor = predictor.asked(Prediction {
        swaps: swaps.unwrap_or(own.swaps),
        windows: windows.unwrap_or(own.windows),
        thresholds: thresholds.unwrap_or(own.thresholds),
    })?;
    let (files, hours) = write(&predictor, &audio, &out, output)?;
    let (out, wall_s) = (out.display().to_string(), start.elapsed().as_secs_f64());
    output.result(
        &json!({ "out": out, "files": files, "hours": hours, "classes": model.classes, "prediction": predictor.prediction(), "wall_s": wall_s }),
        &format!(
            "predictions for {}, {hours:.2} h, in {out}; took {wall_s:.1} s",
            names::count(files, "file")
        ),
    )
}
