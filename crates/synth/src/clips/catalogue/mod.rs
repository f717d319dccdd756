//! Public collections as they are downloaded: FSD50K, AudioSet and ESC-50.

mod audioset;
mod esc50;
mod fsd50k;
mod tagger;

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use seldgen_core::{AtPath, Error, Result, audio, files, names};

pub(super) use self::tagger::Tagger;
use super::listing::{Listing, split_name};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Fsd50k,
    AudioSet,
    Esc50,
}

/// The start of a table in lower case, which is enough to tell what it is.
fn head(table: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(table).and_then(|file| file.take(1000).read_to_end(&mut bytes)).at(table)?;
    Ok(String::from_utf8_lossy(&bytes).to_lowercase())
}

fn kind_of(file: &Path) -> Result<Option<Kind>> {
    if !files::has_extension(file, &["csv", "tsv"]) {
        return Ok(None);
    }
    let (head, stem) = (head(file)?, files::stem(file).to_lowercase());
    let has = |words: &[&str]| words.iter().all(|word| head.contains(word));
    Ok(if has(&["fname", "mids"]) && !stem.starts_with("collection") {
        Some(Kind::Fsd50k)
    } else if has(&["ytid", "positive_labels"])
        || stem.ends_with("_segments") && has(&["/m/"])
        || has(&["segment_id", "start_time_seconds"]) && !has(&["present"])
    {
        Some(Kind::AudioSet)
    } else {
        has(&["filename", "category", "src_file"]).then_some(Kind::Esc50)
    })
}

/// The split that a table's name gives.
fn split_of(table: &Path) -> &'static str {
    if names::words(&files::stem(table)).any(|word| split_name(&word) == "test") { "test" } else { "train" }
}

/// A collection's files.
struct Download<'a> {
    source: &'a Path,
    /// The tables that list its clips.
    tables: Vec<PathBuf>,
    files: &'a [PathBuf],
}

impl Download<'_> {
    fn file_named(&self, name: &str) -> Option<&Path> {
        self.files
            .iter()
            .find(|file| file.file_name().is_some_and(|own| own.eq_ignore_ascii_case(name)))
            .map(PathBuf::as_path)
    }

    /// The audio files, under each of the keys that their stems give.
    fn audio_by<Keys: IntoIterator<Item = String>>(
        &self,
        keys: impl Fn(String) -> Keys,
    ) -> HashMap<String, &Path> {
        // Downloaders keep the container that they converted from, and it may be one that cannot be decoded.
        let (preferred, others): (Vec<_>, Vec<_>) = self
            .files
            .iter()
            .filter(|file| audio::is_audio(file))
            .partition(|file| files::has_extension(file, &["wav", "flac"]));
        others
            .into_iter()
            .chain(preferred)
            .flat_map(|file| keys(files::stem(file)).into_iter().map(|key| (key, file.as_path())))
            .collect()
    }
}

/// The clips of a folder that holds a collection; `None` if it holds none. `files` are all the files below it.
pub(super) fn in_folder(folder: &Path, files: &[PathBuf], tagger: &Tagger) -> Result<Option<Listing>> {
    let (mut kinds, mut tables) = (Vec::new(), Vec::new());
    for file in files {
        if let Some(kind) = kind_of(file)? {
            kinds.push(kind);
            tables.push(file.clone());
        }
    }
    kinds.dedup();
    match kinds[..] {
        [] => Ok(None),
        [kind] => read(kind, &Download { source: folder, tables, files }, tagger).map(Some),
        _ => Err(Error::input(
            folder,
            "holds more than one of FSD50K, AudioSet and ESC-50: give each folder by itself",
        )),
    }
}

/// The clips of one table of a collection; `None` if it is not one. Audio is looked for below the table's folder,
/// and if there is none, below the folder above.
pub(super) fn in_table(table: &Path, tagger: &Tagger) -> Result<Option<Listing>> {
    let Some(kind) = kind_of(table)? else { return Ok(None) };
    let mut files = Vec::new();
    for folder in table.ancestors().skip(1).take(2) {
        if !files.iter().any(|file: &PathBuf| audio::is_audio(file)) {
            files = files::walk(folder)?;
        }
    }
    read(kind, &Download { source: table, tables: vec![table.to_owned()], files: &files }, tagger).map(Some)
}

fn read(kind: Kind, download: &Download, tagger: &Tagger) -> Result<Listing> {
    if !download.files.iter().any(|file| audio::is_audio(file)) {
        return Err(Error::input(download.source, "lists clips, but there are no audio files with it"));
    }
    let mut listing = match kind {
        Kind::Fsd50k => fsd50k::read(download, tagger),
        Kind::AudioSet => audioset::read(download, tagger),
        Kind::Esc50 => esc50::read(download),
    }?;
    listing.entries.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(listing)
}
