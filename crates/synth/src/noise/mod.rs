//! Choosing each room's background, and reading recorded ones.

mod takes;

use std::collections::BTreeMap;
use std::f32::consts::FRAC_PI_2;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rand::RngExt;
use rand::seq::IndexedRandom;
use seldgen_core::audio::{self, Reader};
use seldgen_core::channels::{Array, Convention, Quad};
use seldgen_core::diffuse::Field;
use seldgen_core::seed::Seed;
use seldgen_core::{Error, FRAME_SAMPLES, FRAMES_PER_SECOND, RATE_HZ, Result, files, names};
use seldgen_rirs::Room;

use self::takes::{Take, not_four_channels, snoise_beside, takes_in, tau_room_folder};
use crate::plan::{self, NoiseSource};
use crate::settings::{Noise, Settings};

/// The backgrounds of a run.
#[derive(Default)]
pub(crate) struct Backgrounds {
    takes: BTreeMap<String, Take>,
    /// For each room, the names of its takes. A room without any has diffuse noise.
    names_by_room: Vec<Arc<[String]>>,
}

impl Backgrounds {
    pub fn open(settings: &Settings, rooms: &[Room], notices: &mut Vec<String>) -> Result<Self> {
        let (mut backgrounds, mut names_by_source) =
            (Self::default(), BTreeMap::<PathBuf, Arc<[String]>>::new());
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
                backgrounds.names_by_room.push(Arc::default());
                continue;
            };
            if !names_by_source.contains_key(&own) {
                let takes = takes_in(&root, &own, settings, notices)?;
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
        let is_audible = |noise: &[Quad]| array.omni_energy(noise) > 0.0;
        if start_frame + frames > take.frames {
            let cycle = as_loop(read_frames(path, 0, take.frames)?);
            let looped = cycle.iter().cycle().skip(start_frame as usize * FRAME_SAMPLES).take(len_samples);
            return Some(looped.copied().collect::<Vec<_>>())
                .filter(|noise| is_audible(noise))
                .ok_or_else(|| Error::input(path, "is silent"));
        }
        // A dropout has no level to set, so the next part that has some sound takes its place.
        let last_start = take.frames - frames;
        for start_frame in (start_frame..=last_start)
            .step_by(frames as usize)
            .chain((0..last_start).step_by(frames as usize))
            .chain([last_start])
        {
            let mut noise = read_frames(path, start_frame, frames)?;
            noise.resize(len_samples, [0.0; 4]);
            if is_audible(&noise) {
                return Ok(noise);
            }
        }
        Err(Error::input(path, "is silent"))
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
