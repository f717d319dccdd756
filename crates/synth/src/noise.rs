//! Choosing each room's background, and reading recorded ones.

use std::collections::BTreeMap;
use std::f32::consts::FRAC_PI_2;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rand::RngExt;
use rand::seq::IndexedRandom;
use seldgen_core::audio::{self, Reader};
use seldgen_core::channels::{Array, Convention, Quad};
use seldgen_core::diffuse::Field;
use seldgen_core::seed::Seed;
use seldgen_core::{AtPath, Error, FRAME_SAMPLES, FRAMES_PER_SECOND, RATE_HZ, Result, files, names};
use seldgen_rirs::Room;

use crate::plan::{self, NoiseSource};
use crate::settings::{Noise, Settings};

/// One recording, in each format that the run needs.
struct Take {
    files: BTreeMap<Array, PathBuf>,
    frames: u32,
}

/// The backgrounds of a run.
#[derive(Default)]
pub(crate) struct Backgrounds {
    takes: BTreeMap<String, Take>,
    /// For each room, the names of its takes. A room without any has diffuse noise.
    names_by_room: Vec<Vec<String>>,
}

impl Backgrounds {
    pub fn open(settings: &Settings, rooms: &[Room], notices: &mut Vec<String>) -> Result<Self> {
        let (mut backgrounds, mut names_by_source) =
            (Self::default(), BTreeMap::<PathBuf, Vec<String>>::new());
        let mut without_snoise = Vec::new();
        for room in rooms {
            let source = match (&settings.noise, &room.tau_folder) {
                (Noise::Recordings(path), _) => {
                    Some((path.clone(), tau_room_folder(path, room)?.unwrap_or(path.clone())))
                }
                (Noise::Auto, Some(folder)) => {
                    let own = snoise_beside(folder, room)?;
                    without_snoise.extend(own.is_none().then_some(&room.name));
                    own
                }
                _ => None,
            };
            let Some((root, own)) = source else {
                backgrounds.names_by_room.push(Vec::new());
                continue;
            };
            if !names_by_source.contains_key(&own) {
                let takes = takes_in(&root, &own, &settings.arrays())?;
                names_by_source.insert(own.clone(), takes.keys().cloned().collect());
                backgrounds.takes.extend(takes);
            }
            backgrounds.names_by_room.push(names_by_source[&own].clone());
        }
        if !without_snoise.is_empty() {
            let rooms = names::list(without_snoise);
            notices.push(format!(
                "found no TAU-SNoise beside the responses for {rooms}: the noise there is diffuse"
            ));
        }
        Ok(backgrounds)
    }

    /// Draws the background of a mixture that lasts `frames`.
    pub fn draw(&self, settings: &Settings, room: usize, frames: u32, seed: Seed) -> Option<plan::Noise> {
        let mut random = seed.random();
        let snr_db = settings.snr.draw(&mut random);
        let source = match self.names_by_room[room]
            .choose_weighted(&mut random, |name| u64::from(self.takes[name].frames))
        {
            Ok(name) => {
                // A take that is too short is looped, and may then start anywhere.
                let own_frames = self.takes[name].frames;
                let start_frame =
                    random.random_range(0..=own_frames.checked_sub(frames).unwrap_or(own_frames - 1));
                NoiseSource::Recording { name: name.clone(), start_frame }
            }
            Err(_no_takes) => NoiseSource::Diffuse { seed: seed.named("samples").digest() },
        };
        (settings.noise != Noise::None).then_some(plan::Noise { snr_db, source })
    }

    /// The length of a take, if there is one of this name.
    pub fn frames_of(&self, name: &str) -> Option<u32> {
        self.takes.get(name).map(|take| take.frames)
    }

    /// Changes with the takes' names and lengths.
    pub fn fingerprint(&self) -> u64 {
        self.takes
            .iter()
            .fold(Seed::new(0), |hash, (name, take)| hash.named(name).at(take.frames.into()))
            .digest()
    }

    /// A background's samples, at no particular level.
    pub fn sound(&self, source: &NoiseSource, array: Array, len_samples: usize) -> Result<Vec<Quad>> {
        static FOA: LazyLock<Field> = LazyLock::new(|| Field::new(Array::Foa, 2048, pink));
        static MIC: LazyLock<Field> = LazyLock::new(|| Field::new(Array::Mic, 2048, pink));
        match source {
            NoiseSource::Diffuse { seed } => {
                Ok(if array == Array::Foa { &FOA } else { &MIC }.steady(Seed::new(*seed), len_samples))
            }
            NoiseSource::Recording { name, start_frame } => self.read(name, array, *start_frame, len_samples),
        }
    }

    fn read(&self, name: &str, array: Array, start_frame: u32, len_samples: usize) -> Result<Vec<Quad>> {
        let take = &self.takes[name];
        let (path, frames) = (&take.files[&array], len_samples.div_ceil(FRAME_SAMPLES) as u32);
        let mut noise = if start_frame + frames <= take.frames {
            read_frames(path, start_frame, frames)?
        } else {
            let cycle = as_loop(read_frames(path, 0, take.frames)?);
            cycle
                .iter()
                .cycle()
                .skip(start_frame as usize * FRAME_SAMPLES)
                .take(len_samples)
                .copied()
                .collect()
        };
        noise.resize(len_samples, [0.0; 4]);
        if array.omni_energy(&noise) == 0.0 {
            return Err(Error::input(
                path,
                format!("is silent from {} s on", f64::from(start_frame) / FRAMES_PER_SECOND),
            ));
        }
        Ok(noise)
    }
}

/// The power of generated noise: pink above 60 Hz, and falling away below.
fn pink(frequency_hz: f64) -> f64 {
    let ratio = frequency_hz / 60.0;
    ratio.powi(3) / (1.0 + ratio.powi(4))
}

fn read_frames(path: &Path, first: u32, count: u32) -> Result<Vec<Quad>> {
    let mut reader = Reader::open(path)?;
    let samples = |frames: u32| u64::from(frames) * u64::from(reader.rate_hz) / FRAMES_PER_SECOND as u64;
    let (start, count) = (samples(first), samples(count) as usize);
    let audio = reader.read(start, count)?;
    if audio.channels.len() != 4 {
        return Err(not_four_channels(path, audio.channels.len()));
    }
    let mut quads = audio::resample_quads(audio.quads([0, 1, 2, 3]), audio.rate_hz, RATE_HZ);
    if files::has_extension(path, &["amb"]) {
        quads.iter_mut().for_each(|quad| *quad = Convention::Fuma.to_dcase(*quad));
    }
    Ok(quads)
}

/// Fades the end into the start, at constant power.
fn as_loop(mut quads: Vec<Quad>) -> Vec<Quad> {
    let overlap = FRAME_SAMPLES.min(quads.len() / 2);
    let end = quads.split_off(quads.len() - overlap);
    for (n, (start, end)) in quads.iter_mut().zip(end).enumerate() {
        let (rising, falling) = (FRAC_PI_2 * n as f32 / overlap as f32).sin_cos();
        *start = [0, 1, 2, 3].map(|channel| start[channel] * rising + end[channel] * falling);
    }
    quads
}

fn not_four_channels(path: &Path, count: usize) -> Error {
    let found = names::count(count, "channel");
    Error::input(
        path,
        format!("has {found}, but noise needs 4: copies of one channel would sound like a source"),
    )
}

/// The folder of TAU-SNoise that lies beside or in the responses' folder, and the room's folder in it.
fn snoise_beside(responses: &Path, room: &Room) -> Result<Option<(PathBuf, PathBuf)>> {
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
fn tau_room_folder(root: &Path, room: &Room) -> Result<Option<PathBuf>> {
    if room.tau_folder.is_none() {
        return Ok(None);
    }
    let root = files::child_named(root, "TAU-SNoise_DB")?.unwrap_or(root.to_owned());
    let is_own =
        |path: &PathBuf| path.is_dir() && files::name(path).starts_with(&format!("{:02}_", room.number));
    Ok(files::children(&root)?.into_iter().find(is_own))
}

/// The takes in a file or folder, named by their paths below `root`. Files whose paths differ only in the words
/// for their formats are one take.
fn takes_in(root: &Path, source: &Path, arrays: &[Array]) -> Result<BTreeMap<String, Take>> {
    const WORDS: [(&str, Array); 4] =
        [("foa", Array::Foa), ("sn3d", Array::Foa), ("mic", Array::Mic), ("tetra", Array::Mic)];
    let marked = |word: &String| WORDS.iter().find(|(mark, _)| mark == word).map(|(_, array)| *array);
    let root = if source.metadata().at(source)?.is_dir() { root } else { source.parent().unwrap_or(root) };
    let mut takes = BTreeMap::<String, Take>::new();
    for path in files::walk(source)?.into_iter().filter(|path| audio::is_audio(path)) {
        let parts = files::parts_below(root, &path);
        let words: Vec<Vec<String>> = parts.iter().map(|part| names::words(part).collect()).collect();
        let array = match (words.iter().rev().find_map(|part| part.iter().find_map(marked)), arrays) {
            (Some(array), _) | (None, &[array]) => array,
            (None, _) => {
                return Err(Error::input(
                    &path,
                    "needs `foa` or `mic` in its name, since both formats are asked for",
                ));
            }
        };
        if !arrays.contains(&array) {
            continue;
        }
        let plain = words.iter().map(|part| {
            part.iter().filter(|word| marked(word).is_none()).cloned().collect::<Vec<_>>().join("_")
        });
        let name = plain.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        let take = takes.entry(name).or_insert(Take { files: BTreeMap::new(), frames: u32::MAX });
        take.frames = take.frames.min(frames_in(&path)?);
        take.files.insert(array, path);
    }
    if let Some(lone) = takes
        .values()
        .find(|take| take.files.len() < arrays.len())
        .and_then(|take| take.files.values().next())
    {
        return Err(Error::input(lone, "has no counterpart in the other format"));
    } else if takes.is_empty() {
        return Err(Error::input(source, format!("has no noise recordings for {}", names::list(arrays))));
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
