//! The scores of a test set, with real and generated recordings apart.

use seldgen_core::classes::ClassSet;
use seldgen_core::names;
use serde_json::Value;

use crate::counts::{Counts, Rule};
use crate::report::Report;

/// The scores of a test set.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The classes.
    pub classes: ClassSet,
    /// On the real recordings, or on the generated ones if there are no others.
    pub report: Report,
    /// On the recordings that seldgen generated, if there are real ones too. The two are never pooled.
    pub generated: Option<Report>,
    /// What the user should know.
    pub notices: Vec<String>,
}

impl Outcome {
    /// From each recording's counts and whether seldgen generated it; `None` if there are none.
    pub fn new(rule: Rule, classes: ClassSet, recordings: Vec<(Counts, bool)>) -> Option<Self> {
        let mut by_kind = [Vec::new(), Vec::new()];
        recordings
            .into_iter()
            .for_each(|(counts, is_generated)| by_kind[usize::from(is_generated)].push(counts));
        let mut reports = by_kind
            .iter()
            .filter(|all| !all.is_empty())
            .map(|all| Report::new(rule, classes.classes().len(), all));
        let (report, generated, mut notices) = (reports.next()?, reports.next(), Vec::new());
        for own in [&report].into_iter().chain(&generated) {
            let absent =
                classes.names().zip(&own.counts.classes).filter(|(_, counts)| counts.references == 0);
            let absent = names::list(absent.map(|(name, _)| name));
            if !absent.is_empty() {
                notices.push(format!("these classes are not in the references, and count as failures in the macro average: {absent}"));
            }
        }
        notices.dedup();
        Some(Self { classes, report, generated, notices })
    }

    /// The first report's JSON, with the rest added to it.
    pub fn to_json(&self) -> Value {
        let mut document = self.report.to_json();
        if let Some(generated) = &self.generated {
            document["generated"] = generated.to_json();
        }
        document["class_names"] = self.classes.names().collect();
        document["notices"] = self.notices.clone().into();
        document
    }
}
