//! From a recipe and what overrides it to the settings of a run.

use std::path::{Path, PathBuf};

use seldgen_augment::{Config, Pipeline};
use seldgen_core::classes::Choice;
use seldgen_core::recipe::Recipe;
use seldgen_core::span::Span;
use seldgen_core::{Error, FORMAT_VERSION, Result};
use seldgen_dataset::{Crops, FreshSettings, Protocol};
use seldgen_features::{Extractor, Form, Kind, Padding, Targets};
use seldgen_metrics::Rule;
use seldgen_models::{Architecture, Design, Divided, Network, Prediction};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::optimiser::Optimiser;
use crate::schedule::Schedule;

/// More bases than this can only be a circle.
const MAX_BASES: usize = 16;
const MAX_BATCH: f64 = 4096.0;

/// All that decides what a run computes, besides its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The version of this form.
    pub format_version: u32,
    /// The root of the first weights, the order of the data, augmentation and dropout.
    pub seed: u64,
    /// The examples in a step.
    pub batch: usize,
    /// What the network reads.
    pub features: Kind,
    /// How the features are padded.
    pub padding: Padding,
    /// What it gives, which also decides the loss.
    pub output: Form,
    /// The classes of datasets that record none; without either, STARSS's.
    pub classes: Option<Choice>,
    /// Where in a stored recording its examples lie.
    #[serde(default)]
    pub crops: Crops,
    /// A model file or run whose weights and statistics it starts from.
    pub start_from: Option<PathBuf>,
    /// The network.
    pub model: Architecture,
    /// The run's length and learning rate.
    pub schedule: Schedule,
    /// What is added to Adam.
    #[serde(default)]
    pub optimiser: Optimiser,
    /// How the data is divided.
    pub protocol: Protocol,
    /// How the finished model is asked.
    #[serde(default)]
    pub prediction: Prediction,
    /// Whether its thresholds are chosen on the validation recordings.
    #[serde(default)]
    pub tune_thresholds: bool,
    /// What is done to each example.
    pub augment: Config,
    /// Mixtures that are rendered anew at each step.
    pub fresh: Option<FreshSettings>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            seed: 0,
            batch: 32,
            features: Kind::default(),
            padding: Padding::default(),
            output: Form::MultiAccdoa,
            classes: None,
            crops: Crops::default(),
            start_from: None,
            model: Architecture::Divided(Divided::default()),
            schedule: Schedule::default(),
            optimiser: Optimiser::default(),
            protocol: Protocol::default(),
            augment: Config::none(),
            fresh: None,
            prediction: Prediction::default(),
            tune_thresholds: false,
        }
    }
}

impl Settings {
    /// The settings of a recipe, which is a file or a built-in name, with each of `overrides` laid over it in turn.
    pub fn resolve(recipe: &Path, overrides: &[Recipe]) -> Result<Self> {
        Self::of_recipe(recipe, MAX_BASES)?.overridden(overrides)
    }

    /// The settings of layers that were read from the file at `path`. The last `base` among them counts.
    pub fn of_layers(layers: Vec<Recipe>, path: &Path) -> Result<Self> {
        Self::with_bases(layers, path, MAX_BASES)?.overridden(&[])
    }

    /// Valid settings, from these and the layers over them.
    pub fn overridden(self, layers: &[Recipe]) -> Result<Self> {
        let settings = layers.iter().try_fold(self, |lower, layer| lower.under(layer.clone()))?;
        settings.validate().map(|()| settings)
    }

    fn of_recipe(path: &Path, bases_left: usize) -> Result<Self> {
        let layer =
            Recipe::built_in(path, &seldgen_recipes::TRAIN)?.map_or_else(|| Recipe::read(path), Ok)?;
        Self::with_bases(vec![layer], path, bases_left)
    }

    /// Paths in a file are relative to its folder.
    fn with_bases(mut layers: Vec<Recipe>, path: &Path, bases_left: usize) -> Result<Self> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let base = match layers.iter_mut().fold(None, |lower, layer| layer.0.remove("base").or(lower)) {
            None => Self::default(),
            Some(Value::String(base)) if bases_left > 0 => Self::of_recipe(
                &Recipe::locate(base.as_ref(), folder, &seldgen_recipes::TRAIN),
                bases_left - 1,
            )?,
            Some(Value::String(_)) => return Err(Error::input(path, "is a base of itself")),
            Some(other) => {
                return Err(Error::input(path, format!("base is {other}, not a recipe's name or path")));
            }
        };
        let [has_classes, has_start] =
            ["classes", "start_from"].map(|key| layers.iter().any(|layer| layer.0.contains_key(key)));
        let settings = layers.into_iter().try_fold(base, |lower, layer| lower.under(layer));
        let mut settings = settings.map_err(|error| Error::input(path, error))?;
        if let Some(Choice::File(map)) = settings.classes.as_mut().filter(|_| has_classes) {
            *map = folder.join(&*map);
        }
        settings.start_from =
            settings.start_from.map(|model| if has_start { folder.join(model) } else { model });
        if let Some(fresh) = &mut settings.fresh {
            fresh.anchor(folder).map_err(|error| Error::input(path, error))?;
        }
        Ok(settings)
    }

    fn under(&self, mut layer: Recipe) -> Result<Self> {
        let mut merged = Recipe::from_fields(self)?;
        if let Some(Value::String(kind)) = layer.0.get("protocol") {
            layer.0["protocol"] = Table::from_iter([("kind".into(), kind.to_lowercase().into())]).into();
        }
        if let Some(Value::String(name)) = layer.0.get("augment") {
            layer.0["augment"] = Recipe::from_fields(&Config::named(name)?)?.0.into();
        }
        if Schedule::is_length_in(&layer) {
            merged = Recipe::from_fields(&self.without_length())?;
        }
        merged.merge(layer);
        Ok(Self { format_version: FORMAT_VERSION, ..merged.parse()? })
    }

    fn validate(&self) -> Result<()> {
        Span::from(self.batch as f64).require_within("batch", 1.0..=MAX_BATCH)?;
        self.schedule.validate()?;
        self.optimiser.validate()?;
        self.fresh.iter().try_for_each(FreshSettings::validate)?;
        Pipeline::new(self.augment.clone(), self.features, None)?;
        self.network(1).map(drop)
    }

    /// How these differ from others, apart from the run's length: `key is OURS, not THEIRS` for each key.
    pub fn differences(&self, other: &Self) -> Result<Vec<String>> {
        let [ours, theirs] = [self, other].map(|it| Recipe::from_fields(&it.without_length()));
        Ok(ours?.differences(&theirs?))
    }

    fn without_length(&self) -> Self {
        Self { schedule: Schedule { epochs: None, steps: None, ..self.schedule }, ..self.clone() }
    }

    /// The network, for so many classes.
    pub fn network(&self, classes: usize) -> Result<Network> {
        let targets = Targets { form: self.output, classes };
        Network::new(Design { architecture: self.model, features: self.features, targets })
    }

    /// How its features are made.
    pub fn extractor(&self) -> Extractor {
        Extractor { kind: self.features, padding: self.padding }
    }

    /// The rule of the challenge that has this output.
    pub fn rule(&self) -> Rule {
        if self.output == Form::MultiAccdoaDistance { Rule::Dcase2024 } else { Rule::Dcase2023 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(recipe: &str, assignments: &[&str]) -> Result<Settings> {
        let layers: Vec<_> = assignments.iter().map(|it| Recipe::from_assignment(it).unwrap()).collect();
        Settings::resolve(recipe.as_ref(), &layers)
    }

    #[test]
    fn the_built_in_recipes_are_the_published_networks() {
        for (name, parameters, batch, epochs) in [
            ("baseline-2022", 604_533, 128, 100),
            ("baseline-2023", 737_141, 128, 100),
            ("baseline-2024", 737_141 + 39 * 129, 128, 250),
            ("dst", 299_381, 128, 500),
            ("cst-former-front", 391_733, 32, 500),
            ("cst-former", 391_733, 32, 500),
        ] {
            let settings = resolve(name, &[]).unwrap();
            let found =
                (settings.network(13).unwrap().lengths().trained, settings.batch, settings.schedule.epochs);
            assert_eq!(found, (parameters, batch, Some(epochs)), "{name}");
            assert!(settings.protocol == Protocol::default() && settings.augment == Config::none());
        }
    }

    #[test]
    fn a_layer_changes_only_what_it_names() {
        let changed =
            resolve("cst-former", &["schedule.steps=7", "augment.mixup.probability=1", "protocol=papers"])
                .unwrap();
        let mut expected = resolve("cst-former", &[]).unwrap();
        (expected.schedule.epochs, expected.schedule.steps) = (None, Some(7));
        (expected.augment.mixup.probability, expected.protocol) = (1.0, Protocol::Papers);
        assert_eq!(changed, expected);
        assert_eq!(
            resolve("dst", &["model.kind=baseline"]).unwrap().model,
            resolve("baseline-2023", &[]).unwrap().model
        );
        assert_eq!(resolve("dst", &["augment=dst"]).unwrap().augment, Config::default());
    }
}
