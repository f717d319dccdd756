//! The runs below a table's folder. Each has a record of what it computes, by which any table finds it again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use seldgen_core::layout::{RUN_CHECKPOINT, RUN_METRICS};
use seldgen_core::staging::{Staging, lock_folder};
use seldgen_core::{AtPath, Error, FORMAT_VERSION, Result, files};
use seldgen_report::table::Tested;
use seldgen_train::Identity;
use serde::{Deserialize, Serialize};

const RUNS: &str = "runs";
const RECORD: &str = "row.json";

#[derive(Serialize, Deserialize)]
struct Record {
    format_version: u32,
    identity: Identity,
    tested: Option<Tested>,
}

/// A run's folder and record.
pub(crate) struct Run {
    pub folder: PathBuf,
    pub identity: Identity,
    /// Its scores, once it is finished.
    pub tested: Option<Tested>,
}

impl Run {
    pub fn all(out: &Path) -> Result<Vec<Self>> {
        let folders = files::children(&out.join(RUNS))?;
        folders.into_iter().filter(|folder| folder.join(RECORD).exists()).map(Self::read).collect()
    }

    fn read(folder: PathBuf) -> Result<Self> {
        let Record { identity, tested, .. } = files::read_json(&folder.join(RECORD)).map_err(|error| {
            Error::Mismatch(format!("{error}. Delete it, and repeat the command that made this run"))
        })?;
        Ok(Self { folder, identity, tested })
    }

    /// The run that computes this, or else a new one whose folder is named after `name`.
    pub fn claim(out: &Path, identity: Identity, name: &str) -> Result<Self> {
        let runs = out.join(RUNS);
        fs::create_dir_all(&runs).at(&runs)?;
        let _turn = lock_folder(&runs);
        loop {
            if let Some(found) = Self::all(out)?.into_iter().find(|run| run.identity == identity) {
                return Ok(found);
            }
            let numbered = (2..).map(|number: u32| format!("{name}.{number}"));
            let mut folders = [name.to_owned()].into_iter().chain(numbered).map(|name| runs.join(name));
            let folder = folders.find(|it| !it.join(RECORD).exists()).expect("some name is free");
            let run = Self { folder, identity: identity.clone(), tested: None };
            // The lock may not reach other nodes, and then one of them may take the name first.
            if Staging::new(&run.folder)?
                .write_new(&run.folder.join(RECORD), |file| run.write_record(file))?
            {
                return Ok(run);
            }
        }
    }

    pub fn write(&self) -> Result<()> {
        Staging::new(&self.folder)?.write_with(&self.folder.join(RECORD), |file| self.write_record(file))
    }

    fn write_record(&self, file: &mut File) -> io::Result<()> {
        let record = Record {
            format_version: FORMAT_VERSION,
            identity: self.identity.clone(),
            tested: self.tested.clone(),
        };
        let json = serde_json::to_string_pretty(&record).expect("records are valid JSON");
        writeln!(file, "{json}").and_then(|()| file.sync_all())
    }

    /// The epochs that it has saved.
    pub fn epochs(&self) -> usize {
        fs::read_to_string(self.folder.join(RUN_METRICS)).map_or(0, |csv| csv.lines().skip(1).count())
    }

    /// Its folder, from the table's.
    pub fn relative_folder(&self) -> String {
        format!("{RUNS}/{}", files::name(&self.folder))
    }

    /// Takes a copy of another run's checkpoint, unless it has one of its own. The other's may have been deleted to
    /// save space: then this run takes longer, and ends the same.
    pub fn start_from(&self, earlier: &Self) -> Result<()> {
        let [own, theirs] = [self, earlier].map(|run| run.folder.join(RUN_CHECKPOINT));
        if own.exists() || !theirs.exists() {
            return Ok(());
        }
        let mut source = File::open(&theirs).at(&theirs)?;
        Staging::new(&self.folder)?
            .write_with(&own, |file| io::copy(&mut source, file).and_then(|_| file.sync_all()))
    }
}
