//! Auditing a dataset as a whole, and by its parts: a set that was added to sound ones may be wrong alone.

use std::collections::BTreeMap;

use rayon::prelude::*;
use seldgen_core::channels::Array;
use seldgen_core::statistics::spread;
use seldgen_core::{Result, corpus, names, parallel};
use seldgen_features::recordings_at_once;

use super::{Dataset, Labels, Recording, Take};
use crate::audit::{Audit, Evidence, Verdict};

/// So many recordings are read again to try a time offset.
const MAX_REREAD: usize = 40;
/// Among many recordings, a few will look wrong by chance.
const MIN_SCATTERED_SHARE: f64 = 0.1;

type Member<'a> = (&'a Recording, &'a Take);

/// For each format, the audit of the whole, or those of the parts that fail where the parts differ.
pub(super) fn of(dataset: &Dataset) -> Result<Vec<Audit>> {
    let mut by_format = BTreeMap::<Option<Array>, Vec<Member>>::new();
    for recording in &dataset.recordings {
        recording
            .takes
            .iter()
            .for_each(|take| by_format.entry(take.array).or_default().push((recording, take)));
    }
    let mut audits = Vec::new();
    for (stated, members) in by_format {
        let by_sound = || {
            let [foa, mic] =
                Array::ALL.map(|array| Audit::of_directions(array, &pooled(&members, array)).support);
            if mic > foa.max(0.0) { Array::Mic } else { Array::Foa }
        };
        let auditor = Auditor { dataset, format: stated.unwrap_or_else(by_sound) };
        let by_name = auditor.narrowed(&members, None, &[subset_of, room_of])?;
        let scattered =
            if by_name[0].part.is_none() { auditor.scattered_faults(&members)? } else { Vec::new() };
        audits.extend(if scattered.is_empty() { by_name } else { scattered });
    }
    Ok(audits)
}

fn subset_of(recording: &Recording) -> String {
    corpus::fold_of(&recording.stem)
        .map_or(recording.subset.clone(), |fold| format!("fold {fold} of {}", recording.subset))
}

fn room_of(recording: &Recording) -> String {
    corpus::room_of(&recording.stem)
        .map_or(subset_of(recording), |room| format!("room {room} of {}", recording.subset))
}

/// Members without a name are left out.
fn grouped<'a>(
    members: &[Member<'a>],
    name_of: impl Fn(&Member) -> Option<String> + Sync,
) -> Vec<(String, Vec<Member<'a>>)> {
    let (names, mut groups): (Vec<_>, _) =
        (members.par_iter().map(&name_of).collect(), BTreeMap::<_, Vec<_>>::new());
    for (name, &member) in names.into_iter().zip(members) {
        name.into_iter().for_each(|name| groups.entry(name).or_default().push(member));
    }
    groups.into_iter().collect()
}

fn pooled(members: &[Member], array: Array) -> Evidence {
    Evidence::pooled(members.iter().map(|(_, take)| &take.evidence[array as usize]))
}

struct Auditor<'a> {
    dataset: &'a Dataset,
    format: Array,
}

impl Auditor<'_> {
    /// The audit of some recordings, or the faults of their parts if those differ.
    fn narrowed(
        &self,
        members: &[Member],
        part: Option<String>,
        partitions: &[fn(&Recording) -> String],
    ) -> Result<Vec<Audit>> {
        let groups = partitions
            .first()
            .map_or(Vec::new(), |name_of| grouped(members, |member| Some(name_of(member.0))));
        if groups.len() == 1 {
            return self.narrowed(members, part, &partitions[1..]);
        }
        let whole = Audit { part, ..self.audit(members)? };
        let mut parts = Vec::new();
        for (name, members) in groups {
            parts.extend(self.narrowed(&members, Some(name), &partitions[1..])?);
        }
        let is_any_sound = parts.iter().any(|audit| audit.verdict == Verdict::Pass);
        parts.retain(|audit| audit.verdict == Verdict::Fault);
        // Rooms have too little evidence to name a mistake better than the whole does.
        let repeats_whole = |audit: &Audit| {
            audit.remedies == whole.remedies || partitions.len() == 1 && !whole.remedies.is_empty()
        };
        let says_it_all = whole.verdict == Verdict::Fault && !is_any_sound && parts.iter().all(repeats_whole);
        Ok(if parts.is_empty() || says_it_all { vec![whole] } else { parts })
    }

    /// The faults of recordings that lie among sound ones, whatever their names. Each recording has little evidence, so
    /// it only chooses the group that it is audited in.
    fn scattered_faults(&self, members: &[Member]) -> Result<Vec<Audit>> {
        let suspicion = |(_, take): &Member| {
            let evidence = &take.evidence[self.format as usize];
            let own = Audit::of_directions(self.format, evidence);
            match evidence.late_frames() {
                Some(frames) => Some(if frames > 0 { "late" } else { "early" }.to_owned()),
                None if own.verdict == Verdict::Pass => Some(String::new()),
                None => Some(own.remedies.concat()).filter(|it| !it.is_empty()),
            }
        };
        let (sound, suspects): (Vec<_>, Vec<_>) =
            grouped(members, suspicion).into_iter().partition(|(name, _)| name.is_empty());
        let is_many = |count: usize| count >= 2 && count as f64 >= MIN_SCATTERED_SHARE * members.len() as f64;
        if !is_many(suspects.iter().map(|(_, all)| all.len()).sum())
            || !sound.iter().any(|(_, all)| is_many(all.len()))
        {
            return Ok(Vec::new());
        }
        let mut faults = Vec::new();
        for (_, suspects) in suspects.into_iter().filter(|(_, all)| all.len() >= 2) {
            let (count, stems) = (suspects.len(), names::list(suspects.iter().map(|(it, _)| &it.stem)));
            let audit = self.audit(&suspects)?;
            let (part, summary) = (
                format!("{count} of {} recordings", members.len()),
                format!("{}. They are {stems}", audit.summary),
            );
            faults.extend((!audit.remedies.is_empty()).then_some(Audit {
                part: Some(part),
                summary,
                ..audit
            }));
        }
        Ok(faults)
    }

    fn audit(&self, members: &[Member]) -> Result<Audit> {
        let moved = |late_frames: isize| {
            let again = |(recording, take): &&Member| {
                let labels = Labels::read(&recording.label_file, &self.dataset.classes)?;
                Ok(Take::measure(&take.path, take.array, &labels.rows, late_frames)?.evidence)
            };
            let chosen = Vec::from_iter(spread(members, MAX_REREAD));
            let all =
                parallel::try_map(&chosen, recordings_at_once(chosen.iter().map(|it| &it.1.path)), again)?;
            Ok(Evidence::pooled(all.iter().map(|both| &both[self.format as usize])))
        };
        let audit = Audit::of(self.format, &pooled(members, self.format), moved)?;
        let other = if self.format == Array::Foa { Array::Mic } else { Array::Foa };
        let is_unexplained = audit.verdict != Verdict::Pass && audit.remedies.is_empty();
        Ok(match is_unexplained.then(|| Audit::of_directions(other, &pooled(members, other))) {
            Some(Audit { verdict: Verdict::Pass, summary, .. }) => {
                let remedy = format!("the audio taken as {}", other.to_string().to_uppercase());
                let summary = format!("that is not its format. With {remedy}, {summary}");
                Audit { verdict: Verdict::Fault, summary, remedies: vec![remedy], ..audit }
            }
            _ => audit,
        })
    }
}
