//! From a table's recipe and what overrides it to the settings of each row.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use seldgen_core::recipe::{Recipe, comma_list, one_or_many};
use seldgen_core::span::Span;
use seldgen_core::{Error, FORMAT_VERSION, Result, files, names};
use seldgen_metrics::Metric;
use seldgen_report::table::{self as report, Scores};
use seldgen_train::{Schedule, Settings, Shape};
use serde::Deserialize;

use crate::sets::Set;

const MAX_ROWS: usize = 1000;
/// Leaves room for those that `--seeds` adds.
const MAX_SEED: f64 = 9e18;

#[derive(Deserialize)]
struct TableFile {
    title: Option<String>,
    #[serde(default, deserialize_with = "one_or_many")]
    notes: Vec<String>,
    #[serde(default)]
    decimals: BTreeMap<Metric, usize>,
    #[serde(deserialize_with = "comma_list")]
    data: Vec<String>,
    #[serde(default)]
    sets: BTreeMap<String, Set>,
    row: Vec<Recipe>,
    /// All other keys are a training recipe's, for every row.
    #[serde(flatten)]
    common: Recipe,
}

#[derive(Deserialize)]
struct RowFile {
    name: String,
    label: Option<String>,
    /// F and LR are in per cent, as papers print them.
    #[serde(default)]
    published: Scores,
    #[serde(default, deserialize_with = "comma_list")]
    extra_data: Vec<String>,
    versus: Option<String>,
    continues: Option<String>,
    #[serde(flatten)]
    own: Recipe,
}

/// Systems to train and compare.
#[derive(Clone, Debug)]
pub struct Table {
    /// Its built-in name, or its file's stem.
    pub name: String,
    title: String,
    notes: Vec<String>,
    decimals: BTreeMap<Metric, usize>,
    /// Those that any row trains on.
    pub(crate) sets: BTreeMap<String, Set>,
    /// Its rows.
    pub rows: Vec<Row>,
}

/// One system.
#[derive(Clone, Debug)]
pub struct Row {
    /// What it is picked by.
    pub name: String,
    /// What it is shown as.
    pub label: String,
    /// Those of its first seed.
    pub settings: Settings,
    /// The names of its sets. They are sorted, since their order shapes the batches.
    pub data: Vec<String>,
    /// The row whose finished run it starts from.
    pub continues: Option<usize>,
    published: Scores,
    versus: Option<usize>,
    /// What the overrides did to it.
    changes: Vec<String>,
}

impl Table {
    /// The table in a file or of a built-in name, with each of `overrides` laid over every row. A `seed` among them is
    /// added to the rows' own, so that rows which differ in nothing else stay apart.
    ///
    /// A row with fresh mixtures takes the responses and clips that it does not name from the layers of `synthesis`.
    pub fn resolve(path: &Path, overrides: &[Recipe], synthesis: &[Recipe]) -> Result<Self> {
        let recipe =
            Recipe::built_in(path, &seldgen_recipes::TABLES)?.map_or_else(|| Recipe::read(path), Ok)?;
        let mut stated = Self::stated(recipe, path)?;
        for fresh in stated.rows.iter_mut().filter_map(|row| row.settings.fresh.as_mut()) {
            synthesis.iter().rev().try_for_each(|layer| fresh.take_inputs(layer))?;
        }
        let rows = stated.rows.iter().map(|row| {
            stated
                .overridden(row, overrides)
                .map_err(|error| Error::Setting(format!("row {}: {error}", row.name)))
        });
        let table = Self { rows: rows.collect::<Result<_>>()?, ..stated.clone() };
        table.check_rows().map_err(Error::Setting).map(|()| table)
    }

    fn stated(recipe: Recipe, path: &Path) -> Result<Self> {
        let wrong = |cause: String| Error::input(path, cause);
        if !recipe
            .0
            .get("row")
            .and_then(|rows| rows.as_array())
            .is_some_and(|it| (1..=MAX_ROWS).contains(&it.len()))
        {
            return Err(wrong(format!(
                "is not a table: it needs 1 to {MAX_ROWS} rows, each under a line that says [[row]]"
            )));
        }
        let file: TableFile = recipe.parse().map_err(|error| wrong(error.to_string()))?;
        let parse = |(row, number): (&Recipe, usize)| {
            row.parse().map_err(|error| wrong(format!("row {number}: {error}")))
        };
        let parsed = file.row.iter().zip(1..).map(parse).collect::<Result<Vec<RowFile>>>()?;
        let row = |(index, row): (usize, &RowFile)| {
            Row::new(index, &parsed, &file, path).map_err(|error| match error {
                Error::Input { path: own, cause, .. } if own == path => {
                    let of_rows =
                        ", or in a row `name`, `label`, `published`, `extra_data`, `versus`, `continues`";
                    let cause = if cause.starts_with("unknown field") && cause.contains("`batch`") {
                        cause + of_rows
                    } else {
                        cause
                    };
                    wrong(format!("row {}: {cause}", row.name))
                }
                _ => wrong(format!("row {}: {error}", row.name)),
            })
        };
        let rows: Vec<Row> = parsed.iter().enumerate().map(row).collect::<Result<_>>()?;
        let used = rows.iter().flat_map(|row| &row.data);
        let sets = Set::select(used, &file.sets, path)?;
        let (name, TableFile { title, notes, decimals, .. }) = (files::stem(path), file);
        let table = Self { title: title.unwrap_or(name.clone()), name, notes, decimals, sets, rows };
        table.check_rows().map_err(wrong).map(|()| table)
    }

    fn overridden(&self, row: &Row, overrides: &[Recipe]) -> Result<Row> {
        let mut settings = Settings { seed: 0, ..row.settings.clone() }.overridden(overrides)?;
        let mut changes =
            Settings { seed: row.settings.seed, ..settings.clone() }.differences(&row.settings)?;
        settings.seed += row.settings.seed;
        Span::from(settings.seed as f64).require_within("seed", 0.0..=MAX_SEED)?;
        if let Some(first) = row.continues.filter(|_| overrides.iter().any(Schedule::is_length_in)) {
            let first = self.chain(first).last().unwrap_or(first);
            // In a shorter table it stays longer than the row that it starts from, by the same share.
            let [own, theirs] = [row, &self.rows[first]].map(|it| u64::from(it.settings.schedule.length()));
            let scale =
                |length: u32| (u64::from(length) * own).div_ceil(theirs).try_into().unwrap_or(u32::MAX);
            let schedule = &mut settings.schedule;
            (schedule.epochs, schedule.steps) = (schedule.epochs.map(scale), schedule.steps.map(scale));
        }
        let [now, stated] = [&settings, &row.settings].map(|it| it.schedule.describe_length());
        changes.extend((now != stated).then(|| format!("a run has {now}, not {stated}")));
        Ok(Row { settings, changes, ..row.clone() })
    }

    fn check_rows(&self) -> Result<(), String> {
        let metrics = self.rows[0].settings.rule().metrics();
        for Row { name, settings, data, continues, published, .. } in &self.rows {
            if settings.rule().metrics() != metrics {
                return Err(format!(
                    "row {name} is scored by another rule than the first, so their scores do not compare"
                ));
            } else if let Some(metric) = published.keys().find(|it| !metrics.contains(it)) {
                return Err(format!(
                    "row {name} has a published {}, which its rule does not give",
                    metric.name()
                ));
            }
            let Some(earlier) = continues.map(|index| &self.rows[index]) else { continue };
            let (ours, theirs) = (settings.schedule, earlier.settings.schedule);
            // Only then is it the run that its settings describe, however it came about.
            let is_extension = *data == earlier.data
                && settings.differences(&earlier.settings).is_ok_and(|all| all.is_empty())
                && (ours.shape, ours.epochs.is_some()) == (Shape::Constant, theirs.epochs.is_some())
                && ours.length() > theirs.length();
            if !is_extension {
                return Err(format!(
                    "row {name} continues {}, so it must have a constant rate, be longer in the same unit, and differ in nothing else",
                    earlier.name
                ));
            }
        }
        Ok(())
    }

    /// The rows with these names or numbers, or all if none is given, in an order to train them in. A row brings
    /// the one that it continues.
    pub fn pick(&self, wanted: &[String]) -> Result<Vec<usize>> {
        let find = |word: &String| {
            let by_number = word.trim().parse().ok().and_then(|number: usize| number.checked_sub(1));
            position(self.rows.iter().map(|row| &row.name), word)
                .or(by_number.filter(|&index| index < self.rows.len()))
                .ok_or_else(|| {
                    let known = names::list(self.rows.iter().map(|row| &row.name));
                    Error::Setting(format!(
                        "{} has no row `{word}`. Give numbers, or some of: {known}",
                        self.name
                    ))
                })
        };
        let named = wanted.iter().map(find).collect::<Result<Vec<_>>>()?;
        let mut order = Vec::new();
        for index in (0..self.rows.len()).filter(|index| named.is_empty() || named.contains(index)) {
            let chain = Vec::from_iter(self.chain(index));
            order.extend(Vec::from_iter(chain.into_iter().rev().filter(|it| !order.contains(it))));
        }
        Ok(order)
    }

    /// A row, the one that it continues, and so on.
    pub fn chain(&self, row: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(row), |&row| self.rows[row].continues)
    }

    /// The row and the seed of each run that the picked rows need, without those that an earlier one serves. Every
    /// row has its first seed before any has its second, so that a whole table is there early.
    pub fn runs(&self, picked: &[usize], seeds: u64) -> Vec<(usize, u64)> {
        let unseeded =
            |row: usize| (Settings { seed: 0, ..self.rows[row].settings.clone() }, &self.rows[row].data);
        let kinds: Vec<_> = picked.iter().map(|&row| unseeded(row)).collect();
        let first_alike: Vec<_> =
            kinds.iter().map(|kind| kinds.iter().position(|other| other == kind)).collect();
        let mut seen = HashSet::new();
        let all = (0..seeds).flat_map(|earlier| picked.iter().zip(&first_alike).map(move |it| (it, earlier)));
        all.map(|((&row, kind), earlier)| (row, kind, self.rows[row].settings.seed + earlier))
            .filter_map(|(row, kind, seed)| seen.insert((kind, seed)).then_some((row, seed)))
            .collect()
    }

    /// The table without any run.
    pub fn unmeasured(&self) -> report::Table {
        let mut metrics = self.rows[0].settings.rule().metrics().to_vec();
        // The papers put the SELD score first.
        metrics.rotate_right(1);
        let decimals = |metric: Metric| self.decimals.get(&metric).copied().unwrap_or(metric.decimals());
        let row = |row: &Row| report::Row {
            name: row.name.clone(),
            label: row.label.clone(),
            published: row.published.clone(),
            versus: row.versus,
            protocol: row.settings.protocol.name().into(),
            changes: row.changes.clone(),
            runs: Vec::new(),
            missing_seeds: Vec::new(),
        };
        report::Table {
            format_version: FORMAT_VERSION,
            name: self.name.clone(),
            title: self.title.clone(),
            notes: self.notes.clone(),
            columns: metrics.into_iter().map(|metric| (metric, decimals(metric))).collect(),
            rows: self.rows.iter().map(row).collect(),
        }
    }
}

impl Row {
    fn new(index: usize, rows: &[RowFile], table: &TableFile, path: &Path) -> Result<Self> {
        let RowFile { name, label, published, extra_data, versus, continues, own } = &rows[index];
        let index_of = |name: &str| position(rows.iter().map(|row| &row.name), name);
        let other = |key: &str, name: &Option<String>| {
            let find = |name: &String| {
                let found = index_of(name).filter(|&found| found != index);
                found
                    .ok_or_else(|| Error::Setting(format!("{key} is `{name}`, which is no other row's name")))
            };
            name.as_ref().map(find).transpose()
        };
        require_plain(name)?;
        if index_of(name) != Some(index) {
            return Err(Error::Setting("an earlier row has the same name".into()));
        } else if published.iter().any(|(metric, &value)| metric.factor() > 1.0 && value > 0.0 && value < 1.0)
        {
            return Err(Error::Setting(
                "a published F or LR is below 1, but they are given in per cent".into(),
            ));
        } else if !published.values().all(|value| value.is_finite()) {
            return Err(Error::Setting("a published score is not finite".into()));
        }
        let mut data: Vec<String> =
            table.data.iter().chain(extra_data).map(|name| name.to_lowercase()).collect();
        data.iter().try_for_each(|name| require_plain(name))?;
        data.sort();
        data.dedup();
        // The row above may be compared with this one already.
        let above =
            index.checked_sub(1).filter(|&it| rows[it].versus.as_deref().and_then(index_of) != Some(index));
        Ok(Self {
            name: name.clone(),
            label: label.as_ref().unwrap_or(name).clone(),
            settings: Settings::of_layers(vec![table.common.clone(), own.clone()], path)?,
            data,
            continues: other("continues", continues)?,
            published: published.iter().map(|(&metric, value)| (metric, value / metric.factor())).collect(),
            versus: other("versus", versus)?.or(above),
            changes: Vec::new(),
        })
    }
}

fn position<'a>(mut all: impl Iterator<Item = &'a String>, wanted: &str) -> Option<usize> {
    all.position(|name| name.to_lowercase() == wanted.trim().to_lowercase())
}

/// Names of rows and sets are typed in lists, and become names of folders.
fn require_plain(name: &str) -> Result<()> {
    const MAX_BYTES: usize = 100;
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_+.".contains(letter);
    if name.starts_with(char::is_alphanumeric) && name.chars().all(is_plain) && name.len() <= MAX_BYTES {
        Ok(())
    } else {
        Err(Error::Setting(format!(
            "the name `{name}` must start with a letter or digit, go on with those or -_+. and have at most {MAX_BYTES} bytes"
        )))
    }
}
