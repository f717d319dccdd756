//! `seldgen score`.

use std::path::PathBuf;

use seldgen_core::classes::{Choice, ClassSet};
use seldgen_core::labels::Columns;
use seldgen_core::{Result, names};
use seldgen_metrics::{Estimate, Metric, Missing, Options, Outcome, Report, Rule, score_folders};

use crate::choice::one_of;
use crate::output::Output;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  seldgen score --ref STARSS23 --pred predictions")]
pub struct Arguments {
    /// The references: a dataset, or a folder of CSV files
    #[arg(long = "ref", value_name = "DIR")]
    references: PathBuf,
    /// The predictions: CSV files with the references' names
    #[arg(long = "pred", value_name = "DIR")]
    predictions: PathBuf,
    /// 2023 (as in 2022: segments of a second), or 2024 (frames, with distance)
    #[arg(long, default_value = "2023", value_parser = one_of([("2023", Rule::Dcase2023), ("2024", Rule::Dcase2024)]))]
    rule: Rule,
    /// What to do about a reference without a prediction, in a fold that is being scored
    #[arg(long, default_value = "error", value_parser = one_of([("error", Missing::Error), ("skip", Missing::Skip), ("miss", Missing::Miss)]))]
    missing: Missing,
    /// The predictions' columns, such as frame,class,azimuth,elevation,distance_cm [default: from their values]
    #[arg(long, value_name = "LIST")]
    pred_columns: Option<Columns>,
    /// `starss`, a class map, a comma list or a number [default: the dataset's if seldgen made it, else starss]
    #[arg(long, value_name = "CLASSES")]
    classes: Option<Choice>,
}

pub fn run(arguments: Arguments, output: Output) -> Result<()> {
    let Arguments { references, predictions, rule, missing, pred_columns, classes } = arguments;
    let options = Options {
        rule,
        missing,
        columns: pred_columns,
        classes: classes.as_ref().map(Choice::load).transpose()?,
    };
    let outcome = score_folders(&references, &predictions, &options)?;
    outcome.notices.iter().for_each(|notice| output.notice(notice));
    output.result(&outcome.to_json(), &tables(&outcome))
}

/// The scores as text.
pub fn tables(Outcome { classes, report, generated, .. }: &Outcome) -> String {
    match generated.as_ref().map(|generated| table(generated, classes)) {
        Some(generated) => {
            format!("Real recordings: {}\n\nGenerated recordings: {generated}", table(report, classes))
        }
        None => table(report, classes),
    }
}

/// Scores in the order of a rule's metrics, on one line.
#[cfg(feature = "train")]
pub fn in_line(rule: Rule, values: &[Option<f64>]) -> String {
    let score = |(&metric, &value): (&Metric, _)| {
        format!("{} {}{}", metric.name(), cell(metric, value), metric.unit())
    };
    rule.metrics().iter().zip(values).map(score).collect::<Vec<_>>().join(", ")
}

fn table(report: &Report, classes: &ClassSet) -> String {
    let metrics = report.rule.metrics();
    let row = |title: &str, estimates: &[Estimate], part: fn(&Estimate) -> Option<f64>| {
        let cells = metrics.iter().zip(estimates).map(|(&metric, estimate)| cell(metric, part(estimate)));
        [title.to_owned()].into_iter().chain(cells).collect::<Vec<_>>()
    };
    let mut rows =
        vec![[String::new()].into_iter().chain(metrics.iter().map(|metric| metric.heading())).collect()];
    for (title, estimates) in [("macro", &report.macro_average), ("micro", &report.micro_average)] {
        rows.push(row(title, estimates, |it| Some(it.value)));
        if report.files > 1 {
            rows.push(row("  95 % from", estimates, |it| Some(it.interval?[0])));
            rows.push(row("  95 % to", estimates, |it| Some(it.interval?[1])));
        }
    }
    rows.push(vec![String::new()]);
    for ((name, estimates), counts) in classes.names().zip(&report.by_class).zip(&report.counts.classes) {
        rows.push(row(
            &format!("{name}{}", if counts.references == 0 { " (absent)" } else { "" }),
            estimates,
            |it| Some(it.value),
        ));
    }
    let width = rows.iter().map(|row| row[0].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        row[1..]
            .iter()
            .fold(format!("{:width$}", row[0]), |line, cell| format!("{line} {cell:>8}"))
            .trim_end()
            .to_owned()
    };
    let heading = format!("{}, by the {} rule", names::count(report.files, "file"), report.rule.year());
    [heading].into_iter().chain(rows.iter().map(line)).collect::<Vec<_>>().join("\n")
}

fn cell(metric: Metric, value: Option<f64>) -> String {
    value.filter(|value| !value.is_nan()).map_or("-".into(), |value| metric.format(value))
}
