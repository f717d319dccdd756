//! Choosing, from what the sources list, the clips of a run and their classes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use seldgen_core::classes::{Choice, ClassSet};
use seldgen_core::{Error, Result, files, names};

use super::catalogue::Tagger;
use super::listing::{Entry, Listing, Origin};
use super::splits;
use crate::settings::Settings;

/// Clips, each with the index of its class.
pub(crate) struct Selection {
    pub classes: ClassSet,
    pub entries: Vec<(usize, Entry)>,
    /// Whether all are from the user's own libraries.
    pub is_own: bool,
    /// The files of these classes, in every split.
    pub files: HashSet<PathBuf>,
}

/// The labelled clips.
pub(crate) fn targets(settings: &Settings, notices: &mut Vec<String>) -> Result<Selection> {
    let chosen = settings.classes.as_ref().unwrap_or(&Choice::Starss).load()?;
    let mut pool = Pool::read(&settings.clips, settings.split(), Tagger::Targets(&chosen), notices)?;
    let loose = pool.entries.extract_if(.., |entry| entry.class_name.is_empty()).count();
    if pool.class_names.is_empty() {
        let advice = "has no class folders: give a folder that has one for each class, or a CSV list";
        return Err(Error::input(&settings.clips[0], advice));
    } else if loose > 0 {
        notices.push(format!("left out {} outside the class folders", names::count(loose, "clip")));
    }

    let found = pool.class_names.iter().map(String::as_str);
    let classes = match settings.classes {
        Some(_) => chosen,
        // Some demo sounds have the names of STARSS classes, but are no examples of them.
        None if settings.clips.iter().all(|source| files::builtin(source).is_some()) => {
            ClassSet::alphabetical(found)?
        }
        None => ClassSet::infer(found)?,
    };
    let index_by_name: HashMap<&str, usize> = pool
        .class_names
        .iter()
        .filter_map(|name| Some((name.as_str(), classes.index_of_name_or_label(name)?)))
        .collect();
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
        if entries.is_empty() || matches!(settings.classes, Some(Choice::List(_))) {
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
    let unused: Vec<&String> =
        pool.class_names.iter().filter(|name| !index_by_name.contains_key(name.as_str())).collect();
    if !unused.is_empty() && !matches!(settings.classes, Some(Choice::List(_))) {
        notices.push(format!("these are not in the class map, and are left out: {}", names::list(unused)));
    }
    let files = pool
        .files
        .into_iter()
        .filter(|(_, name)| index_by_name.contains_key(name.as_str()))
        .map(|(path, _)| path)
        .collect();
    Ok(Selection { classes, entries, is_own: pool.is_own, files })
}

/// The unlabelled clips. A target class among them would be a sound that is heard but not labelled.
pub(crate) fn interferers(
    settings: &Settings,
    targets: &Selection,
    notices: &mut Vec<String>,
) -> Result<Selection> {
    let Pool { mut entries, is_own, .. } =
        Pool::read(&settings.interferers, settings.split(), Tagger::Others(&targets.classes), notices)?;
    for entry in entries.iter_mut().filter(|entry| entry.class_name.is_empty()) {
        entry.class_name = entry
            .origin
            .path()
            .and_then(Path::parent)
            .map(files::name)
            .filter(|name| !name.is_empty())
            .unwrap_or("other".into());
    }
    let may_be_target = targets.classes.related_names();
    let is_target = |entry: &mut Entry| {
        let mut folders = entry.id.rsplit(['/', ':']).skip(1).chain([entry.class_name.as_str()]);
        folders.any(|name| may_be_target.contains(&names::key(name)))
            || entry.origin.path().is_some_and(|path| targets.files.contains(path))
    };
    let excluded = entries.extract_if(.., is_target).count();
    if entries.is_empty() {
        return Err(Error::input(
            &settings.interferers[0],
            "has no clips outside the target classes, in the chosen split",
        ));
    } else if excluded > 0 {
        notices.push(format!(
            "left {} out of the interferers, as possibly of a target class",
            names::count(excluded, "clip")
        ));
    }
    let classes = ClassSet::alphabetical(entries.iter().map(|entry| entry.class_name.as_str()))?;
    let indexed = |entry: Entry| (classes.index_of(&entry.class_name).expect("every name is listed"), entry);
    Ok(Selection {
        entries: entries.into_iter().map(indexed).collect(),
        classes,
        is_own,
        files: HashSet::new(),
    })
}

/// The clips of several sources in one split.
#[derive(Default)]
struct Pool {
    entries: Vec<Entry>,
    /// The classes of all splits, so that every split has the same indices.
    class_names: BTreeSet<String>,
    /// The files of all splits, with their classes. Only for the user's own libraries.
    files: Vec<(PathBuf, String)>,
    empty_folders: Vec<PathBuf>,
    is_own: bool,
}

impl Pool {
    fn read(sources: &[PathBuf], split: &str, tagger: Tagger, notices: &mut Vec<String>) -> Result<Self> {
        let mut pool = Self { is_own: true, ..Self::default() };
        let listings =
            sources.iter().map(|source| Listing::read(source, tagger)).collect::<Result<Vec<_>>>()?;
        let held_out = splits::held_out_elsewhere(&listings, split);
        for (index, (source, mut listing)) in sources.iter().zip(listings).enumerate() {
            let own_names: HashSet<&String> = listing.entries.iter().map(|entry| &entry.class_name).collect();
            pool.class_names.extend(own_names.into_iter().filter(|name| !name.is_empty()).cloned());
            let own_files = listing.entries.iter().filter(|_| listing.is_own);
            pool.files.extend(
                own_files
                    .filter_map(|entry| Some((entry.origin.path()?.to_owned(), entry.class_name.clone()))),
            );
            let remarks = match splits::keep(&mut listing, split, &held_out[index]) {
                Ok(remarks) => remarks,
                // With a source for each split, the others have none of this one.
                Err(finding) if index + 1 < sources.len() || !pool.entries.is_empty() => vec![finding],
                Err(finding) => return Err(Error::input(source, finding)),
            };
            notices.extend(
                listing
                    .remarks
                    .iter()
                    .chain(&remarks)
                    .map(|remark| format!("{}: {remark}", source.display())),
            );
            if sources.len() > 1 {
                listing.entries.iter_mut().for_each(|entry| entry.id = format!("{}:{}", index + 1, entry.id));
            }
            pool.entries.extend(listing.entries);
            pool.class_names.extend(listing.class_names);
            pool.empty_folders.extend(listing.empty_folders);
            pool.is_own &= listing.is_own;
        }
        drop_repeats(&mut pool.entries)?;
        Ok(pool)
    }
}

/// A file that is listed twice counts once, unless the two disagree about its class.
fn drop_repeats(entries: &mut Vec<Entry>) -> Result<()> {
    let (mut first_by_path, mut is_first) = (HashMap::new(), vec![true; entries.len()]);
    for (index, entry) in entries.iter().enumerate() {
        let Origin::File { path, excerpt: None } = &entry.origin else { continue };
        let first = *first_by_path.entry(path.as_os_str()).or_insert(index);
        let (one, other) = (&entries[first].class_name, &entry.class_name);
        if first != index && names::key(one) != names::key(other) {
            return Err(Error::input(path, format!("is listed both as `{one}` and as `{other}`")));
        }
        is_first[index] = first == index;
    }
    let mut is_first = is_first.into_iter();
    entries.retain(|_| is_first.next() == Some(true));
    Ok(())
}
