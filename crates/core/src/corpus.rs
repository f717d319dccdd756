//! Finding the audio and labels in datasets as they lie on disk, whoever made them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::channels::Array;
use crate::classes::ClassSet;
use crate::layout::{
    Format, PROVENANCE_FOLDER, RUN_CHECKPOINT, RUN_METRICS, RUN_PREDICTIONS, SubsetPaths, TEST_FOLD,
};
use crate::{AtPath, Error, Result, audio, files, names};

/// Files by their stems, which is how DCASE pairs audio, labels and predictions.
pub type ByStem = BTreeMap<String, PathBuf>;

/// The fold in a name that starts with `fold<F>`.
pub fn fold_of(stem: &str) -> Option<u32> {
    let rest = stem.split_at_checked(4).filter(|(start, _)| start.eq_ignore_ascii_case("fold"))?.1;
    rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// The room in a name that has `room<R>`.
pub fn room_of(stem: &str) -> Option<u32> {
    names::words(stem).find_map(|word| word.strip_prefix("room")?.parse().ok())
}

/// Whether a recording is kept out of training: by the fold in its stem, or by the name of the folder that it lies in.
pub fn is_test(stem: &str, subset: &str) -> bool {
    fold_of(stem) == Some(TEST_FOLD.into())
        || ["dev-test", "dev-val"].iter().any(|start| subset.to_lowercase().starts_with(start))
}

/// Whether a file of a dataset lies in a folder such as `metadata_eval`, and so is only for a final evaluation.
pub fn is_evaluation(dataset: &Path, path: &Path) -> bool {
    matches!(&files::parts_below(dataset, path)[..], [folder, _, ..] if folder.to_lowercase().ends_with("_eval"))
}

/// The stem of a recording's copy with the swap of this number. Swap 0 is the recording itself.
pub fn swapped(stem: &str, number: usize) -> String {
    if number == 0 { stem.into() } else { format!("{stem}_swap{number:02}") }
}

/// The stem of the recording that one is a swapped copy of, or else its own.
pub fn unswapped(stem: &str) -> &str {
    stem.rsplit_once("_swap")
        .filter(|(_, number)| number.len() == 2 && number.parse::<u8>().is_ok())
        .map_or(stem, |(original, _)| original)
}

/// The format that a folder's name says it holds: `foa_dev`, `mic_eval`, or plain `foa`.
fn format_of(folder: &str) -> Option<Format> {
    let folder = folder.to_lowercase();
    let name = folder.strip_suffix("_dev").or(folder.strip_suffix("_eval")).unwrap_or(&folder);
    Format::ALL.into_iter().find(|format| format.to_string() == name)
}

/// The arrays that a dataset has folders for.
pub fn arrays_in(dataset: &Path) -> Result<Vec<Array>> {
    dataset.metadata().at(dataset)?;
    let formats: Vec<Format> =
        files::children(dataset)?.iter().filter_map(|folder| format_of(&files::name(folder))).collect();
    Ok(Array::ALL.into_iter().filter(|&array| formats.contains(&array.into())).collect())
}

/// The arrays that the folders of the audio anywhere below a folder are named after.
pub fn arrays_below(folder: &Path) -> Result<Vec<Array>> {
    let all = below(folder, audio::is_audio, |_| false)?;
    let own_name = files::name(&std::path::absolute(folder).at(folder)?);
    let names =
        all.iter().filter_map(|path| path.parent()).flat_map(|parent| files::parts_below(folder, parent));
    let formats: BTreeSet<Format> = names.chain([own_name]).filter_map(|name| format_of(&name)).collect();
    Ok(Array::ALL.into_iter().filter(|&array| formats.contains(&array.into())).collect())
}

/// The audio of one array in files and folders. Of a dataset, only that array's folders are taken.
pub fn audio_files(sources: &[PathBuf], array: Array) -> Result<ByStem> {
    let is_other = |folder: &String| format_of(folder).is_some_and(|format| format != array.into());
    let mut found = ByStem::new();
    for source in sources {
        let is_folder = source.metadata().at(source)?.is_dir();
        let own_folders = files::parts_below(Path::new(""), &std::path::absolute(source).at(source)?);
        // A plain `mic` further up may mean anything, but the names of DCASE's folders do not.
        let nearest = own_folders.iter().rev().nth(usize::from(!is_folder));
        if let Some(folder) = own_folders
            .iter()
            .rev()
            .take(3)
            .filter(|folder| folder.contains('_'))
            .chain(nearest)
            .find(|folder| is_other(folder))
        {
            return Err(Error::input(source, format!("lies in {folder}, but {array} audio is needed")));
        }
        let own = if is_folder { below(source, audio::is_audio, is_other)? } else { vec![source.clone()] };
        if own.is_empty() {
            return Err(Error::input(source, format!("holds no {array} audio")));
        }
        own.into_iter().try_for_each(|path| insert(&mut found, path))?;
    }
    Ok(found)
}

/// The label files in a folder or dataset, or the one that `source` is. Stereo labels are left out.
pub fn label_files(source: &Path) -> Result<ByStem> {
    let is_stereo = |folder: &String| folder == Format::Stereo.label_folder();
    let is_folder = source.metadata().at(source)?.is_dir();
    let paths = if is_folder {
        below(source, |path| files::has_extension(path, &["csv"]), is_stereo)?
    } else {
        vec![source.to_owned()]
    };
    // A dataset's root may have other tables beside its folder of labels.
    let is_in_metadata = |path: &PathBuf| {
        files::parts_below(source, path).iter().rev().skip(1).any(|folder| folder.starts_with("metadata"))
    };
    let has_metadata = paths.iter().any(is_in_metadata);
    let mut found = ByStem::new();
    paths
        .into_iter()
        .filter(|path| !has_metadata || is_in_metadata(path))
        .try_for_each(|path| insert(&mut found, path))?;
    if found.is_empty() { Err(Error::input(source, "holds no .csv files")) } else { Ok(found) }
}

/// The subset that a label file lies in, if it lies as `<root>/metadata_dev/<subset>/<file>`.
pub fn subset_of(labels: &Path) -> Option<SubsetPaths> {
    let of = |folder: &Path| Some(SubsetPaths::new(folder.parent()?.parent()?, &files::name(folder)));
    let named = std::path::absolute(labels).ok()?.parent()?.to_owned();
    // The folder may be a link out of its dataset to another disk, or a link into one.
    of(&named).filter(|subset| subset.provenance().is_dir()).or_else(|| of(&named.canonicalize().ok()?))
}

/// The classes of folders of labels, which must agree. Those that record none have `given`, or else STARSS's.
pub fn common_classes<'a>(
    label_files: impl IntoIterator<Item = &'a PathBuf>,
    given: Option<&ClassSet>,
) -> Result<ClassSet> {
    let one_of_each =
        BTreeMap::from_iter(label_files.into_iter().map(|file| (file.parent().unwrap_or(file), file)));
    let mut common: Option<(&Path, ClassSet)> = None;
    for (folder, file) in one_of_each {
        let own = match subset_of(file).map(|subset| subset.classes()).filter(|path| path.exists()) {
            Some(recorded) => ClassSet::read(&recorded)?,
            None => given.cloned().unwrap_or_else(ClassSet::starss),
        };
        let (first, classes) = common.get_or_insert((folder, own.clone()));
        if !classes.agrees_with(&own) {
            let [ours, theirs] = [&own, classes].map(|classes| names::list(classes.names()));
            return Err(Error::input(
                folder,
                format!("has the classes {ours}, but {} has {theirs}", first.display()),
            ));
        }
    }
    common.map(|(_, classes)| classes).ok_or_else(|| Error::Setting("no dataset is given".into()))
}

/// The same, where `given` must also agree with the lists that are recorded.
pub fn confirmed_classes<'a>(
    label_files: impl IntoIterator<Item = &'a PathBuf>,
    given: Option<&ClassSet>,
) -> Result<ClassSet> {
    let mut label_files = label_files.into_iter().peekable();
    let subset = label_files.peek().and_then(|file| subset_of(file));
    let classes = common_classes(label_files, given)?;
    // Where they differ, every folder records its own.
    match given.filter(|given| !given.agrees_with(&classes)).zip(subset) {
        Some((given, subset)) => {
            let [ours, theirs] = [&classes, given].map(|it| names::list(it.names()));
            Err(Error::input(&subset.classes(), format!("the data records the classes {ours}, not {theirs}")))
        }
        None => Ok(classes),
    }
}

fn below(
    folder: &Path,
    is_wanted: fn(&Path) -> bool,
    is_skipped: impl Fn(&String) -> bool,
) -> Result<Vec<PathBuf>> {
    let is_kept = |path: &PathBuf| {
        !files::parts_below(folder, path)
            .iter()
            .rev()
            .skip(1)
            .any(|part| part == PROVENANCE_FOLDER || is_skipped(part))
    };
    let all = files::walk(folder)?;
    // A run may lie inside its dataset, and its tables and predictions are not labels.
    let runs: Vec<&Path> = all
        .iter()
        .filter(|path| path.ends_with(RUN_CHECKPOINT))
        .filter_map(|path| path.parent()?.parent())
        .collect();
    let is_of_a_run = |path: &Path| {
        runs.iter().any(|run| {
            path.parent() == Some(run) && files::name(path) == RUN_METRICS
                || path.starts_with(run.join(RUN_PREDICTIONS))
        })
    };
    Ok(all.iter().filter(|path| is_wanted(path) && is_kept(path) && !is_of_a_run(path)).cloned().collect())
}

fn insert(found: &mut ByStem, path: PathBuf) -> Result<()> {
    match found.insert(files::stem(&path), path.clone()) {
        Some(other) if other.canonicalize().at(&other)? != path.canonicalize().at(&path)? => {
            Err(Error::input(
                &path,
                format!("has the same name as {}, so they cannot be told apart", other.display()),
            ))
        }
        _ => Ok(()),
    }
}
