//! What a source says about its clips, before any is decoded. Users' own sources are read here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use seldgen_core::table::Table;
use seldgen_core::{AtPath, Error, Result, audio, files, names};

use super::catalogue::{self, Tagger};
use super::demo;

/// One clip of a source.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry {
    /// How plans refer to it. It does not change when the source is moved.
    pub id: String,
    pub origin: Origin,
    /// Empty for a file outside the class folders.
    pub class_name: String,
    /// As [`split_name`] gives it; empty if there is none.
    pub split: String,
    /// A part of the split that can be asked for by itself, in the same form.
    pub part: String,
    /// Clips with the same one are takes of one recording; empty if unknown.
    pub source_id: String,
    pub credit: String,
    pub licence: String,
}

/// Where a clip's sound comes from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    File { path: PathBuf, excerpt: Option<Excerpt> },
    Demo { class: usize, take: u32 },
}

/// A segment of a video, or an event in one. The file may hold the segment or the whole video.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Excerpt {
    pub segment_start_s: f64,
    /// Start and end, counted from the start of the segment.
    pub event_s: Option<[f64; 2]>,
}

impl Default for Origin {
    fn default() -> Self {
        Self::whole(Path::new(""))
    }
}

impl Origin {
    pub fn whole(path: &Path) -> Self {
        Self::File { path: path.to_owned(), excerpt: None }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Self::File { path, .. } = self { Some(path) } else { None }
    }
}

/// Why a catalogue's clip of a wanted class is not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LeftOut {
    NoAudio,
    TwoClasses,
}

/// The clips of one source.
#[derive(Default)]
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    /// Classes that the source names, though it may have no clip of them.
    pub class_names: BTreeSet<String>,
    /// Class folders without audio.
    pub empty_folders: Vec<PathBuf>,
    /// How many clips are not used, by reason, split and part.
    pub left_out: BTreeMap<(LeftOut, String, String), usize>,
    /// Whether it is the user's own library, rather than a public collection or built in.
    pub is_own: bool,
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
    pub fn read(source: &Path, tagger: Tagger) -> Result<Self> {
        match files::builtin(source) {
            Some("demo") => return Ok(demo::listing()),
            Some(other) => {
                return Err(Error::Setting(format!(
                    "`builtin:{other}` is not builtin:demo, the one built-in library"
                )));
            }
            None => {}
        }
        if source.metadata().at(source)?.is_dir() {
            let files = files::walk(source)?;
            catalogue::in_folder(source, &files, &tagger)?
                .map_or_else(|| Self::from_folders(source, files), Ok)
        } else if audio::is_audio(source) {
            Ok(Self::own(vec![Entry {
                id: files::name(source),
                origin: Origin::whole(source),
                ..Entry::default()
            }]))
        } else {
            catalogue::in_table(source, &tagger)?.map_or_else(|| Self::from_table(source), Ok)
        }
    }

    fn own(entries: Vec<Entry>) -> Self {
        Self { entries, is_own: true, ..Self::default() }
    }

    pub fn leave_out(&mut self, split: &str, part: &str, reason: LeftOut) {
        *self.left_out.entry((reason, split.into(), part.into())).or_default() += 1;
    }

    /// `<class>/…`, `<class>/<split>/…` or `<split>/<class>/…`.
    fn from_folders(root: &Path, files: Vec<PathBuf>) -> Result<Self> {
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
            Entry { id: parts.join("/"), origin: Origin::whole(&path), class_name, split, ..Entry::default() }
        };
        let entries: Vec<Entry> = files.into_iter().filter(|path| audio::is_audio(path)).map(entry).collect();
        if entries.is_empty() {
            return Err(Error::input(root, "holds no audio files"));
        }
        let filled: BTreeSet<&str> = entries.iter().map(|entry| entry.class_name.as_str()).collect();
        class_folders.retain(|folder| !filled.contains(files::name(folder).as_str()));
        let class_names = class_folders.iter().map(|folder| files::name(folder)).collect();
        Ok(Self { class_names, empty_folders: class_folders, ..Self::own(entries) })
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
                origin: Origin::whole(&row.path(path)?),
                class_name: row.text(class)?.to_owned(),
                split: split_name(&optional(split)),
                part: String::new(),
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
        Ok(Self::own(entries))
    }
}
