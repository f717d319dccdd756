//! Choosing, from what the sources list, the clips of a run and their classes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use seldgen_core::classes::ClassSet;
use seldgen_core::{Error, Result, files, names};

use super::listing::{Entry, Listing, split_name};
use crate::settings::{Classes, Settings};

/// Clips, each with the index of its class.
pub(crate) struct Selection {
    pub classes: ClassSet,
    pub entries: Vec<(usize, Entry)>,
}

/// The labelled clips.
pub(crate) fn targets(settings: &Settings, notices: &mut Vec<String>) -> Result<Selection> {
    let mut pool = Pool::read(&settings.clips, settings.split(), notices)?;
    let loose = pool.entries.extract_if(.., |entry| entry.class_name.is_empty()).count();
    if pool.class_names.is_empty() {
        let advice = "has no class folders: give a folder that has one for each class, or a CSV list";
        return Err(Error::input(&settings.clips[0], advice));
    } else if loose > 0 {
        notices.push(format!("left out {} outside the class folders", names::count(loose, "clip")));
    }

    let classes = match &settings.classes {
        None => ClassSet::infer(pool.class_names.iter().map(String::as_str))?,
        Some(Classes::Starss) => ClassSet::starss(),
        Some(Classes::File(path)) => ClassSet::read(path)?,
        Some(Classes::List(list)) => ClassSet::from_names(list.iter().map(String::as_str))?,
    };
    let index_by_name: HashMap<&str, usize> =
        pool.class_names.iter().filter_map(|name| Some((name.as_str(), classes.index_of(name)?))).collect();
    let entries: Vec<_> = pool
        .entries
        .into_iter()
        .filter_map(|entry| Some((*index_by_name.get(entry.class_name.as_str())?, entry)))
        .collect();

    let filled: HashSet<usize> = entries.iter().map(|(class, _)| *class).collect();
    let is_unfilled = |name: &str| classes.index_of(name).is_some_and(|class| !filled.contains(&class));
    if let Some(folder) = pool.empty_folders.iter().find(|folder| is_unfilled(&files::name(folder))) {
        return Err(Error::input(
            folder,
            "is a class without audio files. Remove it, or choose classes with --classes",
        ));
    }
    let listed: HashSet<usize> = index_by_name.values().copied().collect();
    let unfilled = |is_listed: bool| {
        let matching = classes
            .names()
            .enumerate()
            .filter(|(class, _)| !filled.contains(class) && listed.contains(class) == is_listed);
        Some(names::list(matching.map(|(_, name)| name))).filter(|list| !list.is_empty())
    };
    if let Some(absent) = unfilled(false) {
        if entries.is_empty() || matches!(settings.classes, Some(Classes::List(_))) {
            return Err(Error::Mismatch(format!(
                "there are no clips of {absent}; the sources have {}",
                names::list(&pool.class_names)
            )));
        }
        notices.push(format!("these classes keep their indices, but have no clips: {absent}"));
    }
    if let Some(elsewhere) = unfilled(true) {
        let finding = format!("the split `{}` has no clips of {elsewhere}", settings.split());
        if entries.is_empty() {
            return Err(Error::Mismatch(finding));
        }
        notices.push(finding);
    }
    Ok(Selection { classes, entries })
}

/// The unlabelled clips. A target class among them would be a sound that is heard but not labelled.
pub(crate) fn interferers(
    settings: &Settings,
    targets: &Selection,
    notices: &mut Vec<String>,
) -> Result<Selection> {
    let mut entries = Pool::read(&settings.interferers, settings.split(), notices)?.entries;
    for entry in entries.iter_mut().filter(|entry| entry.class_name.is_empty()) {
        entry.class_name =
            entry.path.parent().map(files::name).filter(|name| !name.is_empty()).unwrap_or("other".into());
    }
    let target_paths: HashSet<&Path> =
        targets.entries.iter().map(|(_, entry)| entry.path.as_path()).collect();
    let is_target = |entry: &mut Entry| {
        targets.classes.index_of(&entry.class_name).is_some() || target_paths.contains(entry.path.as_path())
    };
    let excluded: BTreeSet<String> =
        entries.extract_if(.., is_target).map(|entry| entry.class_name).collect();
    if entries.is_empty() {
        return Err(Error::input(
            &settings.interferers[0],
            "has no clips outside the target classes, in the chosen split",
        ));
    } else if !excluded.is_empty() {
        notices.push(format!("target classes are not used as interferers: {}", names::list(excluded)));
    }
    let classes = ClassSet::alphabetical(entries.iter().map(|entry| entry.class_name.as_str()))?;
    let indexed = |entry: Entry| (classes.index_of(&entry.class_name).expect("every name is listed"), entry);
    Ok(Selection { entries: entries.into_iter().map(indexed).collect(), classes })
}

/// The clips of several sources in one split.
#[derive(Default)]
struct Pool {
    entries: Vec<Entry>,
    /// The classes of all splits, so that every split has the same indices.
    class_names: BTreeSet<String>,
    empty_folders: Vec<PathBuf>,
}

impl Pool {
    fn read(sources: &[PathBuf], split: &str, notices: &mut Vec<String>) -> Result<Self> {
        let mut pool = Self::default();
        for (index, source) in sources.iter().enumerate() {
            let Listing { mut entries, empty_folders } = Listing::read(source)?;
            pool.class_names.extend(empty_folders.iter().map(|folder| files::name(folder)));
            for entry in &entries {
                if !entry.class_name.is_empty() && !pool.class_names.contains(&entry.class_name) {
                    pool.class_names.insert(entry.class_name.clone());
                }
            }
            let mut notice = |text: String| notices.push(format!("{}: {text}", source.display()));
            keep_split(&mut entries, &split_name(split), &mut notice)
                .map_err(|cause| Error::input(source, cause))?;
            if sources.len() > 1 {
                entries.iter_mut().for_each(|entry| entry.id = format!("{}:{}", index + 1, entry.id));
            }
            pool.entries.extend(entries);
            pool.empty_folders.extend(empty_folders);
        }
        drop_repeats(&mut pool.entries)?;
        Ok(pool)
    }
}

fn keep_split(entries: &mut Vec<Entry>, split: &str, notice: &mut impl FnMut(String)) -> Result<(), String> {
    let unassigned = entries.iter().filter(|entry| entry.split.is_empty()).count();
    if unassigned == entries.len() || split == "all" {
        if split == "test" {
            notice(
                "has no splits, so this test set shares its clips with any training set made from it".into(),
            );
        }
        return Ok(());
    } else if !entries.iter().any(|entry| entry.split == split) {
        let splits: BTreeSet<&String> =
            entries.iter().map(|entry| &entry.split).filter(|split| !split.is_empty()).collect();
        return Err(format!(
            "has no split `{split}`, only {}. Choose one, or `all`, with --split",
            names::list(splits)
        ));
    } else if unassigned > 0 {
        notice(format!("left out {} in no split", names::count(unassigned, "clip")));
    }

    // A source that is in several splits stays only in the one that is held out most.
    let rank = |split: &str| ["train", "val", "test"].iter().position(|&known| known == split);
    let held_out = || entries.iter().filter(|entry| rank(&entry.split) > rank(split));
    let sources: HashSet<String> =
        held_out().map(|entry| entry.source_id.clone()).filter(|id| !id.is_empty()).collect();
    let ids: HashSet<String> = held_out().map(|entry| entry.id.clone()).collect();
    entries.retain(|entry| entry.split == split);
    let straddling =
        entries.extract_if(.., |entry| sources.contains(&entry.source_id) || ids.contains(&entry.id)).count();
    if straddling > 0 {
        notice(format!(
            "left out {} whose source is also in a held-out split",
            names::count(straddling, "clip")
        ));
    }
    Ok(())
}

/// A clip that is listed twice counts once, unless the two disagree about its class.
fn drop_repeats(entries: &mut Vec<Entry>) -> Result<()> {
    let mut first_by_path = HashMap::new();
    let mut is_first = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let first = *first_by_path.entry(entry.path.as_os_str()).or_insert(index);
        let (one, other) = (&entries[first].class_name, &entry.class_name);
        if first != index && names::key(one) != names::key(other) {
            return Err(Error::input(&entry.path, format!("is listed both as `{one}` and as `{other}`")));
        }
        is_first.push(first == index);
    }
    let mut is_first = is_first.into_iter();
    entries.retain(|_| is_first.next() == Some(true));
    Ok(())
}
