//! Changing a clip's speed and tone, so that one recording gives many events.

use std::f64::consts::TAU;

use rand::RngExt;
use seldgen_core::seed::Random;
use seldgen_core::span::Span;
use seldgen_core::{RATE_HZ, audio};
use serde::{Deserialize, Serialize};

use crate::settings::Settings;

pub(crate) const SPEEDS: std::ops::RangeInclusive<f64> = 0.5..=2.0;
pub(crate) const MAX_GAIN_DB: f64 = 24.0;
/// One filter is drawn in each of these ranges.
const ZONES_HZ: [(u16, u16); 3] = [(100, 400), (500, 2000), (2500, 8000)];
/// Each filter is two octaves wide.
const QUALITY: f64 = 2.0 / 3.0;

/// What is done to a clip before its audible part is found.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variety {
    /// The first frame and the end of the part that is taken from a long clip.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<[u32; 2]>,
    /// How fast it is played. The pitch follows, as on a tape.
    pub speed_percent: u16,
    /// Filters that are applied after that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub equaliser: Vec<Peak>,
}

/// A peaking filter, two octaves wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Peak {
    /// Its centre.
    pub frequency_hz: u16,
    /// Its gain there.
    pub gain_db: i8,
}

impl Default for Variety {
    fn default() -> Self {
        Self { part: None, speed_percent: 100, equaliser: Vec::new() }
    }
}

impl Variety {
    pub(crate) fn draw(settings: &Settings, random: &mut Random) -> Self {
        let speed_percent = (100.0 * settings.playback_speed.draw(random)).round() as u16;
        let peaks = ZONES_HZ.map(|(lowest, highest)| Peak {
            frequency_hz: random.random_range(lowest..=highest),
            gain_db: settings.eq_db.draw(random).round() as i8,
        });
        Self {
            part: None,
            speed_percent,
            equaliser: peaks.into_iter().filter(|peak| peak.gain_db != 0).collect(),
        }
    }

    /// Whether the clip stays as it is.
    pub fn is_none(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn validate(&self) -> seldgen_core::Result<()> {
        Span::from(f64::from(self.speed_percent))
            .require_within("speed_percent", 100.0 * SPEEDS.start()..=100.0 * SPEEDS.end())?;
        Span::from(self.equaliser.len() as f64).require_within("the number of filters", 0.0..=8.0)?;
        self.equaliser.iter().try_for_each(|peak| {
            Span::from(f64::from(peak.frequency_hz)).require_within("frequency_hz", 20.0..=11_000.0)?;
            Span::from(f64::from(peak.gain_db)).require_within("gain_db", -MAX_GAIN_DB..=MAX_GAIN_DB)
        })
    }

    pub(crate) fn apply(&self, samples: &[f32]) -> Vec<f32> {
        let mut samples = audio::resample(samples, self.speed_percent.into(), 100);
        // Each filter waits for its own last output, so three run together in the time of one.
        for peaks in self.equaliser.chunks(3) {
            let mut filters = [0, 1, 2]
                .map(|index| Biquad::new(*peaks.get(index).unwrap_or(&Peak { gain_db: 0, ..peaks[0] })));
            for sample in &mut samples {
                // The offset keeps the filters' state from decaying into subnormal numbers during silence.
                *sample =
                    filters.iter_mut().fold(f64::from(*sample) + 1e-20, |input, filter| filter.next(input))
                        as f32;
            }
        }
        samples
    }
}

/// `H(s) = (s² + sA/Q + 1) / (s² + s/(AQ) + 1)` through the bilinear transform, with A² the gain at the centre.
struct Biquad {
    forward: [f64; 3],
    feedback: [f64; 2],
    state: [f64; 2],
}

impl Biquad {
    fn new(Peak { frequency_hz, gain_db }: Peak) -> Self {
        let (sine, cosine) = (TAU * f64::from(frequency_hz) / f64::from(RATE_HZ)).sin_cos();
        let (width, a) = (sine / (2.0 * QUALITY), 10f64.powf(f64::from(gain_db) / 40.0));
        let scale = 1.0 + width / a;
        Self {
            forward: [1.0 + width * a, -2.0 * cosine, 1.0 - width * a].map(|it| it / scale),
            feedback: [-2.0 * cosine, 1.0 - width / a].map(|it| it / scale),
            state: [0.0; 2],
        }
    }

    #[inline(always)]
    fn next(&mut self, input: f64) -> f64 {
        let output = self.forward[0] * input + self.state[0];
        self.state = [
            self.forward[1] * input + self.state[1] - self.feedback[0] * output,
            self.forward[2] * input - self.feedback[1] * output,
        ];
        output
    }
}

#[cfg(test)]
mod tests {
    use seldgen_core::simd;

    use super::*;

    fn tone(frequency_hz: f64, len: usize) -> Vec<f32> {
        (0..len).map(|n| (TAU * frequency_hz * n as f64 / 24_000.0).sin() as f32).collect()
    }

    #[test]
    fn a_faster_clip_is_shorter_and_higher() {
        let faster = Variety { speed_percent: 113, ..Variety::default() }.apply(&tone(1000.0, 11_300));
        assert_eq!(faster.len(), 10_000);
        assert!(
            faster.iter().zip(tone(1130.0, 9500)).skip(500).all(|(ours, exact)| (ours - exact).abs() < 1e-3)
        );
    }

    #[test]
    fn a_filter_has_its_gain_at_its_centre_half_of_it_an_octave_away_and_none_far_off() {
        let variety =
            Variety { equaliser: vec![Peak { frequency_hz: 400, gain_db: -12 }], ..Variety::default() };
        for (frequency_hz, expected_db) in [(400.0, -12.0), (200.0, -6.0), (800.0, -6.0), (10_000.0, 0.0)] {
            let gain_db =
                10.0 * (simd::energy(&variety.apply(&tone(frequency_hz, 24_000))[12_000..]) / 6000.0).log10();
            assert!((gain_db - expected_db).abs() < 0.1, "{frequency_hz}: {gain_db}");
        }
    }
}
