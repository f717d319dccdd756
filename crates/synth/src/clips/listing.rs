//! What a source says about its clips, before any is decoded: a folder per class, or a CSV list.

use std::path::{Path, PathBuf};

use seldgen_core::table::Table;
use seldgen_core::{AtPath, Error, Result, audio, files, names};

/// One clip of a source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    /// How plans refer to it. It does not change when the source is moved.
    pub id: String,
    pub path: PathBuf,
    /// Empty for a file outside the class folders.
    pub class_name: String,
    /// As [`split_name`] gives it; empty if there is none.
    pub split: String,
    /// Clips with the same one are takes of one recording; empty if unknown.
    pub source_id: String,
    pub credit: String,
    pub licence: String,
}

/// The clips of one source.
#[derive(Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    /// Class folders without audio.
    pub empty_folders: Vec<PathBuf>,
}

/// One spelling for each of the usual splits.
pub(crate) fn split_name(written: &str) -> String {
    match names::key(written).as_str() {
        "train" | "training" | "dev" => "train".into(),
        "test" | "testing" | "eval" | "evaluation" => "test".into(),
        "val" | "valid" | "validation" => "val".into(),
        other => other.into(),
    }
}

fn is_split_folder(name: &str) -> bool {
    ["train", "test", "val"].contains(&split_name(name).as_str())
}

impl Listing {
    pub fn read(source: &Path) -> Result<Self> {
        if source.metadata().at(source)?.is_dir() {
            Self::from_folders(source)
        } else if audio::is_audio(source) {
            Ok(Self {
                entries: vec![Entry { id: files::name(source), path: source.to_owned(), ..Entry::default() }],
                ..Self::default()
            })
        } else {
            Self::from_table(source)
        }
    }

    /// `<class>/…`, `<class>/<split>/…` or `<split>/<class>/…`.
    fn from_folders(root: &Path) -> Result<Self> {
        let folders_in =
            |folder: &Path| files::children(folder).map(|all| all.into_iter().filter(|path| path.is_dir()));
        let mut class_folders: Vec<PathBuf> = folders_in(root)?.collect();
        let splits_come_first = class_folders.iter().all(|folder| is_split_folder(&files::name(folder)));
        if splits_come_first {
            class_folders = class_folders
                .iter()
                .map(|split| folders_in(split))
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect();
        }

        let entry = |path: PathBuf| {
            let parts = files::parts_below(root, &path);
            let (class_name, split) = match &parts[..parts.len() - 1] {
                [split, class, ..] if splits_come_first => (class.clone(), split_name(split)),
                [split] if splits_come_first => (String::new(), split_name(split)),
                [class, split, ..] if is_split_folder(split) => (class.clone(), split_name(split)),
                [class, ..] => (class.clone(), String::new()),
                [] => Default::default(),
            };
            Entry { id: parts.join("/"), path, class_name, split, ..Entry::default() }
        };
        let entries: Vec<Entry> =
            files::walk(root)?.into_iter().filter(|path| audio::is_audio(path)).map(entry).collect();
        if entries.is_empty() {
            return Err(Error::input(root, "holds no audio files"));
        }
        let filled: std::collections::HashSet<&str> =
            entries.iter().map(|entry| entry.class_name.as_str()).collect();
        class_folders.retain(|folder| !filled.contains(files::name(folder).as_str()));
        Ok(Self { entries, empty_folders: class_folders })
    }

    fn from_table(file: &Path) -> Result<Self> {
        let (table, [path, class]) = Table::read(file, [&["path", "file", "filename"], &["class"]])?;
        let (split, source_id) = (table.column(&["split"])?, table.column(&["source_id"])?);
        let (credit, licence) = (table.column(&["credit"])?, table.column(&["licence", "license"])?);
        let mut entries = Vec::new();
        for row in table.rows() {
            let optional = |column| row.get(column).unwrap_or("").to_owned();
            entries.push(Entry {
                id: row.text(path)?.replace('\\', "/"),
                path: row.path(path)?,
                class_name: row.text(class)?.to_owned(),
                split: split_name(&optional(split)),
                source_id: optional(source_id),
                credit: optional(credit),
                licence: optional(licence),
            });
        }
        if entries.is_empty() {
            return Err(Error::input(file, "lists no clips"));
        }
        // Sorting the rows in a spreadsheet does not change the mixtures.
        entries.sort_by(|a, b| a.id.split('/').cmp(b.id.split('/')));
        Ok(Self { entries, ..Self::default() })
    }
}
