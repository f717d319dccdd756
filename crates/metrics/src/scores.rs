//! From counts to scores.

use serde::{Deserialize, Serialize};

use crate::counts::{ClassCounts, Counts, Rule};

/// One of the numbers that a rule reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Metric {
    /// Substitutions, deletions and insertions over references; always pooled over the classes.
    #[serde(rename = "ER")]
    ErrorRate,
    /// The F-score, in which a match beyond the thresholds is wrong.
    #[serde(rename = "F")]
    FScore,
    /// The mean angle of the matches, in degrees; 180 without any.
    #[serde(rename = "LE")]
    LocalizationError,
    /// The same under the 2024 rule; NaN without any.
    #[serde(rename = "DOAE")]
    DirectionError,
    /// The mean distance error of the matches, in metres; NaN without any.
    #[serde(rename = "DistE")]
    DistanceError,
    /// The same, relative to the reference's distance.
    #[serde(rename = "RDE")]
    RelativeDistanceError,
    /// Matches over matches and misses.
    #[serde(rename = "LR")]
    Recall,
    /// The mean that systems are ranked by. Lower is better.
    #[serde(rename = "SELD")]
    Seld,
}

use Metric::*;

/// Of epochs in their order, the one with the lowest SELD score; of equal ones, the later.
pub fn best_epoch<T>(epochs: &[T], seld: impl Fn(&T) -> Option<f64>) -> Option<&T> {
    let scored = epochs.iter().rev().filter_map(|epoch| Some((epoch, seld(epoch)?)));
    scored.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(epoch, _)| epoch)
}

impl Metric {
    /// Those of every rule.
    pub const ALL: [Self; 8] = [
        ErrorRate,
        FScore,
        LocalizationError,
        DirectionError,
        DistanceError,
        RelativeDistanceError,
        Recall,
        Seld,
    ];

    /// The usual abbreviation.
    pub fn name(self) -> &'static str {
        match self {
            ErrorRate => "ER",
            FScore => "F",
            LocalizationError => "LE",
            DirectionError => "DOAE",
            DistanceError => "DistE",
            RelativeDistanceError => "RDE",
            Recall => "LR",
            Seld => "SELD",
        }
    }

    /// What follows a value in print, with its space.
    pub fn unit(self) -> &'static str {
        match self {
            FScore | Recall => " %",
            LocalizationError | DirectionError => " °",
            DistanceError => " m",
            ErrorRate | RelativeDistanceError | Seld => "",
        }
    }

    /// What a value is multiplied by to have that unit.
    pub fn factor(self) -> f64 {
        if matches!(self, FScore | Recall) { 100.0 } else { 1.0 }
    }

    /// The decimals that it is usually printed with, in that unit.
    pub fn decimals(self) -> usize {
        match self {
            FScore | Recall | LocalizationError | DirectionError => 1,
            DistanceError => 2,
            ErrorRate | RelativeDistanceError => 3,
            Seld => 4,
        }
    }

    /// Its name with its unit.
    pub fn heading(self) -> String {
        format!("{}{}", self.name(), self.unit())
    }

    /// A value in that unit, with its usual decimals.
    pub fn format(self, value: f64) -> String {
        format!("{:.*}", self.decimals(), self.factor() * value)
    }

    fn of(self, rule: Rule, counts: &ClassCounts, error_rate: f64) -> f64 {
        let (matched, other) = (counts.matched() as f64, |metric: Self| metric.of(rule, counts, error_rate));
        let per_match =
            |sum: f64, without: f64| if matched > 0.0 { sum / (matched + f64::EPSILON) } else { without };
        match self {
            ErrorRate => error_rate,
            FScore => {
                counts.hits as f64
                    / (f64::EPSILON + matched + 0.5 * (counts.false_alarms + counts.misses) as f64)
            }
            LocalizationError => per_match(counts.angle_sum_deg, 180.0),
            DirectionError => per_match(counts.angle_sum_deg, f64::NAN),
            DistanceError => per_match(counts.distance_sum_m, f64::NAN),
            RelativeDistanceError => per_match(counts.relative_distance_sum, f64::NAN),
            Recall => matched / (f64::EPSILON + matched + counts.misses as f64),
            Seld if rule == Rule::Dcase2023 => {
                (error_rate + 1.0 - other(FScore) + other(LocalizationError) / 180.0 + 1.0 - other(Recall))
                    / 4.0
            }
            Seld => mean_of_numbers([
                1.0 - other(FScore),
                other(DirectionError) / 180.0,
                other(RelativeDistanceError),
            ]),
        }
    }
}

impl Rule {
    /// What it reports, in the official order.
    pub fn metrics(self) -> &'static [Metric] {
        match self {
            Self::Dcase2023 => &[ErrorRate, FScore, LocalizationError, Recall, Seld],
            Self::Dcase2024 => {
                &[ErrorRate, FScore, DirectionError, DistanceError, RelativeDistanceError, Recall, Seld]
            }
        }
    }
}

/// The mean of those that are not NaN.
fn mean_of_numbers(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values
        .into_iter()
        .filter(|value| !value.is_nan())
        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

impl Counts {
    /// Each of the rule's metrics for the macro average, then for the micro average, then for each class.
    pub(crate) fn scores(&self, rule: Rule) -> Vec<f64> {
        let mut pooled = ClassCounts::default();
        self.classes.iter().for_each(|own| pooled.add(own, 1));
        let error_rate = (self.substitutions + self.deletions + self.insertions) as f64
            / (pooled.references as f64 + f64::EPSILON);
        let metrics = rule.metrics();
        let of = |counts: &ClassCounts| {
            metrics.iter().map(|metric| metric.of(rule, counts, error_rate)).collect::<Vec<_>>()
        };
        let by_class: Vec<f64> = self.classes.iter().flat_map(of).collect();
        // Every class counts in the macro average, also one that the references do not have.
        let averaged = (0..metrics.len())
            .map(|metric| mean_of_numbers(by_class.iter().skip(metric).step_by(metrics.len()).copied()));
        averaged.chain(of(&pooled)).chain(by_class.iter().copied()).collect()
    }
}
