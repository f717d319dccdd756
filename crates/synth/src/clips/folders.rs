//! Libraries with a folder for each class: `<class>/…`, `<class>/<split>/…` or `<split>/<class>/…`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use seldgen_core::{Error, Result, audio, files};

use super::listing::{Entry, Listing, Origin, split_of_folder};

/// A folder with such a name that holds all the audio is no class.
const WRAPPERS: [&str; 7] = ["audio", "clips", "data", "dataset", "sounds", "wav", "wavs"];

/// The clips below `source`, among whose `files` they are.
pub(super) fn listing(source: &Path, files: Vec<PathBuf>) -> Result<Listing> {
    let (sounds, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| audio::is_audio(path));
    if sounds.is_empty() {
        return Err(Error::input(source, "holds no audio files"));
    }
    let mut root = source.to_owned();
    let tops = loop {
        let tops: BTreeSet<String> =
            sounds.iter().filter_map(|path| folders_of(&root, path).into_iter().next()).collect();
        match Vec::from_iter(&tops)[..] {
            [only] if WRAPPERS.contains(&only.to_lowercase().as_str()) => root.push(only),
            _ => break tops,
        }
    };
    // One folder called `train` among others is likelier the vehicle.
    let split_count = tops.iter().filter_map(|name| split_of_folder(name)).count();
    let splits_come_first = split_count >= 2 || split_count == tops.len();

    let entry = |path: PathBuf| {
        let folders = folders_of(&root, &path);
        let (class_name, split) = match &folders[..] {
            [top, below @ ..] if splits_come_first => {
                let split = split_of_folder(top);
                (below.first().filter(|_| split.is_some()).cloned(), split)
            }
            [class, below @ ..] => (Some(class.clone()), below.iter().find_map(|name| split_of_folder(name))),
            [] => (None, None),
        };
        let (id, origin) = (files::parts_below(source, &path).join("/"), Origin::whole(&path));
        Entry {
            id,
            origin,
            class_name: class_name.unwrap_or_default(),
            split: split.unwrap_or_default(),
            ..Entry::default()
        }
    };
    let mut listing = Listing::own(sounds.into_iter().map(entry).collect());

    let filled: BTreeSet<&str> = listing.entries.iter().map(|entry| entry.class_name.as_str()).collect();
    let parents: Vec<PathBuf> = match splits_come_first {
        true => {
            tops.iter().filter(|name| split_of_folder(name).is_some()).map(|name| root.join(name)).collect()
        }
        false => vec![root],
    };
    for parent in parents {
        let empty = files::children(&parent)?
            .into_iter()
            .filter(|path| path.is_dir() && !filled.contains(files::name(path).as_str()));
        listing.empty_folders.extend(empty);
    }
    listing.class_names = listing.empty_folders.iter().map(|folder| files::name(folder)).collect();
    let lists = others.iter().filter(|path| {
        path.parent() == Some(source)
            && files::has_extension(path, &["csv"])
            && Listing::from_table(path).is_ok()
    });
    listing.remarks = lists
        .map(|list| {
            format!("its folders are taken as the classes. To go by {}, give that file", files::name(list))
        })
        .collect();
    Ok(listing)
}

fn folders_of(root: &Path, file: &Path) -> Vec<String> {
    file.parent()
        .filter(|folder| folder.starts_with(root))
        .map_or(Vec::new(), |folder| files::parts_below(root, folder))
}
