//! What an array records of one plane wave that arrives between two samples.

use std::f64::consts::PI;
use std::sync::{LazyLock, OnceLock};

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;
use seldgen_core::RATE_HZ;
use seldgen_core::channels::Array;
use seldgen_core::direction::{Direction, dot};
use seldgen_core::tetrahedron::{self, RigidSphere};

/// A pulse reaches this far to each side of its arrival. The sphere's creeping waves have died by then.
pub(super) const REACH_SAMPLES: usize = 24;
const TAPS: usize = 2 * REACH_SAMPLES;
/// Arrivals are rounded to this fraction of a sample, which is 0.2 mm.
const PHASES: usize = 64;
/// The length, in samples, over which pulses are designed.
const PERIOD: usize = 128;
/// Pulses are flat up to 10.5 kHz, and roll off symmetrically about 12 kHz, as a windowed sinc does.
const FLAT_HZ: f64 = 10_500.0;

/// A pulse's taps for each fraction of a sample by which it is late.
struct Pulse(Vec<[f32; TAPS]>);

impl Pulse {
    /// The pulse of a filter that is given at the frequencies of [`design_frequencies_hz`].
    fn new(filter: impl Iterator<Item = Complex64>) -> Self {
        let mut fine = vec![Complex64::ZERO; PERIOD * PHASES];
        for ((bin, gain), frequency_hz) in fine.iter_mut().zip(filter).zip(design_frequencies_hz()) {
            let rolled = ((frequency_hz - FLAT_HZ) / (f64::from(RATE_HZ) - 2.0 * FLAT_HZ)).max(0.0);
            // Positive frequencies count twice, for the negative ones.
            *bin = gain * (1.0 + (PI * rolled).cos()) / PERIOD as f64;
        }
        fine[0] /= 2.0;
        FftPlanner::new().plan_fft_inverse(fine.len()).process(&mut fine);
        let tap = |n: usize, phase: usize| {
            fine[((PERIOD + n + 1 - REACH_SAMPLES) * PHASES - phase) % fine.len()].re as f32
        };
        Self((0..PHASES).map(|phase| std::array::from_fn(|n| tap(n, phase))).collect())
    }
}

fn design_frequencies_hz() -> impl Iterator<Item = f64> {
    let all = (0..).map(|bin| f64::from(bin) * f64::from(RATE_HZ) / PERIOD as f64);
    all.take_while(|&frequency_hz| frequency_hz < f64::from(RATE_HZ) - FLAT_HZ)
}

/// The pulse at a point on the rigid sphere, for a source at this angle to it, to the nearest degree.
fn on_sphere(cos_angle: f64) -> &'static Pulse {
    static MODES: LazyLock<Vec<RigidSphere>> =
        LazyLock::new(|| design_frequencies_hz().map(RigidSphere::at).collect());
    static BY_DEGREE: [OnceLock<Pulse>; 181] = [const { OnceLock::new() }; 181];
    let angle_deg = cos_angle.clamp(-1.0, 1.0).acos().to_degrees().round();
    BY_DEGREE[angle_deg as usize]
        .get_or_init(|| Pulse::new(MODES.iter().map(|modes| modes.pressure(angle_deg.to_radians().cos()))))
}

/// Adds a plane wave to four channels that lie one after the other. It must arrive at least [`REACH_SAMPLES`] from
/// their ends.
#[inline(always)]
pub(super) fn add(channels: &mut [f32], array: Array, from: Direction, arrival_samples: f64, amplitude: f64) {
    static PLAIN: LazyLock<Pulse> = LazyLock::new(|| Pulse::new(std::iter::repeat(Complex64::ONE)));
    static CAPSULES: LazyLock<[Direction; 4]> = LazyLock::new(tetrahedron::capsules);
    let [x, y, z] = from.xyz();
    let pulses = match array {
        Array::Foa => [1.0, y, z, x].map(|gain| (&*PLAIN, gain)),
        Array::Mic => CAPSULES.map(|capsule| (on_sphere(dot(capsule.xyz(), from.xyz())), 1.0)),
    };
    let steps = (arrival_samples * PHASES as f64).round() as usize;
    for (channel, (pulse, gain)) in channels.chunks_exact_mut(channels.len() / 4).zip(pulses) {
        let (span, gain) =
            (&mut channel[steps / PHASES + 1 - REACH_SAMPLES..][..TAPS], (gain * amplitude) as f32);
        span.iter_mut().zip(&pulse.0[steps % PHASES]).for_each(|(sample, tap)| *sample += gain * tap);
    }
}
