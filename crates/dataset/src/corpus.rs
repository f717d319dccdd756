//! The labelled recordings of one or more datasets.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use rayon::prelude::*;
use seldgen_core::channels::Array;
use seldgen_core::classes::ClassSet;
use seldgen_core::labels::{Label, LabelFile};
use seldgen_core::layout::SubsetPaths;
use seldgen_core::{Error, Result, corpus, files, names};
use seldgen_features::Targets;

/// One audio file with its labels.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The index of its dataset. Stems are unique only within one.
    pub dataset: usize,
    /// The name of its files.
    pub stem: String,
    /// Its audio.
    pub audio: PathBuf,
    /// Its label file.
    pub label_file: PathBuf,
    /// Its labels, in file order.
    pub labels: Vec<Label>,
    /// Whether seldgen generated it.
    pub is_generated: bool,
    /// Follows from the audio file's size and some of its bytes, not from where it lies.
    pub fingerprint: u64,
}

impl Recording {
    /// The fold in its name.
    pub fn fold(&self) -> Option<u32> {
        corpus::fold_of(&self.stem)
    }

    /// Whether it belongs to the test fold.
    pub fn is_test(&self) -> bool {
        corpus::is_test(&self.stem, &self.label_file.parent().map(files::name).unwrap_or_default())
    }

    /// Refuses labels that the targets cannot hold, so that they are found now rather than hours into a run.
    pub fn require_encodable(&self, targets: Targets) -> Result<()> {
        targets.encode(&self.labels, 0).map(drop).map_err(|error| Error::input(&self.label_file, error))
    }

    /// The room in its name.
    pub fn room(&self) -> Option<u32> {
        corpus::room_of(&self.stem)
    }
}

/// Recordings with one list of classes.
#[derive(Clone, Debug)]
pub struct Corpus {
    /// The classes.
    pub classes: ClassSet,
    /// By dataset, then by stem.
    pub recordings: Vec<Recording>,
    /// What the user should know.
    pub notices: Vec<String>,
}

struct Listed {
    dataset: usize,
    stem: String,
    audio: PathBuf,
    label_file: PathBuf,
    is_generated: bool,
}

impl Corpus {
    /// Reads the labels, and finds one array's audio. `classes` are those of the subsets that record none, and
    /// must agree with the others'; without them, such subsets have STARSS's.
    pub fn open(datasets: &[PathBuf], array: Array, classes: Option<&ClassSet>) -> Result<Self> {
        let (mut listed, mut notices, mut subsets) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (dataset, root) in datasets.iter().enumerate() {
            let mut audio = corpus::audio_files(std::slice::from_ref(root), array)?;
            let mut label_files = corpus::label_files(root)?;
            label_files.retain(|_, path| !corpus::is_evaluation(root, path));
            if label_files.is_empty() {
                return Err(Error::input(
                    root,
                    "has labels only for its evaluation set, which is never trained on",
                ));
            }
            for (stem, label_file) in label_files {
                let audio = audio.remove(&stem).ok_or_else(|| {
                    Error::input(&label_file, format!("has no {array} audio of the same name"))
                })?;
                let folder = label_file.parent().unwrap_or(root).to_owned();
                let subset = subsets.entry(folder).or_insert_with(|| corpus::subset_of(&label_file));
                listed.push(Listed {
                    dataset,
                    stem,
                    audio,
                    label_file,
                    is_generated: subset.as_ref().is_some_and(SubsetPaths::is_generated),
                });
            }
            if !audio.is_empty() {
                notices.push(format!(
                    "{}: left out {} of the evaluation set, or without labels",
                    root.display(),
                    names::count(audio.len(), "audio file")
                ));
            }
        }
        let classes = corpus::confirmed_classes(listed.iter().map(|it| &it.label_file), classes)?;
        let recordings: Vec<_> = listed.into_par_iter().map(|listed| read(listed, &classes)).collect();
        let recordings = recordings.into_iter().collect::<Result<Vec<_>>>()?;
        refuse_repeats(&recordings)?;
        Ok(Self { classes, recordings, notices })
    }
}

fn read(
    Listed { dataset, stem, audio, label_file, is_generated }: Listed,
    classes: &ClassSet,
) -> Result<Recording> {
    let labels = LabelFile::read(&label_file, None, classes)?.into_labels()?;
    classes.require_listed(&labels, &label_file)?;
    Ok(Recording {
        dataset,
        stem,
        label_file,
        labels,
        is_generated,
        fingerprint: files::fingerprint(&audio)?,
        audio,
    })
}

/// A recording that is there twice, as when STARSS22 is given beside STARSS23, could be trained and validated on.
fn refuse_repeats(recordings: &[Recording]) -> Result<()> {
    let (mut counts, mut by_content) = (HashMap::<u64, usize>::new(), HashMap::new());
    recordings.iter().for_each(|it| *counts.entry(it.fingerprint).or_default() += 1);
    for Recording { audio, .. } in recordings.iter().filter(|it| counts[&it.fingerprint] > 1) {
        if let Some(other) = by_content.insert(files::full_hash(audio)?, audio) {
            let cause = format!("is the same recording as {}, byte for byte", other.display());
            return Err(Error::input(audio, cause));
        }
    }
    Ok(())
}
