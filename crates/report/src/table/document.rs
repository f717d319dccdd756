//! A table as people read it: on a terminal, in Markdown and in LaTeX.

use std::collections::HashSet;

use seldgen_core::names;
use seldgen_metrics::Metric;

use super::{Row, Table, Which};
use crate::grid::{Grid, latex, markdown};
use crate::seeds::Difference;

const WITHIN_SPREAD: &str = "≈";

const MAX_DECIMALS: usize = 12;

impl Table {
    /// Each row's number and label.
    pub fn labels(&self) -> Grid {
        Grid::default()
            .numbers("#", (1..=self.rows.len()).map(|number| number.to_string()))
            .words("System", self.each(|row| Some(row.label.clone())))
    }

    /// Adds a column for each metric, with the published scores.
    pub fn with_published(&self, grid: Grid) -> Grid {
        let add = |grid: Grid, &(metric, _): &(Metric, usize)| {
            grid.numbers(&metric.heading(), self.published(metric))
        };
        self.columns.iter().fold(grid, add)
    }

    fn each(&self, cell: impl Fn(&Row) -> Option<String>) -> Vec<String> {
        self.rows.iter().map(|row| cell(row).unwrap_or_default()).collect()
    }

    fn decimals(&self, metric: Metric) -> usize {
        self.columns
            .iter()
            .find(|(own, _)| *own == metric)
            .map_or(metric.decimals(), |(_, decimals)| MAX_DECIMALS.min(*decimals))
    }

    fn number(&self, metric: Metric, value: f64) -> String {
        format!("{:.*}", self.decimals(metric), metric.factor() * value)
    }

    fn published(&self, metric: Metric) -> Vec<String> {
        self.each(|row| Some(self.number(metric, *row.published.get(&metric)?)))
    }

    fn measured(&self, which: Which, metric: Metric) -> Vec<String> {
        self.each(|row| {
            let sample = row.sample(which, metric)?;
            let margin = sample.margin().map(|margin| format!(" ± {}", self.number(metric, margin)));
            Some(self.number(metric, sample.mean) + &margin.unwrap_or_default())
        })
    }

    fn difference(&self, Difference { value, is_within_spread }: Difference) -> String {
        let number = format!("{value:+.*}", self.decimals(Metric::Seld));
        if is_within_spread == Some(true) { format!("{WITHIN_SPREAD} {number}") } else { number }
    }

    fn has_several_seeds(&self) -> bool {
        self.rows.iter().any(|row| row.runs.len() > 1)
    }

    fn seld_grid(&self) -> Grid {
        let against_row = |row: &Row| {
            Some(format!("{} from #{}", self.difference(self.minus_other_row(row)?), row.versus? + 1))
        };
        self.labels()
            .numbers("Seeds", self.each(|row| self.has_several_seeds().then(|| row.runs.len().to_string())))
            .numbers("Published", self.published(Metric::Seld))
            .numbers("Best epoch", self.measured(Which::Best, Metric::Seld))
            .numbers("Last epoch", self.measured(Which::Last, Metric::Seld))
            .numbers("From published", self.each(|row| Some(self.difference(row.minus_published()?))))
            .numbers("From another row", self.each(against_row))
    }

    fn epoch_grid(&self, which: Which) -> Grid {
        let numbers = |row: &Row| Some(names::list(row.epochs(which).map(|it| it.epoch)));
        self.columns.iter().fold(self.labels().numbers("Epoch", self.each(numbers)), |grid, &(metric, _)| {
            grid.numbers(&format!("{} publ.", metric.name()), self.published(metric))
                .numbers(&metric.heading(), self.measured(which, metric))
        })
    }

    pub(crate) fn grids(&self) -> Vec<(&'static str, Grid)> {
        let epochs =
            [("All scores at the best epoch", Which::Best), ("All scores at the last epoch", Which::Last)]
                .into_iter()
                .filter(|&(_, which)| self.rows.iter().any(|row| row.epochs(which).next().is_some()))
                .map(|(title, which)| (title, self.epoch_grid(which)));
        [("SELD score", self.seld_grid())].into_iter().chain(epochs).collect()
    }

    /// The numbers of the rows of which something holds, as `rows 1, 2`.
    fn rows_with(&self, holds: impl Fn(&Row) -> bool) -> Option<String> {
        let numbers: Vec<usize> =
            (1..).zip(&self.rows).filter(|(_, row)| holds(row)).map(|(at, _)| at).collect();
        match numbers.len() {
            0 => None,
            count if count == self.rows.len() => Some("every row".into()),
            count => Some(format!("row{} {}", if count > 1 { "s" } else { "" }, names::list(numbers))),
        }
    }

    /// That it is another experiment than the table states, if it is.
    fn verdict(&self) -> Option<&'static str> {
        let is_a_papers = self.rows.iter().any(|row| !row.published.is_empty());
        (!self.is_as_stated()).then_some(if is_a_papers {
            "This is not the paper's experiment"
        } else {
            "This is not the experiment that the table states"
        })
    }

    /// The verdict with its reasons, if there is one.
    pub fn warning(&self) -> Option<String> {
        let mut by_rows: Vec<(String, Vec<&str>)> = Vec::new();
        for change in self.rows.iter().flat_map(|row| &row.changes) {
            let rows = self.rows_with(|row| row.changes.contains(change))?;
            match by_rows.iter_mut().find(|(own, _)| *own == rows) {
                Some((_, changes)) if changes.contains(&change.as_str()) => {}
                Some((_, changes)) => changes.push(change),
                None => by_rows.push((rows, vec![change])),
            }
        }
        let reasons: String =
            by_rows.iter().map(|(rows, changes)| format!(" In {rows}: {}.", changes.join("; "))).collect();
        Some(format!("{}.{reasons}", self.verdict()?))
    }

    pub(crate) fn remarks(&self) -> Vec<String> {
        let under = |protocol: &str| self.rows_with(|row| row.protocol == protocol);
        let mut seen = HashSet::new();
        let shared: HashSet<_> = self.folders().filter(|folder| !seen.insert(*folder)).collect();
        let shares_a_run = |row: &Row| row.runs.iter().any(|run| shared.contains(&run.folder));
        let seeds = if self.has_several_seeds() {
            format!(
                "Scores are means over seeds, ± half of their 95 % interval. {WITHIN_SPREAD} marks a difference within the \
                 spread of the seeds, where both sides that were measured have several"
            )
        } else {
            "Each score is of one seed, and another could change the order of close rows".into()
        };
        let own = [
            Some("Scores are macro averages on the test fold, and a lower SELD score is better. Differences are the best epoch's".into()),
            under("papers").map(|rows| format!("In {rows}, the test fold chooses the best epoch, as in the papers' code. That flatters its score")),
            under("honest").map(|rows| format!("In {rows}, the test fold has no part in choosing the epoch, and scores no other")),
            Some(seeds),
            self.rows_with(shares_a_run).map(|rows| format!("The same run stands more than once, in {rows}, so those rows are not independent")),
            self.rows_with(|row| row.runs.is_empty()).map(|rows| format!("There is no finished run on the given data in {rows}")),
            self.rows_with(|row| !row.runs.is_empty() && !row.missing_seeds.is_empty()).map(|rows| {
                format!("Some seeds of {rows} are unfinished or have failed, and leaving out a failed one flatters the mean")
            }),
        ];
        own.into_iter().flatten().map(|remark| remark + ".").chain(self.notes.iter().cloned()).collect()
    }

    /// The SELD scores, for a terminal.
    pub fn to_text(&self) -> String {
        let remarks = self.remarks().into_iter().chain(self.warning()).collect::<Vec<_>>().join("\n");
        format!("{}\n\n{}\n\n{remarks}", self.title, self.seld_grid().to_text())
    }

    pub(super) fn to_markdown(&self) -> String {
        let mut parts = vec![format!("# {}", markdown(&self.title))];
        parts.extend(self.warning().map(|warning| format!("**{}**", markdown(&warning))));
        parts
            .extend(self.grids().iter().map(|(title, grid)| format!("## {title}\n\n{}", grid.to_markdown())));
        parts.push(self.remarks().iter().map(|remark| format!("- {}\n", markdown(remark))).collect());
        parts.join("\n\n")
    }

    pub(super) fn to_latex(&self) -> String {
        let mut text = String::from("% Needs \\usepackage{booktabs,adjustbox}.\n");
        for (index, (title, grid)) in self.grids().into_iter().enumerate() {
            // Each may be copied alone, so each says what it is not.
            let more = match index {
                0 => self.warning().into_iter().chain(self.remarks()).collect(),
                _ => Vec::from_iter(self.verdict().map(|verdict| format!("{verdict}."))),
            };
            let caption = latex(format!("{}. {title}. {}", self.title, more.join(" ")).trim_end());
            text += &format!(
                "\n\\begin{{table*}}\n\\centering\n\\caption{{{caption}}}\n\\adjustbox{{max width=\\linewidth}}{{%\n{}}}\n\\end{{table*}}\n",
                grid.to_latex()
            );
        }
        text
    }
}
