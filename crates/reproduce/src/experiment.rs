//! A table with its data and its folder: what is left to train, and what has been measured.

use std::collections::BTreeSet;

use seldgen_core::seed::Seed;
use seldgen_core::{Error, Result, files, names};
use seldgen_metrics::Rule;
use seldgen_report::table::{self as report, Epoch, Scores, Tested};
use seldgen_train::{
    Ending, Features, Identity, Job, Observer, Options, Outcome, Overview, Protocol, Role, Settings,
};

use crate::runs::Run;
use crate::supply::{RowData, Supply};
use crate::table::{Row, Table};

/// One seed of one row.
#[derive(Clone, Debug)]
pub struct Task {
    /// The row's index.
    pub row: usize,
    /// What the run computes.
    pub identity: Identity,
    /// Whether it goes on from where it was stopped.
    pub is_started: bool,
    /// The epochs that it had at its last checkpoint.
    pub epochs: usize,
    /// Why a run of this row and seed does not serve, if there is one.
    pub notice: Option<String>,
}

/// A table whose rows fit their data.
pub struct Experiment<'a> {
    table: &'a Table,
    picked: &'a [usize],
    data: Vec<Option<RowData>>,
    /// For each row whose data is there.
    previews: Vec<Option<(Identity, Overview)>>,
    seeds: u64,
    options: Options,
}

impl<'a> Experiment<'a> {
    /// Checks each picked row against its data, so that none fails days later for what could be seen now.
    /// `options.out` is the table's folder. Until `is_synthesised`, rows on sets that are to be made may not fit.
    pub fn new(
        table: &'a Table,
        picked: &'a [usize],
        supply: &Supply,
        is_synthesised: bool,
        seeds: u64,
        options: Options,
    ) -> Result<Self> {
        let preview = |(index, (row, data)): (usize, (&Row, &Option<RowData>))| {
            let Some(data) = data else { return Ok(None) };
            match preview(row, data) {
                Err(_) if !picked.contains(&index) => Ok(None),
                Err(_) if !data.unmade.is_empty() && !is_synthesised => {
                    check_files_that_exist(row, data).map(|()| None)
                }
                Err(Error::Mismatch(cause) | Error::Setting(cause)) => {
                    Err(Error::Mismatch(format!("row {}: {cause}", row.name)))
                }
                found => found.map(Some),
            }
        };
        let previews = table.rows.iter().zip(&supply.rows).enumerate().map(preview).collect::<Result<_>>()?;
        Ok(Self { table, picked, data: supply.rows.clone(), previews, seeds, options })
    }

    /// What a row's runs are made of, if its data is there.
    pub fn overview(&self, row: usize) -> Option<&Overview> {
        self.previews[row].as_ref().map(|(_, overview)| overview)
    }

    fn run_name(&self, row: usize, seed: u64) -> String {
        format!("{}.{}.seed{seed}", self.table.name, self.table.rows[row].name)
    }

    fn identity(&self, row: usize, seed: u64) -> Option<Identity> {
        let mut identity = self.previews[row].as_ref()?.0.clone();
        identity.settings.seed = seed;
        Some(identity)
    }

    /// Whether a row is among those to train.
    pub fn has_picked(&self, row: usize) -> bool {
        self.picked.contains(&row)
    }

    fn data_of(&self, row: usize) -> &RowData {
        self.data[row].as_ref().expect("a picked row has data")
    }

    /// Whether a picked row trains on a set that the supply makes.
    pub fn is_on_synthesised_set(&self, row: usize) -> bool {
        !self.data_of(row).unmade.is_empty()
    }

    /// Unlike a run's identity, keys are known before the data is made, and so go by where it lies.
    fn key(&self, row: usize, settings: impl std::fmt::Debug) -> u64 {
        let parts = Vec::from_iter(self.data_of(row).folders.iter().map(|it| files::true_place(it)));
        Seed::new(0).named(&format!("{parts:?} {settings:?}")).digest()
    }

    /// Equal for the picked rows and seeds, of any table, that are one run.
    pub fn run_key(&self, row: usize, seed: u64) -> u64 {
        self.key(row, Settings { seed, ..self.table.rows[row].settings.clone() })
    }

    /// Equal for those that read the same features.
    pub fn features_key(&self, row: usize) -> u64 {
        self.key(
            row,
            (self.table.rows[row].settings.extractor(), files::true_place(&self.options.cache_folder())),
        )
    }

    fn features(&self, row: usize) -> Result<Features> {
        Features::new(&self.table.rows[row].settings, &self.data_of(row).folders, &self.options)
    }

    /// Whether the cache has all the features of a picked row.
    pub fn has_features(&self, row: usize) -> Result<bool> {
        self.features(row)?.are_cached()
    }

    /// Makes those that it lacks, and returns the number of all.
    pub fn cache_features(&self, row: usize) -> Result<usize> {
        self.features(row)?.fill()
    }

    /// The runs of the picked rows that are not finished.
    pub fn tasks(&self) -> Result<Vec<Task>> {
        let runs = Run::all(&self.options.out)?;
        let task = |(row, seed): (usize, u64)| {
            let identity = self.identity(row, seed).filter(|identity| finished(&runs, identity).is_none())?;
            let namesake = runs.iter().find(|run| files::name(&run.folder) == self.run_name(row, seed));
            let own = runs.iter().find(|run| run.identity == identity);
            let (is_started, epochs) = (own.is_some(), own.map_or(0, Run::epochs));
            let notice = namesake.filter(|_| !is_started).map(|other| {
                let differences = other.identity.settings.differences(&identity.settings).unwrap_or_default();
                let cause = match names::list(differences) {
                    _ if other.identity.settings == identity.settings => {
                        "its recordings are others, or come in another order".into()
                    }
                    none if none.is_empty() => {
                        format!("it has {}", other.identity.settings.schedule.describe_length())
                    }
                    some => format!("its {some}"),
                };
                format!("{} stays as it is, and the row gets a new run: {cause}", other.folder.display())
            });
            Some(Task { row, identity, is_started, epochs, notice })
        };
        Ok(self.table.runs(self.picked, self.seeds).into_iter().filter_map(task).collect())
    }

    /// Trains and scores a run, from where it was.
    pub fn train(&self, Task { row: index, identity, .. }: &Task, observer: &dyn Observer) -> Result<()> {
        let (row, out, seed) = (&self.table.rows[*index], &self.options.out, identity.settings.seed);
        let mut run = Run::claim(out, identity.clone(), &self.run_name(*index, seed))?;
        if run.tested.is_some() {
            return Ok(());
        }
        if let Some(earlier) = row.continues {
            let (runs, theirs) = (Run::all(out)?, self.identity(earlier, seed));
            let unfinished = || {
                Error::Mismatch(format!(
                    "it continues {}, which is not finished",
                    self.table.rows[earlier].name
                ))
            };
            run.start_from(theirs.and_then(|theirs| finished(&runs, &theirs)).ok_or_else(unfinished)?)?;
        }
        let cache = Some(self.options.cache_folder());
        let options = Options { out: run.folder.clone(), cache, pause_after: None, ..self.options.clone() };
        let folders = &self.data_of(*index).folders;
        let job = Job::new(Settings { seed, ..row.settings.clone() }, folders, options)?;
        if job.identity() != identity {
            return Err(Error::Mismatch("its data has changed since the table was started".into()));
        }
        run.tested = tested(job.run(observer)?, &row.settings);
        run.write()
    }

    /// The table with every finished run on the data at hand, also of rows that were not picked, and of seeds that it
    /// showed before.
    pub fn results(&self) -> Result<report::Table> {
        let (runs, mut table) = (Run::all(&self.options.out)?, self.table.unmeasured());
        for (row, data) in table.rows.iter_mut().zip(&self.data) {
            row.changes.extend(data.iter().flat_map(|data| data.changes.iter().cloned()));
        }
        let folders = BTreeSet::from_iter(self.data.iter().flatten().flat_map(|data| &data.folders));
        let shown =
            folders.iter().map(|folder| files::name(&folder.canonicalize().unwrap_or(folder.to_path_buf())));
        table.notes.push(format!("The data's folders were {}.", names::list(shown)));
        let earlier = table.predecessor(&self.options.out)?.map_or(Vec::new(), |it| it.rows);
        for (index, row) in table.rows.iter_mut().enumerate() {
            let measured = |seed: u64| {
                let run = finished(&runs, &self.identity(index, seed)?)?;
                Some(report::Run { seed, folder: run.relative_folder(), tested: run.tested.clone()? })
            };
            let first = self.table.rows[index].settings.seed;
            let before =
                earlier.iter().filter(|it| it.name == row.name).flat_map(|it| &it.runs).map(|run| run.seed);
            let seeds = BTreeSet::from_iter(before.chain(first..first + self.seeds));
            row.runs = seeds.into_iter().filter_map(measured).collect();
            row.missing_seeds =
                (first..first + self.seeds).filter(|&seed| measured(seed).is_none()).collect();
        }
        Ok(table)
    }
}

fn preview(row: &Row, data: &RowData) -> Result<(Identity, Overview)> {
    let (identity, overview) = Job::preview(row.settings.clone(), &data.folders)?;
    if overview.parts.iter().any(|part| part.role == Role::Test.name()) {
        Ok((identity, overview))
    } else {
        Err(Error::Mismatch("the data has no fold 4 to test on".into()))
    }
}

/// Faults in files count. What the whole data lacks may yet come with the synthesised set.
fn check_files_that_exist(row: &Row, RowData { folders, unmade, .. }: &RowData) -> Result<()> {
    let given = Vec::from_iter(folders.iter().filter(|folder| !unmade.contains(folder)).cloned());
    match Job::preview(row.settings.clone(), &given) {
        Err(error @ (Error::Io { .. } | Error::Input { .. })) => Err(error),
        _ => Ok(()),
    }
}

fn finished<'a>(runs: &'a [Run], identity: &Identity) -> Option<&'a Run> {
    runs.iter().find(|run| run.identity == *identity && run.tested.is_some())
}

fn tested(Outcome { last, best, ending, .. }: Outcome, settings: &Settings) -> Option<Tested> {
    let (Ending::Finished(Some(test)), Some(last)) = (ending, last) else { return None };
    let values = test.report.macro_average.iter().map(|estimate| Some(estimate.value));
    let best =
        Epoch { epoch: best.map_or(last.epoch, |best| best.epoch), scores: scores(settings.rule(), values) };
    // Epochs are scored plainly, so beside a test with averaging its gain would pass for that of choosing the epoch.
    let is_comparable = settings.protocol == Protocol::Papers && settings.prediction == Default::default();
    let last =
        is_comparable.then(|| Epoch { epoch: last.epoch, scores: scores(settings.rule(), last.scores) });
    Some(Tested { best, last })
}

fn scores(rule: Rule, values: impl IntoIterator<Item = Option<f64>>) -> Scores {
    let named = rule.metrics().iter().zip(values);
    named.filter_map(|(&metric, value)| Some((metric, value.filter(|it| it.is_finite())?))).collect()
}
