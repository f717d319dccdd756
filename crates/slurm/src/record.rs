//! Which job was last submitted for each task.

use std::collections::BTreeMap;
use std::path::Path;

use seldgen_core::staging::Staging;
use seldgen_core::{Error, FORMAT_VERSION, Result, files};
use serde::{Deserialize, Serialize};

const FILE: &str = "jobs.json";

/// One task of an array.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub array: String,
    pub index: usize,
    /// The tasks in the array.
    pub of: usize,
    pub log: Option<String>,
}

impl Job {
    pub fn id(&self) -> String {
        format!("{}_{}", self.array, self.index)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    format_version: u32,
    /// By the task's key.
    pub jobs: BTreeMap<u64, Job>,
}

impl Record {
    pub fn read(folder: &Path) -> Result<Self> {
        if !folder.join(FILE).exists() {
            return Ok(Self { format_version: FORMAT_VERSION, jobs: BTreeMap::new() });
        }
        files::read_json(&folder.join(FILE))
            .map_err(|error| Error::Mismatch(format!("{error}. Delete it once its jobs have ended")))
    }

    pub fn write(&self, staging: &Staging, folder: &Path) -> Result<()> {
        staging
            .write(&folder.join(FILE), serde_json::to_string_pretty(self).expect("it is valid JSON") + "\n")
    }
}
