//! Which augmentations are applied, how often and how strongly.

use seldgen_core::span::Span;
use seldgen_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// The tables of a pipeline's TOML, in the order in which they are applied. The defaults are the four
/// augmentations of the DST report, with the values of its authors' code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// One of the swaps that the features allow, each as likely, the identity included.
    pub channel_swap: Chance,
    /// A circular shift in time.
    pub frameshift: Frameshift,
    /// One masked stretch of time.
    pub time_masking: Masking,
    /// A shift along the frequency axis. Off by default.
    pub frequency_shift: Shift,
    /// One masked band. Off by default.
    pub frequency_masking: Shift,
    /// Moderate mix-up, drawn once for a batch.
    pub mixup: Mixup,
}

/// An augmentation without parameters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Chance {
    /// The chance that it is applied.
    pub probability: f64,
}

/// See [`Config::frameshift`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Frameshift {
    /// The chance that it is applied.
    pub probability: f64,
    /// The deviation of the normally distributed shift, which is rounded to whole label frames.
    pub deviation_s: f64,
}

/// See [`Config::time_masking`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Masking {
    /// The chance that it is applied.
    pub probability: f64,
    /// The mask's length as a share of the example's, rounded down, and without the upper end.
    pub share: Span,
}

/// See [`Config::frequency_shift`] and [`Config::frequency_masking`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shift {
    /// The chance that it is applied.
    pub probability: f64,
    /// The number of bins is drawn from 1 to this.
    pub max_bins: u32,
}

/// See [`Config::mixup`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mixup {
    /// The chance that it is applied.
    pub probability: f64,
    /// Both parameters of the Beta distribution that the ratio is drawn from.
    pub alpha: f64,
}

impl Default for Chance {
    fn default() -> Self {
        Self { probability: 0.5 }
    }
}

impl Default for Frameshift {
    fn default() -> Self {
        Self { probability: 0.5, deviation_s: 1.8 }
    }
}

impl Default for Masking {
    fn default() -> Self {
        Self { probability: 0.5, share: Span::new(0.05, 0.1) }
    }
}

impl Default for Shift {
    fn default() -> Self {
        Self { probability: 0.0, max_bins: 9 }
    }
}

impl Default for Mixup {
    fn default() -> Self {
        Self { probability: 0.5, alpha: 0.2 }
    }
}

impl Config {
    /// No augmentation at all.
    pub fn none() -> Self {
        let mut config = Self::default();
        config.probabilities().into_iter().for_each(|(_, probability)| *probability = 0.0);
        config
    }

    /// What a recipe means by `augment = "dst"` or `"none"`.
    pub fn named(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "none" => Ok(Self::none()),
            "dst" => Ok(Self::default()),
            _ => Err(Error::Setting(format!("augment is \"{name}\", not \"dst\", \"none\" or a table"))),
        }
    }

    /// Each table's name and probability.
    pub fn probabilities(&mut self) -> [(&'static str, &mut f64); 6] {
        [
            ("channel_swap", &mut self.channel_swap.probability),
            ("frameshift", &mut self.frameshift.probability),
            ("time_masking", &mut self.time_masking.probability),
            ("frequency_shift", &mut self.frequency_shift.probability),
            ("frequency_masking", &mut self.frequency_masking.probability),
            ("mixup", &mut self.mixup.probability),
        ]
    }

    /// Refuses values that are out of range for features with this many bins.
    pub(crate) fn validate(&self, bins: usize) -> Result<()> {
        for (table, probability) in self.clone().probabilities() {
            Span::from(*probability).require_within(&format!("{table}.probability"), 0.0..=1.0)?;
        }
        let ranges = [
            ("frameshift.deviation_s", self.frameshift.deviation_s.into(), 0.0..=3600.0),
            ("time_masking.share", self.time_masking.share, 0.0..=1.0),
            (
                "frequency_shift.max_bins",
                f64::from(self.frequency_shift.max_bins).into(),
                1.0..=bins as f64 - 1.0,
            ),
            (
                "frequency_masking.max_bins",
                f64::from(self.frequency_masking.max_bins).into(),
                1.0..=bins as f64,
            ),
            ("mixup.alpha", self.mixup.alpha.into(), 0.001..=1000.0),
        ];
        ranges.into_iter().try_for_each(|(key, value, range): (_, Span, _)| value.require_within(key, range))
    }
}
