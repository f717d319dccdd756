//! FSD50K: several labels for each clip, with all their ancestors.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use seldgen_core::table::{Column, Table};
use seldgen_core::{Error, Result, files};
use serde::Deserialize;

use super::tagger::Tag;
use super::{Download, Tagger, split_of};
use crate::clips::listing::{Entry, LeftOut, Listing, Origin, split_name};

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClipInfo {
    title: String,
    uploader: String,
    license: String,
}

/// A table with the columns of a clip's name, its labels, and their ids.
type Labelled = (Table, [Column; 3]);

fn labelled(path: &Path) -> Result<Labelled> {
    Table::read(path, [&["fname"], &["labels"], &["mids"]])
}

/// The Freesound id, also where a data frame has made `17.0` of it, or a person `17.wav`.
fn clip_name(cell: &str) -> &str {
    cell.strip_suffix(".0").or(cell.strip_suffix(".wav")).unwrap_or(cell)
}

fn items(cell: Option<&str>) -> impl Iterator<Item = &str> {
    cell.unwrap_or("").split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub(super) fn read(download: &Download, tagger: &Tagger) -> Result<Listing> {
    let tables = download.tables.iter().map(|path| labelled(path)).collect::<Result<Vec<_>>>()?;
    // The collection has finer labels than the 200 of the ground truth, such as Vacuum_cleaner.
    let collections =
        ["dev", "eval"].iter().filter_map(|set| download.file_named(&format!("collection_{set}.csv")));
    let collections = collections.map(labelled).collect::<Result<Vec<_>>>()?;
    let (mut name_by_mid, mut mids_by_clip) = (HashMap::new(), HashMap::<&str, Vec<&str>>::new());
    for (table, [name, labels, mids]) in tables.iter().chain(&collections) {
        for row in table.rows() {
            name_by_mid.extend(items(row.get(*mids)).zip(items(row.get(*labels))));
            mids_by_clip.entry(clip_name(row.text(*name)?)).or_default().extend(items(row.get(*mids)));
        }
    }
    let vocabulary = name_by_mid.into_iter().map(|(mid, name)| (mid.to_owned(), name.to_owned())).collect();
    let rules = tagger.rules(vocabulary, download.file_named("ontology.json"))?;

    let mut infos = HashMap::<String, ClipInfo>::new();
    for path in
        ["dev", "eval"].iter().filter_map(|set| download.file_named(&format!("{set}_clips_info_FSD50K.json")))
    {
        let own: HashMap<_, _> =
            serde_json::from_str(&files::read_text(path)?).map_err(|error| Error::input(path, error))?;
        infos.extend(own);
    }

    let (audio, mut listing) = (download.audio_by(|stem| [stem]), Listing::default());
    let mut seen = HashSet::new();
    for ((table, [name, ..]), path) in tables.iter().zip(&download.tables) {
        let (split_column, table_split) = (table.column(&["split"])?, split_of(path));
        for row in table.rows() {
            let (name, stated) = (clip_name(row.text(*name)?), row.get(split_column).map(split_name));
            // People merge and filter the two tables, so the folder that the audio came in counts too.
            let is_eval_audio = audio
                .get(name)
                .and_then(|file| file.parent())
                .is_some_and(|folder| files::name(folder).contains("eval_audio"));
            let is_test = is_eval_audio || stated.as_deref().unwrap_or(table_split) == "test";
            // DCASE trains on both parts of dev.
            let (split, part) = if is_test {
                ("test", String::new())
            } else {
                ("train", stated.map_or(String::new(), |part| format!("dev{part}")))
            };
            if !seen.insert((name, split)) {
                continue;
            }
            match (rules.tag(&mids_by_clip[name]), audio.get(name)) {
                (Tag::Unwanted, _) => {}
                (Tag::TwoClasses, _) => listing.leave_out(split, &part, LeftOut::TwoClasses),
                (_, None) => listing.leave_out(split, &part, LeftOut::NoAudio),
                (Tag::Class(class_name), Some(file)) => {
                    let info = infos.get(name);
                    let work = info
                        .map_or(String::new(), |info| format!("\"{}\" by {}, ", info.title, info.uploader));
                    listing.entries.push(Entry {
                        id: name.into(),
                        origin: Origin::whole(file),
                        class_name: class_name.into(),
                        split: split.into(),
                        part,
                        source_id: name.into(),
                        credit: format!("{work}Freesound sound {name}, through FSD50K (Fonseca et al.)"),
                        licence: info
                            .map_or("see FSD50K.metadata; may be non-commercial", |info| &info.license)
                            .into(),
                    });
                }
            }
        }
    }
    Ok(listing)
}
