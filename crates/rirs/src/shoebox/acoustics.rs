//! The response of a rectangular room.
//!
//! An image source at distance r, behind n walls, gives a pulse of β(f)ⁿ / r. Images lie evenly, one in each
//! volume V, so their energy per second tends to (4πc / V) · 10^(-6t / T). Once they come too fast to be told
//! apart, diffuse noise of that energy takes over. Eyring's formula links the two: β = 10^(-12V / (cST)) for
//! walls of area S and a reverberation time T. The air's absorption is counted in with that of the walls.

use std::f64::consts::{FRAC_PI_2, LN_10, PI};
use std::sync::LazyLock;

use rustfft::num_complex::Complex32;
use seldgen_core::channels::{Array, Quad};
use seldgen_core::diffuse::Field;
use seldgen_core::direction::{self, Direction, Vector};
use seldgen_core::fft::{Transforms, frequencies_hz};
use seldgen_core::seed::Seed;
use seldgen_core::{RATE_HZ, SOUND_SPEED_M_PER_S, simd};

use super::pulse::{self, REACH_SAMPLES};

/// About this many images are heard before the tail has taken over: for 42 ms in 60 m³, and 106 ms in 1000 m³.
const IMAGE_COUNT: f64 = 200.0;
/// The images fade into the tail over the last quarter of that time.
const FADE_SHARE: f64 = 0.25;
/// A response ends when its slowest band has fallen by 50 dB.
const LENGTH_IN_RT60: f64 = 50.0 / 60.0;
/// Room on both sides of the images, for the ringing of the walls' filter.
const MARGIN_SAMPLES: usize = 4 * REACH_SAMPLES;
const SAMPLES_PER_M: f64 = RATE_HZ as f64 / SOUND_SPEED_M_PER_S;

/// A rectangular room with a microphone in it. Coordinates run from one corner, with z up.
#[derive(Clone, Debug, PartialEq)]
pub struct Shoebox {
    /// Length, width and height.
    pub size_m: Vector,
    /// The reverberation time in each of [`Self::BANDS_HZ`]. All walls absorb alike.
    pub rt60_s: [f64; 7],
    /// Where the microphone is.
    pub microphone_m: Vector,
    /// The azimuth, in the room, that its front points to.
    pub heading_deg: f64,
}

/// An image source.
struct Image {
    reflections: usize,
    offset_m: Vector,
}

impl Shoebox {
    /// The centres of the octave bands.
    pub const BANDS_HZ: [f64; 7] = [125.0, 250.0, 500.0, 1000.0, 2000.0, 4000.0, 8000.0];

    fn volume_m3(&self) -> f64 {
        self.size_m.iter().product()
    }

    /// How fast the amplitude falls at a frequency, as in `exp(-rate × seconds)`.
    fn decay_per_s(&self, frequency_hz: f64) -> f64 {
        let octave = f64::from((frequency_hz as f32 / 125.0).log2()).clamp(0.0, 6.0);
        let below = (octave as usize).min(5);
        let [low, high] = [below, below + 1].map(|band| 3.0 * LN_10 / self.rt60_s[band]);
        low + (high - low) * (octave - below as f64)
    }

    /// The share of the amplitude that a wall reflects.
    pub fn reflection_factor(&self, frequency_hz: f64) -> f64 {
        let [length, width, height] = self.size_m;
        let mean_free_path_m = 2.0 * self.volume_m3() / (length * width + length * height + width * height);
        f64::from((-(self.decay_per_s(frequency_hz) * mean_free_path_m / SOUND_SPEED_M_PER_S) as f32).exp())
    }

    /// The energy per second of the reflections, before any absorption.
    fn echo_power(&self) -> f64 {
        4.0 * PI * SOUND_SPEED_M_PER_S / self.volume_m3()
    }

    /// The energy of W at 1 kHz, for a source at this distance.
    pub(super) fn expected_energy(&self, distance_m: f64) -> f64 {
        let twice_rate = 2.0 * self.decay_per_s(1000.0);
        distance_m.powi(-2)
            + self.echo_power() / twice_rate * (-twice_rate * distance_m / SOUND_SPEED_M_PER_S).exp()
    }

    /// An offset in the room, in the microphone's axes.
    pub fn as_heard(&self, offset_m: Vector) -> Vector {
        turned(offset_m, libm::sincos(-self.heading_deg.to_radians()))
    }

    /// The response to a source, whose direct sound has an amplitude of 1 at 1 m. `seed` determines the tail.
    ///
    /// # Panics
    /// If the source is nearer than 0.35 m to the microphone, where a plane wave is no model of it.
    pub fn response(&self, source_m: Vector, array: Array, seed: Seed) -> Vec<Quad> {
        let distance_m = direction::length(direction::difference(source_m, self.microphone_m));
        assert!(distance_m >= 0.35, "the source is {distance_m} m from the microphone");
        let reach_m = (3.0 * IMAGE_COUNT * self.volume_m3() / (4.0 * PI)).cbrt().max(2.0 * distance_m);
        let mut response = self.early(source_m, array, reach_m);
        let slowest_s = self.rt60_s.into_iter().fold(0.0, f64::max);
        let len_samples =
            (distance_m * SAMPLES_PER_M + LENGTH_IN_RT60 * slowest_s * f64::from(RATE_HZ)) as usize;
        response.resize(len_samples.max(response.len()), [0.0; 4]);
        self.add_tail(&mut response, array, reach_m, seed);
        response
    }

    /// The images within `reach_m`, sorted by their number of reflections.
    fn images(&self, source_m: Vector, reach_m: f64) -> Vec<Image> {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let (size_m, furthest) = (self.size_m[axis], (reach_m / self.size_m[axis]) as i32 + 1);
            // The nth copy of the room along an axis is mirrored if n is odd, and lies behind |n| walls.
            let image = |n: i32| {
                let inside_m = if n % 2 == 0 { source_m[axis] } else { size_m - source_m[axis] };
                (n.unsigned_abs() as usize, f64::from(n) * size_m + inside_m - self.microphone_m[axis])
            };
            (-furthest..=furthest).map(image).collect::<Vec<_>>()
        });
        let mut images = Vec::new();
        for (&(a, x), &(b, y)) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
            let within = zs.iter().filter(|(_, z)| x * x + y * y + z * z < reach_m * reach_m);
            images.extend(within.map(|&(c, z)| Image { reflections: a + b + c, offset_m: [x, y, z] }));
        }
        images.sort_by_key(|image| image.reflections);
        images
    }

    /// The direct sound and the images. Those behind equally many walls share one filter, and so one transform.
    fn early(&self, source_m: Vector, array: Array, reach_m: f64) -> Vec<Quad> {
        let len_samples = (reach_m * SAMPLES_PER_M) as usize + MARGIN_SAMPLES;
        let size = (len_samples + MARGIN_SAMPLES).next_multiple_of(512);
        let mut transforms = Transforms::new(size);
        let mut wall: Vec<f32> =
            frequencies_hz(size).take(size / 2 + 1).map(|hz| self.reflection_factor(hz) as f32).collect();
        wall.extend((1..size / 2).rev().map(|bin| wall[bin]).collect::<Vec<_>>());
        let (images, heading) =
            (self.images(source_m, reach_m), libm::sincos(-self.heading_deg.to_radians()));

        // Two channels in each complex transform.
        let [mut sum, mut pairs, mut spectra] = [(); 3].map(|()| simd::Aligned::<Complex32>::zeros(2 * size));
        let mut channels = vec![0.0; 4 * size];
        let mut filter = vec![1.0 / size as f32; size];
        simd::widest(
            #[inline(always)]
            || {
                let mut filtered_walls = 0;
                for alike in images.chunk_by(|a, b| a.reflections == b.reflections) {
                    channels.fill(0.0);
                    for image in alike {
                        let distance_m = direction::length(image.offset_m);
                        let from = Direction::towards(turned(image.offset_m, heading))
                            .expect("no image is at the microphone");
                        let amplitude = (FRAC_PI_2 * tail_progress(distance_m / reach_m)).cos() / distance_m;
                        pulse::add(&mut channels, array, from, distance_m * SAMPLES_PER_M, amplitude);
                    }
                    for (pair, two) in pairs.chunks_mut(size).zip(channels.chunks(2 * size)) {
                        pair.iter_mut()
                            .zip(two)
                            .zip(&two[size..])
                            .for_each(|((value, &re), &im)| *value = Complex32::new(re, im));
                    }
                    transforms.forward(&mut pairs, &mut spectra);
                    for _ in
                        std::mem::replace(&mut filtered_walls, alike[0].reflections)..alike[0].reflections
                    {
                        filter.iter_mut().zip(&wall).for_each(|(gain, wall)| *gain *= wall);
                    }
                    for (sum, spectrum) in sum.chunks_mut(size).zip(spectra.chunks(size)) {
                        sum.iter_mut()
                            .zip(spectrum)
                            .zip(&filter)
                            .for_each(|((sum, bin), gain)| *sum += bin * gain);
                    }
                }
            },
        );
        transforms.inverse(&mut sum, &mut pairs);
        pairs[..len_samples]
            .iter()
            .zip(&pairs[size..])
            .map(|(front, back)| [front.re, front.im, back.re, back.im])
            .collect()
    }

    fn add_tail(&self, response: &mut [Quad], array: Array, reach_m: f64, seed: Seed) {
        static FOA: LazyLock<Field> = LazyLock::new(|| Field::new(Array::Foa, 256, |_| 1.0));
        static MIC: LazyLock<Field> = LazyLock::new(|| Field::new(Array::Mic, 256, |_| 1.0));
        let field: &Field = if array == Array::Foa { &FOA } else { &MIC };
        let reach_samples = reach_m * SAMPLES_PER_M;
        let first = ((1.0 - FADE_SHARE) * reach_samples) as usize;
        let start_s = first as f64 / f64::from(RATE_HZ);
        // The slowest band's decay is applied sample by sample; the field adds what the others have beyond it.
        let slowest_per_s =
            Self::BANDS_HZ.map(|hz| self.decay_per_s(hz)).into_iter().fold(f64::MAX, f64::min);
        let mut tail =
            field.decaying(seed, response.len() - first, start_s, |hz| self.decay_per_s(hz) - slowest_per_s);
        for (n, quad) in (first..reach_samples as usize).zip(&mut tail) {
            let risen = ((FRAC_PI_2 * tail_progress(n as f64 / reach_samples)) as f32).sin();
            quad.iter_mut().for_each(|sample| *sample *= risen);
        }
        let mut amplitude =
            (self.echo_power() / f64::from(RATE_HZ)).sqrt() * (-slowest_per_s * start_s).exp();
        let step = (-slowest_per_s / f64::from(RATE_HZ)).exp();
        for (quad, noise) in response[first..].iter_mut().zip(tail) {
            quad.iter_mut().zip(noise).for_each(|(sample, noise)| *sample += amplitude as f32 * noise);
            amplitude *= step;
        }
    }
}

/// From 0 while only images are heard to 1 when only the tail is, at a share of the images' reach.
fn tail_progress(share_of_reach: f64) -> f64 {
    (1.0 - (1.0 - share_of_reach) / FADE_SHARE).clamp(0.0, 1.0)
}

fn turned([x, y, z]: Vector, (sine, cosine): (f64, f64)) -> Vector {
    [x * cosine - y * sine, x * sine + y * cosine, z]
}
