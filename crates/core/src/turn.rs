//! Turning and mirroring a scene about the vertical axis, which FOA allows exactly.

use serde::{Deserialize, Serialize};

use crate::channels::Quad;
use crate::direction::wrap_azimuth_deg;
use crate::simd;

/// A mirroring from left to right, or none, and then a turn. Floor and ceiling stay where they are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    /// Whether azimuths are negated first.
    pub mirrored: bool,
    /// What is then added to them. Whole degrees keep labels exact.
    pub yaw_deg: i16,
}

impl Turn {
    /// Where an azimuth goes.
    pub fn azimuth_deg(self, azimuth_deg: i16) -> i16 {
        wrap_azimuth_deg(self.yaw_deg % 360 + if self.mirrored { -azimuth_deg } else { azimuth_deg })
    }

    /// Moves the sound of FOA samples in the same way.
    pub fn apply(self, samples: &mut [Quad]) {
        let (sine, cosine) = libm::sincosf(f32::from(self.yaw_deg).to_radians());
        let sign = if self.mirrored { -1.0 } else { 1.0 };
        simd::widest(
            #[inline(always)]
            || {
                for quad in samples {
                    let [w, y, z, x] = *quad;
                    *quad = [w, sign * cosine * y + sine * x, z, cosine * x - sign * sine * y];
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::direction::Direction;

    #[test]
    fn a_plane_wave_goes_where_its_azimuth_goes() {
        let wave = |azimuth: i16| {
            let [x, y, z] = Direction::from_degrees(azimuth.into(), 25.0).xyz().map(|part| part as f32);
            [1.0, y, z, x]
        };
        for (mirrored, yaw_deg, expected) in
            [(false, 0, 70), (false, 110, -180), (true, 0, -70), (true, -135, 155)]
        {
            let (turn, mut samples) = (Turn { mirrored, yaw_deg }, [wave(70)]);
            turn.apply(&mut samples);
            assert_eq!(turn.azimuth_deg(70), expected);
            assert!(samples[0].iter().zip(wave(expected)).all(|(ours, theirs)| (ours - theirs).abs() < 1e-6));
        }
    }
}
