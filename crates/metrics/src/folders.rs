//! Scoring a folder of predictions against a folder of references.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use seldgen_core::classes::ClassSet;
use seldgen_core::corpus::{self, ByStem};
use seldgen_core::labels::{Columns, LabelFile};
use seldgen_core::{Error, Result, names};

use crate::counts::{Counts, Rule};
use crate::labels::Labels;
use crate::outcome::Outcome;

/// More sources of one class in one frame than any system gives. Matching them takes cubic time.
const MAX_ROWS_PER_FRAME_AND_CLASS: usize = 100;

/// The official scorer ignores predictions of unlisted classes. Many of them mean that the file is misread.
const MAX_STRAY_ROWS: usize = 10;

/// What to do about a reference without a prediction, in a fold that other predictions are of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Missing {
    /// Refuse to score.
    Error,
    /// Leave the recording out, as the official scorer does.
    Skip,
    /// Score it as if nothing was predicted.
    Miss,
}

/// How to score.
#[derive(Clone, Debug)]
pub struct Options {
    /// The rule.
    pub rule: Rule,
    /// See [`Missing`].
    pub missing: Missing,
    /// The columns of the predictions; without them, their values decide.
    pub columns: Option<Columns>,
    /// The classes, where the dataset does not record them; without either, STARSS's.
    pub classes: Option<ClassSet>,
}

struct Pair<'a> {
    stem: &'a str,
    reference: &'a Path,
    prediction: Option<&'a Path>,
    is_generated: bool,
}

/// Scores each prediction against the reference of the same name.
pub fn score_folders(references: &Path, predictions: &Path, options: &Options) -> Result<Outcome> {
    score(&Labels::Folder(references.into()), &Labels::Folder(predictions.into()), options)
}

/// The same, where either may be in memory.
pub fn score(references: &Labels, predictions: &Labels, options: &Options) -> Result<Outcome> {
    let (reference_files, prediction_files) = (references.list("ref")?, predictions.list("pred")?);
    if let Some((_, path)) = prediction_files.iter().find(|(stem, _)| !reference_files.contains_key(*stem)) {
        return Err(Error::input(
            path,
            format!("has no reference of the same name in {}", references.name("ref")),
        ));
    }
    let mut notices = Vec::new();
    let pairs = pair_up(references, &reference_files, &prediction_files, options.missing, &mut notices)?;
    let classes = match references {
        Labels::Folder(_) => corpus::confirmed_classes(
            pairs.iter().map(|pair| &reference_files[pair.stem]),
            options.classes.as_ref(),
        )?,
        Labels::Rows(_) => options.classes.clone().unwrap_or_else(ClassSet::starss),
    };

    let read = |pair: &Pair| {
        pair.prediction.map(|path| predictions.read(pair.stem, path, options.columns.as_ref(), &classes))
    };
    let mut parsed =
        pairs.par_iter().filter_map(read).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
    LabelFile::settle(&mut parsed)?;
    let mut parsed = parsed.into_iter();
    let work: Vec<_> = pairs.iter().map(|pair| (pair, pair.prediction.and_then(|_| parsed.next()))).collect();
    let counted: Vec<_> = work
        .into_par_iter()
        .map(|(pair, file)| count(references, pair, file, options.rule, &classes))
        .collect();

    let (mut recordings, mut remarks) = (Vec::new(), BTreeMap::<&str, usize>::new());
    for (pair, outcome) in pairs.iter().zip(counted) {
        let (counts, own_remarks) = outcome?;
        recordings.push((counts, pair.is_generated));
        own_remarks.into_iter().for_each(|remark| *remarks.entry(remark).or_default() += 1);
    }
    notices.extend(
        remarks.into_iter().map(|(remark, count)| format!("in {}, {remark}", names::count(count, "file"))),
    );
    let mut outcome = Outcome::new(options.rule, classes, recordings).expect("there is a prediction");
    outcome.notices.splice(..0, notices);
    Ok(outcome)
}

/// The recordings to score.
fn pair_up<'a>(
    source: &Labels,
    references: &'a ByStem,
    predictions: &'a ByStem,
    missing: Missing,
    notices: &mut Vec<String>,
) -> Result<Vec<Pair<'a>>> {
    let mut by_folder = BTreeMap::new();
    let mut all = Vec::new();
    for (stem, reference) in references {
        let is_generated = *by_folder
            .entry(reference.parent())
            .or_insert_with(|| source.subset_of(reference).is_some_and(|subset| subset.is_generated()));
        let pair =
            Pair { stem, reference, prediction: predictions.get(stem).map(PathBuf::as_path), is_generated };
        all.push(((corpus::fold_of(stem), is_generated), stem, pair));
    }
    let scored: BTreeSet<_> =
        all.iter().filter(|(.., pair)| pair.prediction.is_some()).map(|(fold, ..)| *fold).collect();
    all.retain(|(fold, ..)| scored.contains(fold));

    let unpredicted: Vec<_> =
        all.iter().filter(|(.., pair)| pair.prediction.is_none()).map(|(_, stem, _)| stem).collect();
    if !unpredicted.is_empty() {
        let finding = format!(
            "there is no prediction for {} of {}",
            unpredicted.len(),
            names::count(all.len(), "reference")
        );
        notices.push(match missing {
            Missing::Error => {
                let advice = "`--missing skip` leaves them out, and `--missing miss` counts them as missed";
                return Err(Error::Mismatch(format!("{finding}: {}. {advice}", names::list(unpredicted))));
            }
            Missing::Skip => format!("{finding}, which are left out"),
            Missing::Miss => format!("{finding}, which count as missed"),
        });
    }
    let pairs = all.into_iter().map(|(.., pair)| pair);
    Ok(pairs.filter(|pair| pair.prediction.is_some() || missing == Missing::Miss).collect())
}

/// One recording's counts, and what is odd about it.
fn count(
    references: &Labels,
    pair: &Pair,
    prediction: Option<LabelFile>,
    rule: Rule,
    classes: &ClassSet,
) -> Result<(Counts, Vec<&'static str>)> {
    let reference = references.read(pair.stem, pair.reference, None, classes)?.into_labels()?;
    let predicted = prediction.map(LabelFile::into_labels).transpose()?.unwrap_or_default();
    let class_count = classes.classes().len();
    classes.require_listed(&reference, pair.reference)?;
    let unlisted = predicted.iter().filter(|label| label.class as usize >= class_count).count();
    if let Some(path) = pair.prediction.filter(|_| unlisted > MAX_STRAY_ROWS.max(predicted.len() / 2)) {
        let advice = "If it has a row counter, say so with --pred-columns; else check --classes";
        return Err(Error::input(
            path,
            format!("most of its rows have classes beyond the {class_count} listed. {advice}"),
        ));
    }
    for (path, labels) in
        [(pair.reference, &reference), (pair.prediction.unwrap_or(pair.reference), &predicted)]
    {
        if rule == Rule::Dcase2024 && labels.iter().any(|label| label.distance_m.is_none()) {
            return Err(Error::input(path, "has no distances, which the 2024 rule needs"));
        }
        let mut keys: Vec<(u32, u32)> = labels.iter().map(|label| (label.frame, label.class)).collect();
        keys.sort();
        if let Some(crowd) =
            keys.chunk_by(|a, b| a == b).find(|rows| rows.len() > MAX_ROWS_PER_FRAME_AND_CLASS)
        {
            return Err(Error::input(
                path,
                format!(
                    "has more than {MAX_ROWS_PER_FRAME_AND_CLASS} rows of one class in frame {}",
                    crowd[0].0
                ),
            ));
        }
    }
    let has_no_distance = rule == Rule::Dcase2024
        && !predicted.is_empty()
        && predicted.iter().all(|label| label.distance_m == Some(0.0));
    let remarks = [
        (unlisted > 0, "predictions of classes beyond the list are ignored"),
        (
            reference.is_empty() && !predicted.is_empty(),
            "the reference is empty, so by the official rule no false alarm counts",
        ),
        (has_no_distance, "every predicted distance is 0"),
    ];
    let remarks = remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect();
    Ok((Counts::of(rule, class_count, &reference, &predicted), remarks))
}
