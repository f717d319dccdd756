//! Finding recordings of noise, and pairing their formats.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seldgen_core::audio::{self, Reader};
use seldgen_core::channels::Array;
use seldgen_core::{AtPath, Error, FRAMES_PER_SECOND, Result, files, names};
use seldgen_rirs::Room;

use crate::clips::listing::{split_name, split_of_folder};
use crate::settings::Settings;

/// One recording, in each format that the run needs.
pub(super) struct Take {
    pub files: BTreeMap<Array, PathBuf>,
    pub frames: u32,
}

pub(super) fn not_four_channels(path: &Path, count: usize) -> Error {
    let found = names::count(count, "channel");
    Error::input(
        path,
        format!("has {found}, but noise needs 4: copies of one channel would sound like a source"),
    )
}

/// The folder of TAU-SNoise that lies beside or in the responses' folder, and the room's folder in it.
pub(super) fn snoise_beside(responses: &Path, room: &Room) -> Result<Option<(PathBuf, PathBuf)>> {
    // Unzipping often puts each database into another folder of its own name.
    for place in responses.ancestors().take(3) {
        // A folder that may be passed through but not listed holds nothing that could be found.
        for root in files::children(place)
            .unwrap_or_default()
            .into_iter()
            .filter(|path| names::key(&files::name(path)).starts_with("tausnoise"))
        {
            if let Some(own) = tau_room_folder(&root, room)? {
                return Ok(Some((root, own)));
            }
        }
    }
    Ok(None)
}

/// TAU-SNoise's folders have other names than the rooms; only their numbers agree.
pub(super) fn tau_room_folder(root: &Path, room: &Room) -> Result<Option<PathBuf>> {
    if room.tau_folder.is_none() {
        return Ok(None);
    }
    let root = files::child_named(root, "TAU-SNoise_DB")?.unwrap_or(root.to_owned());
    let is_own =
        |path: &PathBuf| path.is_dir() && files::name(path).starts_with(&format!("{:02}_", room.number));
    Ok(files::children(&root)?.into_iter().find(is_own))
}

/// The format that a word in a path stands for.
fn marked(word: &str) -> Option<Array> {
    const WORDS: [(&str, Array); 4] =
        [("foa", Array::Foa), ("sn3d", Array::Foa), ("mic", Array::Mic), ("tetra", Array::Mic)];
    WORDS.iter().find(|(mark, _)| mark.eq_ignore_ascii_case(word)).map(|(_, array)| *array)
}

/// A path without the words for its format, so that both formats of a take have one name.
fn take_name(path: &str) -> String {
    let pieces = path.split_inclusive(|letter: char| !letter.is_alphanumeric());
    pieces
        .filter(|piece| marked(piece.trim_end_matches(|letter: char| !letter.is_alphanumeric())).is_none())
        .collect()
}

/// The takes in a file or folder, named by their paths below `root`.
pub(super) fn takes_in(
    root: &Path,
    source: &Path,
    settings: &Settings,
    notices: &mut Vec<String>,
) -> Result<BTreeMap<String, Take>> {
    let root = if source.metadata().at(source)?.is_dir() { root } else { source.parent().unwrap_or(root) };
    let (arrays, splits) =
        (settings.arrays(), settings.split().split(',').map(split_name).collect::<Vec<_>>());
    // A split of the clips that noise does not have, such as `balanced`, is part of training.
    let is_wanted = |split: &String| {
        splits.iter().any(|it| it == "all" || *split == split_of_folder(it).unwrap_or("train".into()))
    };
    let (mut takes, mut other_format) = (BTreeMap::<String, Take>::new(), Vec::new());
    for path in files::walk(source)?.into_iter().filter(|path| audio::is_audio(path)) {
        let parts = files::parts_below(root, &path);
        if parts
            .iter()
            .rev()
            .skip(1)
            .find_map(|folder| split_of_folder(folder))
            .is_some_and(|split| !is_wanted(&split))
        {
            continue;
        }
        let mark = parts
            .iter()
            .rev()
            .chain([&files::name(root)])
            .flat_map(|part| names::words(part).collect::<Vec<_>>())
            .find_map(|word| marked(&word));
        let name = take_name(&parts.join("/"));
        match (mark, &arrays[..]) {
            (Some(array), _) if !arrays.contains(&array) => other_format.push((name, files::name(&path))),
            (Some(array), _) | (None, &[array]) => {
                let take = takes.entry(name).or_insert(Take { files: BTreeMap::new(), frames: u32::MAX });
                take.frames = take.frames.min(frames_in(&path)?);
                take.files.insert(array, path);
            }
            (None, _) => {
                return Err(Error::input(
                    &path,
                    "needs `foa` or `mic` in its name, since both formats are asked for",
                ));
            }
        }
    }
    let unpaired =
        names::list(other_format.iter().filter(|(name, _)| !takes.contains_key(name)).map(|(_, file)| file));
    if !unpaired.is_empty() {
        notices.push(format!("left out noise that is named as the other format: {unpaired}"));
    }
    if let Some(lone) = takes
        .values()
        .find(|take| take.files.len() < arrays.len())
        .and_then(|take| take.files.values().next())
    {
        return Err(Error::input(lone, "has no counterpart in the other format"));
    } else if takes.is_empty() {
        return Err(Error::input(
            source,
            format!(
                "has no noise recordings named as {}, in the split `{}`",
                names::list(arrays),
                settings.split()
            ),
        ));
    }
    Ok(takes)
}

fn frames_in(path: &Path) -> Result<u32> {
    let reader = Reader::open(path)?;
    if let Some(count) = reader.channel_count.filter(|&count| count != 4) {
        return Err(not_four_channels(path, count));
    }
    let len_samples = reader
        .len_samples
        .ok_or_else(|| Error::input(path, "does not state its length: save it as WAV or FLAC"))?;
    match (len_samples as f64 * FRAMES_PER_SECOND / f64::from(reader.rate_hz)) as u32 {
        ..10 => Err(Error::input(path, "is shorter than 1 s, which is too short for noise")),
        frames => Ok(frames),
    }
}
