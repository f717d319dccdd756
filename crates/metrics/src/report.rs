//! The scores of a set of recordings.

use serde_json::{Map, Value, json};

use crate::counts::{ClassCounts, Counts, Rule};
use crate::jackknife;

/// A score and how sure it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The score on all recordings.
    pub value: f64,
    /// Its jackknife interval at 95 %, if there are at least two recordings.
    pub interval: Option<[f64; 2]>,
}

/// Scores, each list in the order of [`Rule::metrics`].
#[derive(Clone, Debug)]
pub struct Report {
    /// The rule.
    pub rule: Rule,
    /// The number of recordings.
    pub files: usize,
    /// Averaged over the classes.
    pub macro_average: Vec<Estimate>,
    /// From the counts of all classes together.
    pub micro_average: Vec<Estimate>,
    /// For each class.
    pub by_class: Vec<Vec<Estimate>>,
    /// The counts of all recordings.
    pub counts: Counts,
}

impl Report {
    /// The report on recordings with these counts.
    pub fn new(rule: Rule, classes: usize, recordings: &[Counts]) -> Self {
        let mut counts = Counts::new(classes);
        recordings.iter().for_each(|own| counts.add(own, 1));
        let without = |own: &Counts| {
            let mut rest = counts.clone();
            rest.add(own, -1);
            rest.scores(rule)
        };
        let values = counts.scores(rule);
        let intervals = jackknife::intervals(&values, &recordings.iter().map(without).collect::<Vec<_>>());
        let estimate = |index: usize| Estimate {
            value: values[index],
            interval: intervals.as_ref().map(|all| all[index]),
        };
        let width = rule.metrics().len();
        let row = |row: usize| (row * width..(row + 1) * width).map(estimate).collect::<Vec<_>>();
        let by_class = (2..2 + classes).map(row).collect();
        Self { rule, files: recordings.len(), macro_average: row(0), micro_average: row(1), by_class, counts }
    }

    /// The report as JSON, with `null` for NaN. F and LR are fractions.
    pub fn to_json(&self) -> Value {
        let by_metric = |value: &dyn Fn(usize) -> Value| -> Map<String, Value> {
            self.rule
                .metrics()
                .iter()
                .enumerate()
                .map(|(index, metric)| (metric.name().into(), value(index)))
                .collect()
        };
        let average = |row: &[Estimate]| json!({ "scores": by_metric(&|at| json!(row[at].value)), "jackknife_95": by_metric(&|at| json!(row[at].interval)) });
        let mut averaged = average(&self.macro_average);
        averaged["classwise"] =
            by_metric(&|at| self.by_class.iter().map(|row| json!(row[at].value)).collect()).into();
        averaged["classwise_jackknife_95"] =
            by_metric(&|at| self.by_class.iter().map(|row| json!(row[at].interval)).collect()).into();

        let each =
            |value: fn(&ClassCounts) -> Value| self.counts.classes.iter().map(value).collect::<Value>();
        let mut counts = json!({
            "S": self.counts.substitutions,
            "D": self.counts.deletions,
            "I": self.counts.insertions,
            "Nref": each(|it| json!(it.references)),
            "TP": each(|it| json!(it.hits)),
            "FP_far": each(|it| json!(it.far)),
            "FP": each(|it| json!(it.false_alarms)),
            "FN": each(|it| json!(it.misses)),
            "matched": each(|it| json!(it.matched())),
            "angle_sum": each(|it| json!(it.angle_sum_deg)),
        });
        if self.rule == Rule::Dcase2024 {
            counts["dist_sum"] = each(|it| json!(it.distance_sum_m));
            counts["reldist_sum"] = each(|it| json!(it.relative_distance_sum));
        }
        json!({
            "rule": self.rule.year(),
            "classes": self.by_class.len(),
            "files": self.files,
            "macro": averaged,
            "micro": average(&self.micro_average),
            "counts": counts,
        })
    }
}
