//! A table's data: the folders that were given, checked, and the sets that are to be synthesised.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seldgen_core::channels::Array;
use seldgen_core::recipe::Recipe;
use seldgen_core::{AtPath, Error, Result, names};
use seldgen_synth::{Job, Shard};

use crate::sets::{Holdings, Set};
use crate::synthesis::{self, Synthesis};
use crate::table::{Row, Table};

/// What a user gives for a table's data.
#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// Folders, each with the name of a set.
    pub folders: Vec<(String, PathBuf)>,
    /// Layers over the recipe of each set that is synthesised, with its responses and clips.
    pub synth: Vec<Recipe>,
    /// Whether sets may be absent, or differ from what is known of them.
    pub accepts_other_data: bool,
}

/// Where each row's data lies.
pub struct Supply {
    /// `None` for a row that was not picked, and whose data is not all there.
    pub(crate) rows: Vec<Option<RowData>>,
    made: Vec<Synthesis>,
    /// What the user should know.
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RowData {
    pub folders: Vec<PathBuf>,
    /// How they differ from the table's sets.
    pub changes: Vec<String>,
    /// Those among them that are left to a job.
    pub unmade: Vec<PathBuf>,
}

/// How a row's data differs from the table's.
struct Fault {
    cause: String,
    remedy: String,
    /// Whether it may be accepted.
    is_tolerable: bool,
}

struct Gatherer<'a> {
    table: &'a Table,
    given: BTreeMap<String, PathBuf>,
    made: BTreeMap<&'a str, Synthesis>,
    /// Each folder is listed once, however many rows read it.
    listed: Vec<((PathBuf, Array), Holdings)>,
}

impl Fault {
    fn tolerable(cause: String) -> Self {
        Self { cause, remedy: String::new(), is_tolerable: true }
    }
}

impl Offer {
    fn has_inputs(&self) -> bool {
        self.synth.iter().any(|layer| !layer.0.is_empty())
    }
}

impl Supply {
    /// Checks the data of the picked rows, and names all that is wrong with it at once. Nothing is written.
    pub fn gather(table: &Table, picked: &[usize], offer: &Offer, out: &Path) -> Result<Self> {
        let mut gatherer = Gatherer::new(table, offer, out)?;
        let (mut rows, mut refusals, mut may_accept) = (Vec::new(), Vec::new(), false);
        for (index, row) in table.rows.iter().enumerate() {
            let (data, faults) = match gatherer.data_of(row) {
                Err(_) if !picked.contains(&index) => (None, Vec::new()),
                found => found.map(|(data, faults)| (Some(data), faults))?,
            };
            let refused: Vec<_> =
                faults.iter().filter(|it| !(it.is_tolerable && offer.accepts_other_data)).collect();
            rows.push(data.filter(|_| refused.is_empty()));
            for Fault { cause, remedy, is_tolerable } in
                refused.into_iter().filter(|_| picked.contains(&index))
            {
                let line = format!("\n- {cause}.{remedy}");
                may_accept |= is_tolerable;
                refusals.extend((!refusals.contains(&line)).then_some(line));
            }
        }
        if !refusals.is_empty() {
            let way_out = "\nWith --other-data it runs on what there is, and the table says so.";
            return Err(Error::Mismatch(format!(
                "the data is not what {} needs:{}{}",
                table.name,
                refusals.concat(),
                if may_accept { way_out } else { "" }
            )));
        }
        let is_needed =
            |name: &str| picked.iter().any(|&index| table.rows[index].data.iter().any(|own| own == name));
        let has_fresh = table.rows.iter().any(|row| row.settings.fresh.is_some());
        let notices =
            Vec::from_iter((offer.has_inputs() && gatherer.made.is_empty() && !has_fresh).then(|| {
                format!(
                    "{} has no set to synthesise, so --rirs, --clips and synth keys are not used",
                    table.name
                )
            }));
        let made = gatherer.made.into_iter().filter(|(name, _)| is_needed(name)).map(|(_, it)| it).collect();
        Ok(Self { rows, made, notices })
    }

    /// The jobs that make the synthesised sets or a shard of each, with their inputs checked. They must have run before
    /// the rows on those sets can.
    pub fn jobs(&self, shard: Option<Shard>) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        self.made.iter().try_for_each(|synthesis| synthesis.jobs(shard).map(|own| jobs.extend(own)))?;
        Ok(jobs)
    }
}

impl<'a> Gatherer<'a> {
    fn new(table: &'a Table, offer: &Offer, out: &Path) -> Result<Self> {
        let mut given = BTreeMap::new();
        for (name, folder) in &offer.folders {
            let name = name.to_lowercase();
            // One list of folders serves every built-in table.
            if !table.sets.contains_key(&name) && !Set::is_built_in(&name) {
                let known = names::list(table.sets.keys());
                return Err(Error::Setting(format!("{} has no set `{name}`; it has {known}", table.name)));
            } else if given.insert(name.clone(), folder.clone()).is_some() {
                return Err(Error::Setting(format!("the set {name} is given twice")));
            }
        }
        let mut made = BTreeMap::new();
        for (name, set) in &table.sets {
            let Some(recipe) = set.synth.as_ref().filter(|_| !given.contains_key(name)) else { continue };
            if offer.has_inputs() {
                made.insert(name.as_str(), Synthesis::new(name, set, recipe, &offer.synth, out)?);
            } else if set.has_counts() && synthesis::folder_of(name, out).exists() {
                // The counts tell whether it was finished.
                given.insert(name.clone(), synthesis::folder_of(name, out));
            }
        }
        Ok(Self { table, given, made, listed: Vec::new() })
    }

    fn data_of(&mut self, row: &Row) -> Result<(RowData, Vec<Fault>)> {
        let (table, mut data, mut faults) = (self.table, RowData::default(), Vec::new());
        // Users often put the synthetic set into STARSS's folder, as the official baselines want it.
        let mut sharing: Vec<(PathBuf, Vec<&String>)> = Vec::new();
        for name in &row.data {
            if let Some(folder) = self.given.get(name) {
                let place = folder.canonicalize().at(folder)?;
                match sharing.iter_mut().find(|(own, _)| *own == place) {
                    Some((_, names)) => names.push(name),
                    None => {
                        sharing.push((place, vec![name]));
                        data.folders.push(folder.clone());
                    }
                }
            } else if let Some(Synthesis { folder, changes, shortfalls, .. }) = self.made.get(name.as_str()) {
                data.folders.push(folder.clone());
                data.changes.extend(changes.iter().cloned());
                data.unmade.push(folder.clone());
                faults.extend(shortfalls.iter().cloned().map(Fault::tolerable));
            } else {
                // Without the set that tells it from the others, a row would show their score under its own label.
                let is_common = table.rows.iter().all(|it| it.data.contains(name));
                let or_else = if is_common { "" } else { " Or pick the other rows with --rows." };
                let is_tolerable = is_common && row.data.iter().any(|other| self.given.contains_key(other));
                faults.push(Fault {
                    cause: format!("{name} is missing"),
                    remedy: table.sets[name].directions(name) + or_else,
                    is_tolerable,
                });
            }
        }
        for (_, names) in sharing {
            let (folder, sets) =
                (self.given[names[0]].clone(), Vec::from_iter(names.iter().map(|&it| &table.sets[it])));
            let remedy =
                || sets.iter().zip(&names).map(|(set, name)| set.directions(name)).collect::<String>();
            let holdings = self.holdings(folder.clone(), row.settings.features.array());
            let holdings = holdings.map_err(|error| Error::Mismatch(format!("{error}.{}", remedy())))?;
            if let Some(shortfall) = holdings.shortfall(&sets) {
                let names = names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" with ");
                let (cause, is_tolerable) =
                    (format!("{names} {shortfall}"), holdings.without_audio.is_empty());
                faults.push(Fault { cause, remedy: remedy(), is_tolerable });
            }
            for (name, set) in names.iter().zip(&sets).filter(|_| holdings.generated > 0) {
                let shortfalls = set
                    .synth
                    .as_ref()
                    .map(|recipe| synthesis::shortfalls_of_made(name, set, recipe, &folder));
                faults.extend(shortfalls.transpose()?.into_iter().flatten().map(Fault::tolerable));
            }
        }
        data.changes.extend(faults.iter().map(|fault| fault.cause.clone()));
        Ok((data, faults))
    }

    fn holdings(&mut self, folder: PathBuf, array: Array) -> Result<&Holdings> {
        let key = (folder, array);
        let index = self.listed.iter().position(|(own, _)| *own == key).unwrap_or(self.listed.len());
        if index == self.listed.len() {
            self.listed.push((key.clone(), Holdings::of(&key.0, array)?));
        }
        Ok(&self.listed[index].1)
    }
}
