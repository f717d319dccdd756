//! A table of runs: published scores beside measured ones.

mod document;
mod spreadsheet;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use seldgen_core::staging::Staging;
use seldgen_core::{Result, files};
use seldgen_metrics::Metric;
use serde::{Deserialize, Serialize};

use crate::seeds::{Difference, Sample};

/// Macro averages, with F and LR as fractions. One that is undefined is absent.
pub type Scores = BTreeMap<Metric, f64>;

/// A table with what has been measured of it. This is also the form of its JSON file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    /// The version of this form.
    pub format_version: u32,
    /// The stem of its files.
    pub name: String,
    /// Its heading.
    pub title: String,
    /// What a reader should know of the experiment.
    pub notes: Vec<String>,
    /// Its metrics, in the order of their columns, each with its decimals.
    pub columns: Vec<(Metric, usize)>,
    /// Its rows.
    pub rows: Vec<Row>,
}

/// One system.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// What it is picked by.
    pub name: String,
    /// What it is shown as.
    pub label: String,
    /// The paper's scores.
    pub published: Scores,
    /// The index of the row that it is compared with.
    pub versus: Option<usize>,
    /// The name of its protocol.
    pub protocol: String,
    /// How its settings and data differ from those that the table states.
    pub changes: Vec<String>,
    /// Those that are finished.
    pub runs: Vec<Run>,
    /// The seeds that were asked for, and have no finished run.
    pub missing_seeds: Vec<u64>,
}

/// One seed of a row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// Its seed.
    pub seed: u64,
    /// Its folder, from the table's.
    pub folder: String,
    /// What it scored.
    #[serde(flatten)]
    pub tested: Tested,
}

/// A finished run on the test fold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tested {
    /// The epoch that its protocol chose.
    pub best: Epoch,
    /// The last epoch, if the protocol lets the test fold score it.
    pub last: Option<Epoch>,
}

/// An epoch's scores.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Epoch {
    /// Counted from 1.
    pub epoch: usize,
    /// On the test fold.
    pub scores: Scores,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Which {
    Best,
    Last,
}

impl Row {
    pub(crate) fn epochs(&self, which: Which) -> impl Iterator<Item = &Epoch> {
        self.runs.iter().filter_map(move |it| {
            if which == Which::Best { Some(&it.tested.best) } else { it.tested.last.as_ref() }
        })
    }

    /// `None` unless every run has the score: a mean over the others would flatter the row.
    pub(crate) fn sample(&self, which: Which, metric: Metric) -> Option<Sample> {
        let values: Vec<f64> = self.epochs(which).filter_map(|it| it.scores.get(&metric).copied()).collect();
        Sample::new(&values).filter(|_| values.len() == self.runs.len())
    }

    fn minus_published(&self) -> Option<Difference> {
        Some(self.sample(Which::Best, Metric::Seld)?.minus_one_run(*self.published.get(&Metric::Seld)?))
    }
}

impl Table {
    fn minus_other_row(&self, row: &Row) -> Option<Difference> {
        let [ours, theirs] =
            [row, self.rows.get(row.versus?)?].map(|it| it.sample(Which::Best, Metric::Seld));
        Some(ours?.minus(theirs?))
    }

    /// Reads its JSON file.
    pub fn read(path: &Path) -> Result<Self> {
        files::read_json(path)
    }

    /// Those in a folder, but for the ones that were kept when they were replaced.
    pub(crate) fn all_in(folder: &Path) -> Result<Vec<Self>> {
        // A table's JSON never lies alone, which spares parsing the large files of a catalogue.
        let is_current = |path: &PathBuf| {
            files::has_extension(path, &["json"])
                && ["tex", "md", "csv"].iter().all(|it| path.with_extension(it).exists())
                && !files::stem(path).contains(".earlier")
        };
        let named = |path: PathBuf| Ok(Self { name: files::stem(&path), ..Self::read(&path)? });
        files::children(folder)?.into_iter().filter(is_current).map(named).collect()
    }

    fn is_as_stated(&self) -> bool {
        self.rows.iter().all(|row| row.changes.is_empty())
    }

    /// The stem of its files in a folder. A trial does not take the place of the real table.
    fn stem(&self, folder: &Path) -> Result<String> {
        let is_real = |it: Self| it.is_as_stated() && it.folders().next().is_some();
        let yields = !self.is_as_stated() && Self::at(folder, &self.name)?.is_some_and(is_real);
        Ok(if yields { format!("{}.changed", self.name) } else { self.name.clone() })
    }

    /// One that cannot be read is an error, so that it is not written over.
    fn at(folder: &Path, stem: &str) -> Result<Option<Self>> {
        let path = folder.join(format!("{stem}.json"));
        let is_there = path.metadata().is_ok_and(|file| file.len() > 0);
        is_there.then(|| Self::read(&path)).transpose()
    }

    pub(crate) fn folders(&self) -> impl Iterator<Item = &String> {
        self.rows.iter().flat_map(|row| &row.runs).map(|run| &run.folder)
    }

    /// The table in a folder that this one would be written over.
    pub fn predecessor(&self, folder: &Path) -> Result<Option<Self>> {
        Self::at(folder, &self.stem(folder)?)
    }

    /// Writes it as Markdown, CSV, LaTeX and JSON, and gives those files. A predecessor that shows other runs is kept
    /// under a numbered name.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let (stem, own) = (self.stem(folder)?, BTreeSet::from_iter(self.folders()));
        if let Some(old) = self.predecessor(folder)?.filter(|old| old.folders().any(|run| !own.contains(run)))
        {
            let mut stems = (1..).map(|number: u32| format!("{stem}.earlier{number}"));
            let free = stems.find(|it| !folder.join(format!("{it}.json")).exists());
            old.write_as(folder, &free.expect("some name is free"))?;
        }
        self.write_as(folder, &stem)
    }

    fn write_as(&self, folder: &Path, stem: &str) -> Result<Vec<PathBuf>> {
        let json = serde_json::to_string_pretty(self).expect("tables are valid JSON") + "\n";
        let staging = Staging::new(folder)?;
        let write = |(extension, text)| {
            let path = folder.join(format!("{stem}.{extension}"));
            staging.write(&path, text).map(|()| path)
        };
        [("md", self.to_markdown()), ("csv", self.to_csv()), ("tex", self.to_latex()), ("json", json)]
            .into_iter()
            .map(write)
            .collect()
    }
}
