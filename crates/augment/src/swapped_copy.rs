//! A copy of a dataset in which each training recording is there once for each channel swap.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use seldgen_core::audio::{Encoding, interleave, write_wav_header, write_wav_samples};
use seldgen_core::channels::Array;
use seldgen_core::classes::ClassSet;
use seldgen_core::labels::{self, Label, LabelFile};
use seldgen_core::layout::{Format, PROVENANCE_FOLDER, SubsetPaths};
use seldgen_core::seed::Seed;
use seldgen_core::staging::{Staging, lock_folder};
use seldgen_core::swap::Swap;
use seldgen_core::{
    AtPath, Error, FORMAT_VERSION, Result, check_format_version, corpus, files, names, parallel, simd,
};
use seldgen_features::{read_audio, recordings_at_once};
use serde::{Deserialize, Serialize};

/// Says what a folder is a copy of, so that a stopped run can go on and nothing else is written over.
#[derive(PartialEq, Serialize, Deserialize)]
struct Record {
    format_version: u32,
    swaps: usize,
    fingerprint: u64,
}

const RECORD_FILE: &str = "augment.toml";
/// The subset of files that lie directly in their format's folder, as in the official synthetic set.
const LOOSE_SUBSET: &str = "dev-train";

struct Recording {
    stem: String,
    /// Where its copies go.
    subset: SubsetPaths,
    label_file: PathBuf,
    audio: Vec<(Array, PathBuf)>,
}

impl Recording {
    fn is_test(&self) -> bool {
        corpus::is_test(&self.stem, &self.subset.subset)
    }

    fn labels(&self) -> Result<Vec<Label>> {
        LabelFile::read(&self.label_file, None, &ClassSet::starss())?.into_labels()
    }
}

/// What a copy holds.
#[derive(Clone, Debug, Serialize)]
pub struct CopySummary {
    /// The number of swaps, with the identity.
    pub swaps: usize,
    /// The recordings that were swapped.
    pub swapped: usize,
    /// Those of the test fold, which were copied as they are.
    pub copied: usize,
    /// The formats.
    pub formats: Vec<Array>,
    /// What the user should know.
    pub notices: Vec<String>,
}

/// A dataset to copy, with input and output checked.
pub struct SwappedCopy {
    recordings: Vec<Recording>,
    swaps: Vec<Swap>,
    out: PathBuf,
    record: Record,
    summary: CopySummary,
}

impl SwappedCopy {
    /// Uses the swaps that `swaps_of` allows: the 8 of MIC, which FOA allows too, or the 16 of FOA.
    pub fn new(dataset: &Path, out: &Path, swaps_of: Array) -> Result<Self> {
        let (mut audio, mut notices) = (BTreeMap::new(), Vec::new());
        for array in corpus::arrays_in(dataset)? {
            if array == Array::Mic && swaps_of == Array::Foa {
                notices.push("MIC allows only 8 swaps, so it is left out".into());
            } else {
                audio.insert(array, corpus::audio_files(&[dataset.to_owned()], array)?);
            }
        }
        if audio.is_empty() {
            let wanted = if swaps_of == Array::Foa {
                "foa_dev folder, which 16 swaps need"
            } else {
                "foa_dev or mic_dev folder"
            };
            return Err(Error::input(dataset, format!("has no {wanted}")));
        }

        let (mut recordings, mut hash) = (Vec::new(), Seed::new(0));
        for (stem, label_file) in corpus::label_files(dataset)?
            .into_iter()
            .filter(|(_, path)| !corpus::is_evaluation(dataset, path))
        {
            let own: Vec<_> =
                audio.iter_mut().filter_map(|(&array, files)| Some((array, files.remove(&stem)?))).collect();
            if own.is_empty() {
                return Err(Error::input(&label_file, "has no audio file of the same name"));
            }
            for path in own.iter().map(|(_, path)| path).chain([&label_file]) {
                hash = hash.named(&files::parts_below(dataset, path).join("/")).at(files::fingerprint(path)?);
            }
            let folder = label_file.parent().map(files::name).filter(|name| !name.starts_with("metadata"));
            let recording = Recording {
                stem,
                subset: SubsetPaths::new(out, folder.as_deref().unwrap_or(LOOSE_SUBSET)),
                label_file,
                audio: own,
            };
            hash = hash.named(&labels::to_csv(&recording.labels()?));
            recordings.push(recording);
        }
        let unlabelled: usize = audio.values().map(BTreeMap::len).sum();
        notices.extend((unlabelled > 0).then(|| {
            format!(
                "left out {} of the evaluation set, or without labels",
                names::count(unlabelled, "audio file")
            )
        }));
        if let Some(swapped) = recordings.iter().find(|it| corpus::unswapped(&it.stem) != it.stem) {
            return Err(Error::input(
                &swapped.label_file,
                "is a swapped copy already, so swapping it would only repeat the others",
            ));
        }

        let (swaps, copied) = (Swap::all(swaps_of), recordings.iter().filter(|it| it.is_test()).count());
        let summary = CopySummary {
            swaps: swaps.len(),
            swapped: recordings.len() - copied,
            copied,
            formats: audio.into_keys().collect(),
            notices,
        };
        let record =
            Record { format_version: FORMAT_VERSION, swaps: swaps.len(), fingerprint: hash.digest() };
        let copy = Self { recordings, swaps, out: out.to_owned(), record, summary };
        copy.check_out().map(|()| copy)
    }

    /// What the copy will hold.
    pub fn summary(&self) -> &CopySummary {
        &self.summary
    }

    fn record_path(&self) -> PathBuf {
        self.out.join(PROVENANCE_FOLDER).join(RECORD_FILE)
    }

    fn check_out(&self) -> Result<()> {
        if self.record_path().exists() {
            let earlier: Record = files::read_toml(&self.record_path())?;
            check_format_version(&self.record_path(), earlier.format_version)?;
            if earlier == self.record {
                return Ok(());
            }
        } else if !self.out.exists() || self.out.is_dir() && files::walk(&self.out)?.is_empty() {
            return Ok(());
        }
        Err(Error::input(&self.out, "holds something other than this copy. Choose another --out"))
    }

    /// Writes what is not yet there, and calls `on_recording` after each recording.
    pub fn run(&self, on_recording: impl Fn() + Sync) -> Result<()> {
        let staging = Staging::new(&self.out.join(PROVENANCE_FOLDER))?;
        let turn = lock_folder(&self.out);
        self.check_out()?;
        staging.write(&self.record_path(), toml::to_string(&self.record).expect("a record is valid TOML"))?;
        drop(turn);
        let subsets: BTreeMap<_, _> = self.recordings.iter().map(|it| (&it.subset.subset, it)).collect();
        for recording in subsets.into_values() {
            let records = corpus::subset_of(&recording.label_file)
                .map(|subset| subset.lasting_records())
                .into_iter()
                .flatten();
            for (from, to) in
                records.zip(recording.subset.lasting_records()).filter(|(from, _)| from.exists())
            {
                copy_file(&staging, &from, &to)?;
            }
        }
        let at_once =
            recordings_at_once(self.recordings.iter().flat_map(|it| &it.audio).map(|(_, path)| path));
        parallel::try_each(&self.recordings, at_once, |recording| {
            if recording.is_test() {
                copy_whole(&staging, recording)
            } else {
                self.write_swaps(&staging, recording)
            }
            .inspect(|()| on_recording())
        })
    }

    fn write_swaps(&self, staging: &Staging, recording: &Recording) -> Result<()> {
        let stem = |number: usize| corpus::swapped(&recording.stem, number);
        let label_file =
            |number: usize| recording.subset.label_folder(Format::Foa).join(stem(number) + ".csv");
        let audio_file = |array: Array, number: usize| {
            recording.subset.audio_folder(array.into()).join(stem(number) + ".wav")
        };
        let has_audio =
            |number: usize| recording.audio.iter().all(|&(array, _)| audio_file(array, number).exists());
        if (0..self.swaps.len()).all(|number| label_file(number).exists() && has_audio(number)) {
            return Ok(());
        }
        for (array, path) in &recording.audio {
            let channels = read_audio(path, *array)?;
            // Only floats and converted rates can pass full scale. One gain for all channels keeps directions.
            let gain = channels.iter().map(|channel| simd::peak(channel)).fold(1.0, f32::max).recip();
            for (number, swap) in self.swaps.iter().enumerate() {
                let sources =
                    swap.channels(*array).map(|(source, sign)| (&channels[source][..], sign * gain));
                staging.write_with(&audio_file(*array, number), |file| write_scaled(file, sources))?;
            }
        }
        let original = recording.labels()?;
        self.swaps.iter().enumerate().try_for_each(|(number, swap)| {
            staging.write(
                &label_file(number),
                labels::to_csv(&original.iter().map(|&label| swap.label(label)).collect::<Vec<_>>()),
            )
        })
    }
}

/// Writes channels, each with its gain, in pieces that stay in the processor's cache.
fn write_scaled(file: &mut File, sources: [(&[f32], f32); 4]) -> std::io::Result<()> {
    const PIECE_SAMPLES: usize = 1 << 14;
    let (len, mut quads) = (sources[0].0.len(), Vec::new());
    let [gain_a, gain_b, gain_c, gain_d] = sources.map(|(_, gain)| gain);
    write_wav_header(file, 4 * len, 4, Encoding::Pcm16)?;
    (0..len).step_by(PIECE_SAMPLES).try_for_each(|start| {
        let piece = interleave(sources.map(|(samples, _)| &samples[start..len.min(start + PIECE_SAMPLES)]));
        quads.clear();
        quads.extend(piece.map(|[a, b, c, d]| [a * gain_a, b * gain_b, c * gain_c, d * gain_d]));
        write_wav_samples(file, quads.as_flattened(), Encoding::Pcm16)
    })
}

fn copy_whole(staging: &Staging, recording: &Recording) -> Result<()> {
    let audio =
        recording.audio.iter().map(|(array, path)| (path, recording.subset.audio_folder((*array).into())));
    let mut all = audio.chain([(&recording.label_file, recording.subset.label_folder(Format::Foa))]);
    all.try_for_each(|(from, folder)| copy_file(staging, from, &folder.join(files::name(from))))
}

fn copy_file(staging: &Staging, from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).at(from)?;
    staging.write_with(to, |file| std::io::copy(&mut source, file).map(drop))
}
