//! The DCASE microphone array: four capsules on a rigid sphere.

use std::f64::consts::TAU;

use rustfft::num_complex::Complex64;

use crate::SOUND_SPEED_M_PER_S;
use crate::direction::{Direction, Vector};

/// The sphere's radius.
pub const RADIUS_M: f64 = 0.042;

/// The corners of a cube on which the capsules lie: azimuth and elevation (45, 35), (-45, -35),
/// (135, -35) and (-135, 35).
pub const CORNERS: [Vector; 4] = [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];

/// The direction of each capsule from the sphere's centre.
pub fn capsules() -> [Direction; 4] {
    CORNERS.map(|corner| Direction::towards(corner).expect("no corner is the origin"))
}

/// The sphere at one frequency, as the strengths `b_n` of its modes.
///
/// A unit plane wave gives the surface pressure `Σ (2n + 1) b_n P_n(cos θ)`, where θ is the angle between
/// the source and the point, `b_n = i^(n-1) / (x² h_n'(x))`, `x` is wavenumber times radius, and `h_n` is
/// the spherical Hankel function of the second kind (time goes as `exp(+iωt)`).
pub struct RigidSphere(Vec<Complex64>);

impl RigidSphere {
    /// Computes the modes that matter at this frequency.
    pub fn at(frequency_hz: f64) -> Self {
        let x = TAU * frequency_hz / SOUND_SPEED_M_PER_S * RADIUS_M;
        if x < 1e-9 {
            return Self(vec![Complex64::ONE]);
        }
        // Modes beyond order x die out faster than exponentially; twelve more leave less than 1e-5.
        let orders = x.ceil() as u32 + 12;
        let mut below = Complex64::cis(-x) / x;
        let mut hankel = Complex64::I * below;
        let mode = |order: u32| {
            let n = f64::from(order);
            let derivative = below - hankel * ((n + 1.0) / x);
            (below, hankel) = (hankel, hankel * ((2.0 * n + 1.0) / x) - below);
            Complex64::I.powu(order + 3) / (derivative * x * x)
        };
        Self((0..orders).map(mode).collect())
    }

    /// The pressure at a capsule, relative to that at the centre if the sphere were not there.
    pub fn pressure(&self, cos_angle_to_source: f64) -> Complex64 {
        self.0.iter().zip(weighted_legendre(cos_angle_to_source)).map(|(mode, weight)| mode * weight).sum()
    }

    /// The power, in a diffuse field of unit power, of the mean of the capsules, and of each of the three
    /// means taken with the signs of one axis of [`CORNERS`]. These four signals are uncorrelated.
    pub fn diffuse_powers(&self) -> (f64, f64) {
        let covariance = |cos_angle: f64| -> f64 {
            self.0
                .iter()
                .zip(weighted_legendre(cos_angle))
                .map(|(mode, weight)| mode.norm_sqr() * weight)
                .sum()
        };
        let (own, mutual) = (covariance(1.0), covariance(-1.0 / 3.0));
        ((own + 3.0 * mutual) / 4.0, (own - mutual).max(0.0) / 4.0)
    }
}

/// `(2n + 1) P_n(x)` for n = 0, 1, 2, …
fn weighted_legendre(x: f64) -> impl Iterator<Item = f64> {
    (0..).map(f64::from).scan((0.0, 1.0), move |(below, current), n| {
        let weighted = (2.0 * n + 1.0) * *current;
        (*below, *current) = (*current, (weighted * x - n * *below) / (n + 1.0));
        Some(weighted)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capsules_are_where_dcase_has_them() {
        assert_eq!(capsules().map(Direction::whole_degrees), [(45, 35), (-45, -35), (135, -35), (-135, 35)]);
    }

    #[test]
    fn at_low_frequencies_the_sphere_lengthens_delays_by_half() {
        let pressure = RigidSphere::at(50.0).pressure(1.0);
        let lead_s = pressure.arg() / (TAU * 50.0);
        assert!((pressure.norm() - 1.0).abs() < 1e-2);
        assert!((lead_s / (RADIUS_M / SOUND_SPEED_M_PER_S) - 1.5).abs() < 1e-2);
    }

    #[test]
    fn at_high_frequencies_pressure_doubles_in_front_and_falls_in_the_shadow() {
        let sphere = RigidSphere::at(12_000.0);
        assert!((sphere.pressure(1.0).norm() - 2.0).abs() < 0.1);
        assert!(sphere.pressure(-0.94).norm() < 0.5);
    }

    #[test]
    fn diffuse_powers_equal_an_average_over_directions() {
        let (sphere, count) = (RigidSphere::at(3000.0), 4000);
        let (mut omni, mut dipole) = (0.0, 0.0);
        for i in 0..count {
            let elevation = (2.0 * (f64::from(i) + 0.5) / f64::from(count) - 1.0).asin().to_degrees();
            let source = Direction::from_degrees(137.507_764 * f64::from(i), elevation);
            let [a, b, c, d] =
                capsules().map(|capsule| sphere.pressure(crate::direction::dot(capsule.xyz(), source.xyz())));
            omni += ((a + b + c + d) / 4.0).norm_sqr() / f64::from(count);
            dipole += ((a + b - c - d) / 4.0).norm_sqr() / f64::from(count);
        }
        let expected = sphere.diffuse_powers();
        assert!((omni - expected.0).abs() < 1e-3 && (dipole - expected.1).abs() < 1e-3);
    }
}
