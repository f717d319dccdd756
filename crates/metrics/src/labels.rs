//! Where the labels of a test set lie.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seldgen_core::classes::ClassSet;
use seldgen_core::corpus::{self, ByStem};
use seldgen_core::labels::{Columns, LabelFile, Rows};
use seldgen_core::layout::SubsetPaths;
use seldgen_core::{Error, Result};

/// The references or the predictions of some recordings.
#[derive(Clone, Debug)]
pub enum Labels {
    /// A dataset, or a folder of CSV files.
    Folder(PathBuf),
    /// What those files would hold, by their stems.
    Rows(BTreeMap<String, Rows>),
}

impl Labels {
    /// What messages call them all. Rows go by their `role`.
    pub(crate) fn name(&self, role: &str) -> String {
        if let Self::Folder(path) = self { path.display().to_string() } else { role.into() }
    }

    /// Each recording's file, or what messages call its rows.
    pub(crate) fn list(&self, role: &str) -> Result<ByStem> {
        match self {
            Self::Folder(path) => corpus::label_files(path),
            Self::Rows(all) if all.is_empty() => Err(Error::input(role.as_ref(), "holds no recordings")),
            Self::Rows(all) => {
                Ok(all.keys().map(|stem| (stem.clone(), format!("{role}[{stem}]").into())).collect())
            }
        }
    }

    pub(crate) fn subset_of(&self, path: &Path) -> Option<SubsetPaths> {
        if let Self::Folder(_) = self { corpus::subset_of(path) } else { None }
    }

    pub(crate) fn read(
        &self,
        stem: &str,
        path: &Path,
        columns: Option<&Columns>,
        classes: &ClassSet,
    ) -> Result<LabelFile> {
        match self {
            Self::Folder(_) => LabelFile::read(path, columns, classes),
            Self::Rows(all) => LabelFile::of_rows(path, &all[stem], columns),
        }
    }
}
