//! A dataset, read whole: whoever made it, only its audio and labels are believed.

mod audits;
mod describe;
mod recording;
mod tally;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use seldgen_core::channels::Array;
use seldgen_core::classes::ClassSet;
use seldgen_core::corpus::{self, ByStem};
use seldgen_core::labels::outlast;
use seldgen_core::{Error, FRAMES_PER_SECOND, Result, files, names, parallel};
use seldgen_features::recordings_at_once;

pub(crate) use self::recording::{Labels, Take};
pub(crate) use self::tally::{CELL_DEG, Tally, in_range};
use crate::audit::{Audit, Verdict};
use crate::description::Findings;

pub(crate) struct Dataset {
    pub root: PathBuf,
    pub classes: ClassSet,
    /// Those with labels and audio that can be read.
    pub recordings: Vec<Recording>,
    pub tally: Tally,
    pub audits: Vec<Audit>,
    /// Without the audits'.
    pub findings: Findings,
    without_audio: Vec<String>,
    without_labels: Vec<String>,
}

pub(crate) struct Recording {
    pub stem: String,
    /// The name of its labels' folder.
    pub subset: String,
    pub label_file: PathBuf,
    /// There is at least one.
    pub takes: Vec<Take>,
    remarks: Vec<Remark>,
}

/// What is remarked on, with the files that it holds of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    Unreadable,
    OtherClasses,
    Elevations,
    Metres,
    CutShort,
    Clipped,
    Silent,
    SilentChannel,
    Unlabelled,
}

impl Dataset {
    pub fn survey(root: &Path, given: Option<&ClassSet>, on_file: impl Fn(usize) + Sync) -> Result<Self> {
        let (label_files, audio) = (label_files(root)?, audio_files(root)?);
        let mut remarks = BTreeMap::<Remark, Vec<String>>::new();
        // Findings go onto pages, which are passed on.
        let unreadable = |error: Error| {
            (Remark::Unreadable, error.to_string().replace(&*root.join("").to_string_lossy(), ""))
        };
        let classes = corpus::common_classes(label_files.values(), given).unwrap_or_else(|error| {
            remarks.insert(Remark::OtherClasses, vec![unreadable(error).1]);
            given.cloned().unwrap_or_else(ClassSet::starss)
        });

        let has_audio = |stem: &String| audio.iter().any(|(_, files)| files.contains_key(stem));
        let (paired, unpaired): (Vec<_>, Vec<_>) = label_files.iter().partition(|(stem, _)| has_audio(stem));
        // Each recording's tally would take more memory than all else that is kept of it.
        let tally = Mutex::new(Tally::default());
        let at_once = recordings_at_once(audio.iter().flat_map(|(_, files)| files.values()));
        let measured = parallel::try_map(&paired, at_once, |&(stem, label_file)| {
            let own_audio = audio.iter().filter_map(|(array, files)| Some((*array, files.get(stem)?)));
            let found = Recording::measure(stem, label_file, own_audio, &classes);
            on_file(paired.len());
            Ok(found.map(|(recording, own)| {
                tally.lock().expect("counting never panics").add(&own);
                recording
            }))
        })?;
        let mut recordings = Vec::new();
        for found in measured {
            let own = match found {
                Ok(recording) => {
                    let own = Vec::from_iter(
                        recording.remarks.iter().map(|&remark| (remark, recording.stem.clone())),
                    );
                    recordings.push(recording);
                    own
                }
                Err(error) => vec![unreadable(error)],
            };
            own.into_iter().for_each(|(remark, text)| remarks.entry(remark).or_default().push(text));
        }

        let all_audio = BTreeSet::from_iter(audio.iter().flat_map(|(_, files)| files.keys()));
        let mut dataset = Self {
            root: root.to_owned(),
            recordings,
            tally: tally.into_inner().expect("counting never panics"),
            classes,
            audits: Vec::new(),
            findings: Findings::default(),
            without_audio: unpaired.into_iter().map(|(stem, _)| stem.clone()).collect(),
            without_labels: all_audio
                .into_iter()
                .filter(|&stem| !label_files.contains_key(stem))
                .cloned()
                .collect(),
        };
        dataset.note(remarks, &audio);
        dataset.audits = audits::of(&dataset)?;
        Ok(dataset)
    }

    /// With the audits' faults.
    pub fn all_findings(&self) -> Findings {
        let failed = self.audits.iter().filter(|audit| audit.verdict == Verdict::Fault).map(Audit::line);
        Findings { faults: failed.chain(self.findings.faults.clone()).collect(), ..self.findings.clone() }
    }

    fn note(&mut self, remarks: BTreeMap<Remark, Vec<String>>, audio: &[(Option<Array>, ByStem)]) {
        let Findings { faults, notices } = &mut self.findings;
        for (remark, files) in remarks {
            let (list, title) = match remark {
                Remark::Unreadable => (&mut *faults, "these cannot be read"),
                Remark::OtherClasses => (&mut *faults, "its parts cannot be trained on together"),
                Remark::Elevations => (&mut *faults, "elevations are beyond ±90"),
                Remark::Metres => (
                    &mut *faults,
                    "distances look like metres, where DCASE and its baselines take centimetres",
                ),
                Remark::CutShort => (&mut *notices, "the audio ends over a second before its labels"),
                Remark::Clipped => (&mut *notices, "the audio is clipped"),
                Remark::Silent => (&mut *notices, "the audio is silent"),
                Remark::SilentChannel => (&mut *notices, "a channel is silent"),
                Remark::Unlabelled => (&mut *notices, "the label file is empty"),
            };
            list.extend(names::listed(title, files));
        }
        faults.extend(names::listed("these labels have no audio", &self.without_audio));
        notices.extend(names::listed("this audio has no labels", &self.without_labels));
        for (array, files) in audio.iter().filter_map(|(array, files)| Some(((*array)?, files))) {
            let lacking = self.recordings.iter().map(|it| &it.stem).filter(|&stem| !files.contains_key(stem));
            notices.extend(names::listed(&format!("there is no {array} audio"), lacking));
        }
        let count = self.classes.classes().len();
        let unlisted = self.tally.by_class.keys().filter(|&&class| class as usize >= count);
        notices.extend(names::listed(
            &format!("classes beyond the {count} that are listed need --classes"),
            unlisted,
        ));
    }

    /// The name of each class that is listed or labelled, with its index and its frames.
    pub fn class_frames(&self) -> Vec<(u32, String, u64)> {
        let all = BTreeSet::from_iter(
            (0..self.classes.classes().len() as u32).chain(self.tally.by_class.keys().copied()),
        );
        all.into_iter()
            .map(|class| {
                (class, self.class_name(class), self.tally.by_class.get(&class).copied().unwrap_or(0))
            })
            .collect()
    }

    pub fn class_name(&self, class: u32) -> String {
        self.classes.names().nth(class as usize).map_or_else(|| format!("class {class}"), str::to_owned)
    }

    /// What a take is: as its folder says, or else as it sounds.
    pub fn array_of(&self, take: &Take) -> Array {
        take.array.or(self.audits.first().map(|audit| audit.format)).unwrap_or(Array::Foa)
    }
}

const WHAT_IT_NEEDS: &str =
    "A dataset is given by the folder that has both its labels and its FOA or MIC audio";

fn label_files(root: &Path) -> Result<ByStem> {
    corpus::label_files(root)
        .map_err(|error| Error::Mismatch(format!("{error}. {WHAT_IT_NEEDS}; stereo is not read")))
}

/// For each format that folders are named after, or else for audio of an unknown one.
fn audio_files(root: &Path) -> Result<Vec<(Option<Array>, ByStem)>> {
    let arrays = corpus::arrays_below(root)?;
    let formats = if arrays.is_empty() { vec![None] } else { arrays.into_iter().map(Some).collect() };
    let listing = |array: Option<Array>| {
        Ok((array, corpus::audio_files(&[root.to_owned()], array.unwrap_or(Array::Foa))?))
    };
    formats
        .into_iter()
        .map(listing)
        .collect::<Result<_>>()
        .map_err(|error| Error::Mismatch(format!("{error}. {WHAT_IT_NEEDS}")))
}

impl Recording {
    fn measure<'a>(
        stem: &str,
        label_file: &Path,
        audio: impl Iterator<Item = (Option<Array>, &'a PathBuf)>,
        classes: &ClassSet,
    ) -> Result<(Self, Tally)> {
        let labels = Labels::read(label_file, classes)?;
        let takes = audio
            .map(|(array, path)| Take::measure(path, array, &labels.rows, 0))
            .collect::<Result<Vec<_>, Error>>()?;
        let frames = (takes[0].seconds * FRAMES_PER_SECOND - 1e-6).ceil() as usize;
        let has_sound = |take: &Take| take.rms_dbfs >= -100.0;
        let remarks = [
            (labels.rows.iter().any(|label| label.elevation_deg.abs() > 90.0), Remark::Elevations),
            (labels.has_metres_for_centimetres, Remark::Metres),
            (outlast(&labels.rows, frames), Remark::CutShort),
            (takes.iter().any(|take| take.is_clipped), Remark::Clipped),
            (!takes.iter().all(has_sound), Remark::Silent),
            (takes.iter().any(|take| has_sound(take) && take.has_silent_channel), Remark::SilentChannel),
            (labels.rows.is_empty(), Remark::Unlabelled),
        ];
        let remarks = remarks.into_iter().filter_map(|(holds, remark)| holds.then_some(remark)).collect();
        let subset = std::path::absolute(label_file)
            .ok()
            .and_then(|it| it.parent().map(files::name))
            .unwrap_or_default();
        Ok((
            Self { stem: stem.to_owned(), subset, label_file: label_file.to_owned(), takes, remarks },
            Tally::of(&labels.rows, frames),
        ))
    }

    pub fn seconds(&self) -> f64 {
        self.takes[0].seconds
    }
}
