//! Running a model on features or on audio files.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use burn::tensor::{Device, Tensor};
use ndarray::{Array2, ArrayView3, Axis, s};
use seldgen_core::corpus::ByStem;
use seldgen_core::staging::Staging;
use seldgen_core::{AtPath, Error, Result, files, parallel};
use seldgen_features::{Detection, Targets, detections_to_csv, for_each_block};
use seldgen_models::{Model, Prediction, Weights, to_device};

use crate::member::{BLOCK_FRAMES, Member};

/// The network's own work is shared between threads too, so more recordings than this would only take memory.
pub(crate) const MAX_RECORDINGS_AT_ONCE: usize = 8;

/// One or more models on a device.
pub struct Predictor<'a> {
    members: Vec<Member<'a>>,
    prediction: Prediction,
}

impl<'a> Predictor<'a> {
    /// Copies the weights to the device. The model is asked as it says.
    pub fn new(model: &'a Model, device: &Device) -> Self {
        let weights = model.weights.map(|values| to_device(values, device));
        Self { prediction: model.prediction.clone(), ..Self::plain(model, weights) }
    }

    /// A model with other weights, asked in the official baselines' way.
    pub(crate) fn plain(model: &'a Model, weights: Weights<Tensor<1>>) -> Self {
        Self { members: vec![Member { model, weights }], prediction: Prediction::default() }
    }

    /// A model whose outputs are averaged with those of others, each from a path. The first says how they are asked,
    /// but each threshold is the mean of their own.
    pub fn of_several(first: &'a Model, others: &'a [(&Path, Model)], device: &Device) -> Result<Self> {
        let mut all = Self::new(first, device);
        for (path, model) in others {
            let differences = [
                ("features", model.extractor() != first.extractor()),
                ("classes", model.classes != first.classes),
                ("outputs", model.network.design().targets != all.targets()),
            ];
            if let Some((what, _)) = differences.into_iter().find(|it| it.1) {
                let cause = format!("has other {what} than the first model, so they cannot be averaged");
                return Err(Error::input(path, cause));
            }
            all.members.extend(Self::new(model, device).members);
        }
        let mut prediction = first.prediction.clone();
        if !others.is_empty() {
            let sum = |class| all.members.iter().map(|it| it.model.prediction.threshold(class)).sum::<f64>();
            prediction.thresholds =
                (0..first.classes.len()).map(|class| sum(class) / all.members.len() as f64).collect();
        }
        all.asked(prediction)
    }

    /// The same models, asked in another way.
    pub fn asked(self, prediction: Prediction) -> Result<Self> {
        prediction.validate(self.targets(), self.members.len())?;
        Ok(Self { prediction, ..self })
    }

    /// How the models are asked.
    pub fn prediction(&self) -> &Prediction {
        &self.prediction
    }

    /// The first model, whose features and classes all have.
    pub fn model(&self) -> &'a Model {
        self.members[0].model
    }

    pub(crate) fn targets(&self) -> Targets {
        self.model().network.design().targets
    }

    fn frames_per_label(&self) -> usize {
        self.model().extractor().kind.frames_per_label()
    }

    /// The output, as [frame, value], for features as they were extracted.
    pub fn output(&self, features: ArrayView3<f32>) -> Array2<f32> {
        if self.members.len() == 1 && !self.prediction.averages() {
            return self.members[0].output(features);
        }
        let per_label = self.frames_per_label();
        let whole = features.slice(s![.., ..features.dim().1 / per_label * per_label, ..]);
        let mut output = Array2::zeros((0, self.targets().output_width()));
        // Block by block, as a file is read, so that stored features and audio give the same.
        for block in whole.axis_chunks_iter(Axis(1), per_label * BLOCK_FRAMES) {
            let views = Vec::from_iter(self.members.iter().flat_map(|it| it.views(block, &self.prediction)));
            let mut agreed = self.targets().consensus(&views, block.dim().1 / per_label);
            // A broken model would otherwise be outvoted without a word.
            if views.iter().flat_map(|view| &view.output).any(|value| !value.is_finite()) {
                agreed.fill(f32::NAN);
            }
            output.append(Axis(0), agreed.view()).expect("blocks are equally wide");
        }
        output
    }

    /// The sources in features of the recording `audio`.
    pub(crate) fn detect(&self, features: ArrayView3<f32>, audio: &Path) -> Result<Vec<Detection>> {
        let output = self.output(features);
        if output.iter().all(|value| value.is_finite()) {
            let thresholds = (0..self.targets().classes).map(|class| self.prediction.threshold(class) as f32);
            Ok(self.targets().decode_above(output.view(), &Vec::from_iter(thresholds)))
        } else {
            Err(Error::input(
                audio,
                "makes the network give NaN or infinite values, as one does whose training has diverged",
            ))
        }
    }

    /// Writes `<stem>.csv` for each recording, calls `on_file` after each, and returns the label frames in all.
    pub fn write_predictions(
        &self,
        recordings: &ByStem,
        out: &Path,
        on_file: impl Fn() + Sync,
    ) -> Result<usize> {
        let path_of = |stem: &str| out.join(format!("{stem}.csv"));
        recordings.iter().try_for_each(|(stem, audio)| refuse_if_labels(&path_of(stem), audio))?;
        let staging = Staging::new(out)?;
        let by_file =
            parallel::try_map(&Vec::from_iter(recordings), MAX_RECORDINGS_AT_ONCE, |(stem, audio)| {
                let (path, mut frames) = (path_of(stem), 0);
                staging.try_write_with(&path, |file| {
                    for_each_block(
                        audio,
                        self.model().extractor(),
                        self.frames_per_label() * BLOCK_FRAMES,
                        |block| {
                            let mut detections = self.detect(block.view(), audio)?;
                            detections.iter_mut().for_each(|detection| detection.frame += frames as u32);
                            frames += block.dim().1 / self.frames_per_label();
                            file.write_all(detections_to_csv(&detections).as_bytes()).at(&path)
                        },
                    )
                })?;
                on_file();
                Ok(frames)
            })?;
        Ok(by_file.into_iter().sum())
    }
}

/// A prediction has its recording's name, as its reference labels do. Only an earlier prediction may be replaced.
fn refuse_if_labels(path: &Path, audio: &Path) -> Result<()> {
    let Ok(found) = path.canonicalize() else { return Ok(()) };
    let is_in_metadata =
        found.ancestors().skip(1).take(2).any(|folder| files::name(folder).starts_with("metadata"));
    let is_prediction = match BufReader::new(File::open(path).at(path)?).lines().next() {
        _ if is_in_metadata => false,
        Some(row) => row.is_ok_and(|row| row.split(',').count() == 7),
        // An empty file could be either, so beside the audio it counts as labels.
        None => found.parent() != audio.canonicalize().at(audio)?.parent(),
    };
    if is_prediction {
        Ok(())
    } else {
        Err(Error::input(path, "may be reference labels, and would be overwritten: choose another --out"))
    }
}
