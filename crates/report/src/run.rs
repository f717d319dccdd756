//! A run, from its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seldgen_core::channels::Array;
use seldgen_core::layout::{RUN_METRICS, RUN_MODEL, RUN_RECIPE, RUN_SCORES};
use seldgen_core::recipe::Recipe;
use seldgen_core::table::Table;
use seldgen_core::{Error, Result, files, names};
use seldgen_features::Kind;
use seldgen_metrics::{Metric, best_epoch};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::description::{Description, Findings, facts_to_text};
use crate::grid::Grid;
use crate::model::{Model, settings_in_line};
use crate::table::Scores;

pub(crate) struct Run {
    pub folder: PathBuf,
    recipe: Value,
    /// Once it has a model.
    parameters: Option<usize>,
    pub epochs: Vec<Epoch>,
    /// What the epochs were scored on; empty if on nothing.
    pub scored_on: String,
    /// Once it is finished, if its data has a test fold.
    pub test: Option<Test>,
}

#[derive(Serialize)]
pub(crate) struct Epoch {
    pub epoch: u32,
    step: u64,
    rate: f64,
    pub loss: f64,
    pub scores: Scores,
}

/// The parts of `scores.json` that are shown.
#[derive(Deserialize)]
pub(crate) struct Test {
    pub files: usize,
    pub class_names: Vec<String>,
    #[serde(rename = "macro")]
    pub averaged: Averaged,
    pub counts: Counts,
    notices: Vec<String>,
    #[serde(default)]
    pub recordings: Vec<Tested>,
    generated: Option<Generated>,
}

/// The scores on generated test recordings, where there are real ones too.
#[derive(Deserialize)]
struct Generated {
    files: usize,
    #[serde(rename = "macro")]
    averaged: Averaged,
}

/// A test recording, and where it lay.
#[derive(Deserialize)]
pub(crate) struct Tested {
    /// Below the folder of predictions, without the extension.
    pub prediction: String,
    pub audio: PathBuf,
    pub labels: PathBuf,
    pub fingerprint: u64,
}

#[derive(Deserialize)]
pub(crate) struct Averaged {
    pub scores: BTreeMap<Metric, Option<f64>>,
    jackknife_95: BTreeMap<Metric, Option<[Option<f64>; 2]>>,
    pub classwise: BTreeMap<Metric, Vec<Option<f64>>>,
}

#[derive(Deserialize)]
pub(crate) struct Counts {
    #[serde(rename = "Nref")]
    pub references: Vec<u64>,
}

impl Run {
    pub fn read(folder: &Path) -> Result<Self> {
        let (table, [epoch, step, rate, loss, scored_on]) = Table::read(
            &folder.join(RUN_METRICS),
            [&["epoch"], &["step"], &["rate"], &["loss"], &["scored_on"]],
        )?;
        let columns: Vec<_> =
            Metric::ALL.into_iter().filter_map(|it| Some((it, table.column_named(it.name())?))).collect();
        let mut epochs = Vec::new();
        for row in table.rows() {
            let scored = columns.iter().filter(|(_, column)| row.get(*column).is_some());
            let scores =
                scored.map(|&(metric, column)| Ok((metric, row.number(column)?))).collect::<Result<_>>()?;
            let [epoch, step, rate, loss] = [epoch, step, rate, loss].map(|column| row.number(column));
            epochs.push(Epoch { epoch: epoch? as u32, step: step? as u64, rate: rate?, loss: loss?, scores });
        }
        let existing = |name: &str| Some(folder.join(name)).filter(|path| path.exists());
        Ok(Self {
            folder: folder.to_owned(),
            recipe: json!(Recipe::read(&folder.join(RUN_RECIPE))?),
            parameters: existing(RUN_MODEL)
                .map(|path| Model::read(&path))
                .transpose()?
                .map(|it| it.parameters),
            epochs,
            scored_on: table.rows().find_map(|row| row.get(scored_on)).unwrap_or_default().to_owned(),
            test: existing(RUN_SCORES).map(|path| files::read_json(&path)).transpose()?,
        })
    }

    /// The audio that its features are made from.
    pub fn array(&self) -> Result<Array> {
        let kind = serde_json::from_value::<Kind>(self.recipe["features"].clone());
        Ok(kind.map_err(|error| Error::input(&self.folder.join(RUN_RECIPE), error))?.array())
    }

    pub fn best(&self) -> Option<&Epoch> {
        best_epoch(&self.epochs, |epoch| epoch.scores.get(&Metric::Seld).copied())
    }

    fn generated(&self) -> Option<&Generated> {
        self.test.as_ref()?.generated.as_ref()
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let recipe = &self.recipe;
        let table = |key: &str| recipe[key].as_object().map_or(String::new(), settings_in_line);
        let word = |key: &str| recipe[key].as_str().unwrap_or_default();
        let augmentations = recipe["augment"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, it)| it["probability"].as_f64() > Some(0.0));
        let augmentations = names::list(augmentations.map(|(name, _)| name));
        let protocol = match recipe["protocol"]["kind"].as_str() {
            Some("papers") => "papers: the test fold chose the epoch, which flatters its scores",
            _ => "honest: the test fold had no part in training or in choosing the epoch",
        };
        let steps = self.epochs.last().map_or(String::new(), |last| format!(", {} steps", last.step));
        let mut facts = vec![
            ("Network", table("model")),
            ("Features, output", format!("{}, {}", word("features"), word("output"))),
            (
                "Schedule",
                format!("batch {}, seed {}, {}", recipe["batch"], recipe["seed"], table("schedule")),
            ),
            ("Optimiser", table("optimiser")),
            ("Fresh mixtures", if recipe["fresh"].is_null() { "none".into() } else { table("fresh") }),
            ("Augmentation", if augmentations.is_empty() { "none".into() } else { augmentations }),
            ("Prediction", table("prediction")),
            ("Protocol", protocol.into()),
            ("Done", format!("{}{steps}", names::count(self.epochs.len(), "epoch"))),
        ];
        facts.splice(1..1, self.parameters.map(|count| ("Parameters", count.to_string())));
        let in_line = |scores: Scores| {
            names::list(scores.into_iter().map(|(metric, value)| {
                format!("{} {}{}", metric.name(), metric.format(value), metric.unit())
            }))
        };
        facts.extend(self.best().map(|best| {
            ("Best epoch", format!("{}, on {}: {}", best.epoch, self.scored_on, in_line(best.scores.clone())))
        }));
        facts.extend(self.generated().map(|Generated { files, averaged }| {
            let scores = averaged.scores.iter().filter_map(|(&metric, &value)| Some((metric, value?)));
            let files = names::count(*files, "file");
            (
                "Generated test set",
                format!("{files}, apart from the real ones: {}", in_line(scores.collect())),
            )
        }));
        facts
    }

    pub fn findings(&self) -> Findings {
        let untested = "there are no test scores: the run is not finished, or its data has no fold 4";
        Findings {
            faults: Vec::new(),
            notices: self.test.as_ref().map_or(vec![untested.into()], |it| it.notices.clone()),
        }
    }

    pub fn describe(&self) -> Description {
        let mut text = format!("A run\n\n{}", facts_to_text(&self.facts()));
        text.extend(
            self.test.as_ref().map(|it| {
                format!("\n\nOn {}:\n{}", names::count(it.files, "test file"), it.grid().to_text())
            }),
        );
        let json = json!({
            "recipe": self.recipe,
            "parameters": self.parameters,
            "epochs": self.epochs.len(),
            "scored_on": self.scored_on,
            "best_epoch": self.best(),
            "last_epoch": self.epochs.last(),
            "test": self.test.as_ref().map(|it| &it.averaged.scores),
            "generated_test": self.generated().map(|it| &it.averaged.scores),
        });
        Description { text, json, findings: self.findings() }
    }
}

impl Test {
    /// The interval of a macro average, as text.
    pub fn interval(&self, metric: Metric) -> Option<String> {
        let [low, high] = (*self.averaged.jackknife_95.get(&metric)?)?;
        Some(format!("{} to {}", metric.format(low?), metric.format(high?)))
    }

    /// The macro averages, and each class.
    fn grid(&self) -> Grid {
        let names = Grid::default()
            .words("Class", ["macro".into()].into_iter().chain(self.class_names.iter().cloned()));
        self.averaged.scores.iter().fold(names, |grid, (metric, average)| {
            let by_class = (0..self.class_names.len()).map(|class| self.of_class(*metric, class));
            let cells = [*average]
                .into_iter()
                .chain(by_class)
                .map(|it| it.map_or("-".into(), |value| metric.format(value)));
            grid.numbers(&metric.heading(), cells)
        })
    }

    pub fn of_class(&self, metric: Metric, class: usize) -> Option<f64> {
        *self.averaged.classwise.get(&metric)?.get(class)?
    }
}
