//! Cutting a source down to the splits that are asked for, with no recording on both sides.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;

use seldgen_core::names;

use super::listing::{Entry, LeftOut, Listing, Origin, split_name};

/// How strictly a split is held out. Splits with other names, such as folds, go by their names.
fn rank(entry: &Entry) -> (Option<usize>, &str) {
    (["train", "val", "test"].iter().position(|&known| known == entry.split), &entry.split)
}

pub(super) fn left_out_remark(count: usize, why: &str) -> Option<String> {
    (count > 0).then(|| format!("left out {} {why}", names::count(count, "clip")))
}

/// Whether a split, or a part of one, is in a comma list.
fn chooser(wanted: &str) -> impl Fn(&str, &str) -> bool {
    let splits: Vec<String> = wanted.split(',').map(split_name).collect();
    move |split, part| splits.iter().any(|it| it == "all" || !it.is_empty() && (it == split || it == part))
}

/// The recordings that a clip is of: its source, and its file or name.
fn recordings(entry: &Entry) -> impl Iterator<Item = (bool, &OsStr)> {
    let file = match &entry.origin {
        Origin::File { path, excerpt: None } => path.as_os_str(),
        _ => entry.id.as_ref(),
    };
    [(true, entry.source_id.as_ref()), (false, file)].into_iter().filter(|(_, name)| !name.is_empty())
}

/// For each listing, which clips are of a recording that any listing has in a split that is held out more.
pub(super) fn held_out_elsewhere(listings: &[Listing], wanted: &str) -> Vec<Vec<bool>> {
    let (is_wanted, mut strictest) = (chooser(wanted), HashMap::new());
    for entry in listings.iter().flat_map(|it| &it.entries).filter(|it| !is_wanted(&it.split, &it.part)) {
        for recording in recordings(entry) {
            let known = strictest.entry(recording).or_default();
            *known = rank(entry).max(*known);
        }
    }
    let is_held_out = |entry: &Entry| recordings(entry).any(|it| strictest.get(&it) > Some(&rank(entry)));
    listings.iter().map(|listing| listing.entries.iter().map(is_held_out).collect()).collect()
}

/// Keeps the clips of the splits in the comma list `wanted` that are not `held_out`, and says what else was left out.
pub(super) fn keep(listing: &mut Listing, wanted: &str, held_out: &[bool]) -> Result<Vec<String>, String> {
    let is_wanted = chooser(wanted);
    let left_out = |reason: LeftOut| -> usize {
        listing
            .left_out
            .iter()
            .filter(|((why, split, part), _)| *why == reason && is_wanted(split, part))
            .map(|(_, count)| count)
            .sum()
    };
    let mut counts = LeftOut::ALL.map(|reason| (left_out(reason), reason.why())).to_vec();
    let remarks = |counts: &[(usize, &str)]| {
        Vec::from_iter(counts.iter().filter_map(|&(count, why)| left_out_remark(count, why)))
    };

    let entries = &mut listing.entries;
    let mut held_out = held_out.iter();
    let is_shared =
        |entry: &mut Entry| held_out.next() == Some(&true) && is_wanted(&entry.split, &entry.part);
    counts.push((entries.extract_if(.., is_shared).count(), "whose source is also in a held-out split"));
    let unassigned = entries.iter().filter(|entry| entry.split.is_empty()).count();
    if unassigned == entries.len() && unassigned > 0 {
        let is_held_out = !is_wanted("train", "");
        return Ok(Vec::from_iter(
            is_held_out.then(|| format!("has no splits, so `{wanted}` is all of it, as is any other split")),
        ));
    }
    let others: Vec<Entry> = entries.extract_if(.., |entry| !is_wanted(&entry.split, &entry.part)).collect();
    if entries.is_empty() {
        let there: BTreeSet<&String> =
            others.iter().flat_map(|entry| [&entry.split, &entry.part]).filter(|it| !it.is_empty()).collect();
        let elsewhere = (!there.is_empty()).then(|| {
            format!(
                "it has some in {}: choose with --split, or in a table with --set synth.split=…",
                names::list(there)
            )
        });
        let findings = [format!("has no clips of the wanted classes in the split `{wanted}`")]
            .into_iter()
            .chain(remarks(&counts))
            .chain(elsewhere);
        return Err(findings.collect::<Vec<_>>().join("; "));
    }

    counts.push((others.iter().filter(|entry| entry.split.is_empty()).count(), "in no split"));
    Ok(remarks(&counts))
}
