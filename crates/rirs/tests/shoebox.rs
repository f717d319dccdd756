//! Simulated responses against physics, and against pyroomacoustics.

use std::f64::consts::{PI, TAU};

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;
use seldgen_core::channels::{Array, Quad};
use seldgen_core::direction::{self, Direction};
use seldgen_core::seed::Seed;
use seldgen_core::span::Span;
use seldgen_core::tetrahedron::{self, RigidSphere};
use seldgen_rirs::{Bank, Request, Shoebox, ShoeboxRanges};

const SAMPLES_PER_M: f64 = 24_000.0 / 343.0;

fn bank(count: u32, shoebox: ShoeboxRanges) -> Bank {
    let sources = vec![format!("builtin:shoebox:{count}").into()];
    Bank::open(&Request { sources, arrays: vec![Array::Foa, Array::Mic], shoebox, ..Request::default() })
        .unwrap()
}

fn channel(response: &[Quad], index: usize) -> Vec<f64> {
    response.iter().map(|quad| quad[index].into()).collect()
}

fn energy(samples: &[f64]) -> f64 {
    samples.iter().map(|sample| sample * sample).sum()
}

fn spectrum_at(samples: &[f64], frequency_hz: f64) -> Complex64 {
    samples
        .iter()
        .zip(0..)
        .map(|(sample, n)| Complex64::cis(-TAU * frequency_hz * f64::from(n) / 24_000.0) * sample)
        .sum()
}

/// Filters without delay, by a gain for each frequency.
fn filtered(samples: &[f64], gain: impl Fn(f64) -> f64) -> Vec<f64> {
    let size = (samples.len() + 4000).next_power_of_two();
    let mut bins: Vec<Complex64> = (0..size).map(|n| samples.get(n).copied().unwrap_or(0.0).into()).collect();
    FftPlanner::new().plan_fft_forward(size).process(&mut bins);
    bins.iter_mut()
        .enumerate()
        .for_each(|(k, bin)| *bin *= gain(k.min(size - k) as f64 * 24_000.0 / size as f64) / size as f64);
    FftPlanner::new().plan_fft_inverse(size).process(&mut bins);
    bins[..samples.len()].iter().map(|value| value.re).collect()
}

fn octave(samples: &[f64], centre_hz: f64) -> Vec<f64> {
    filtered(samples, |hz| (PI / 2.0 * (hz / centre_hz).log2().clamp(-1.0, 1.0)).cos().powi(2))
}

/// T30: the slope of Schroeder's integral from -5 to -35 dB, of several responses together.
fn rt60_s(responses: &[Vec<f64>]) -> f64 {
    let mut left: Vec<f64> = (0..responses.iter().map(Vec::len).min().unwrap())
        .map(|n| responses.iter().map(|it| it[n] * it[n]).sum())
        .collect();
    (1..left.len()).rev().for_each(|n| left[n - 1] += left[n]);
    let points =
        left.iter().zip(0..).map(|(energy, n)| (f64::from(n) / 24_000.0, 10.0 * (energy / left[0]).log10()));
    let points: Vec<(f64, f64)> = points.filter(|(_, db)| (-35.0..-5.0).contains(db)).collect();
    let mean_s = points.iter().map(|(seconds, _)| seconds).sum::<f64>() / points.len() as f64;
    -60.0 * points.iter().map(|(s, _)| (s - mean_s).powi(2)).sum::<f64>()
        / points.iter().map(|(s, db)| (s - mean_s) * db).sum::<f64>()
}

#[test]
fn the_direct_sound_has_the_delay_direction_and_level_of_its_path() {
    // So large that the direct sound is over long before the first reflection.
    let hall = Shoebox { size_m: [30.0; 3], rt60_s: [1.0; 7], microphone_m: [15.0; 3], heading_deg: 40.0 };
    for (azimuth, elevation, distance_m) in
        [(0.0, 0.0, 0.5), (77.0, 20.0, 1.234), (-150.0, -40.0, 4.0), (10.0, 85.0, 7.77)]
    {
        let source_m =
            Direction::from_degrees(azimuth + 40.0, elevation).xyz().map(|part| 15.0 + distance_m * part);
        let heard = Direction::from_degrees(azimuth, elevation);
        let [foa, mic] = [Array::Foa, Array::Mic].map(|array| hall.response(source_m, array, Seed::new(0)));
        for frequency_hz in [100.0, 1000.0, 5000.0, 9000.0] {
            let at_centre = Complex64::from_polar(1.0 / distance_m, -TAU * frequency_hz * distance_m / 343.0);
            let relative = |response: &[Quad], index| {
                spectrum_at(&channel(&response[..1000], index), frequency_hz) / at_centre
            };
            let [x, y, z] = heard.xyz();
            for (index, (gain, capsule)) in
                [1.0, y, z, x].into_iter().zip(tetrahedron::capsules()).enumerate()
            {
                let on_sphere =
                    RigidSphere::at(frequency_hz).pressure(direction::dot(capsule.xyz(), heard.xyz()));
                // Delays are rounded to 1/64 of a sample, which is up to 0.02 radians at 9 kHz; angles to a degree.
                assert!((relative(&foa, index) - gain).norm() < 0.001 + 0.02 * frequency_hz / 9000.0);
                assert!(
                    (relative(&mic, index) / on_sphere - 1.0).norm() < 0.005 + 0.09 * frequency_hz / 9000.0
                );
            }
        }
    }
}

#[test]
fn early_reflections_agree_with_pyroomacoustics() {
    let room = Shoebox {
        size_m: [6.0, 4.5, 2.8],
        rt60_s: [0.6, 0.55, 0.5, 0.4, 0.33, 0.27, 0.2],
        microphone_m: [2.1, 1.7, 1.3],
        heading_deg: 0.0,
    };
    let ours = room.response([4.0, 3.1, 1.7], Array::Foa, Seed::new(0));
    let rows = include_str!("../../../tests/data/shoebox_early.csv").lines().skip(1);
    let theirs: Vec<Quad> = rows
        .map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<_>>().try_into().unwrap())
        .collect();
    for index in 0..4 {
        // Without the direct sound, and below the frequencies at which the two roll off differently.
        let band = |response: &[Quad]| {
            filtered(&channel(&response[..720], index), |hz| ((9500.0 - hz) / 2000.0).clamp(0.0, 1.0))
                [220..690]
                .to_vec()
        };
        let residual: Vec<f64> =
            band(&ours).iter().zip(band(&theirs)).map(|(ours, theirs)| ours - theirs).collect();
        let residual_db = 10.0 * (energy(&residual) / energy(&band(&theirs))).log10();
        println!("channel {index}: {residual_db:.1} dB");
        assert!(residual_db < -30.0);
    }
}

#[test]
fn every_default_room_has_its_reverberation_times() {
    let bank = bank(60, ShoeboxRanges::default());
    let mut worst: f64 = 0.0;
    for (index, room) in bank.rooms().iter().enumerate() {
        let asked_s = room.simulated.as_ref().unwrap().rt60_s;
        assert!((0.2..=0.8).contains(&asked_s[3]));
        let responses = bank.responses(index, Array::Foa, &[0, 1, 2, 3, 4, 5]).unwrap();
        let omni: Vec<Vec<f64>> = responses.iter().map(|response| channel(&response.samples, 0)).collect();
        let in_band = |band: usize| {
            rt60_s(&omni.iter().map(|it| octave(it, Shoebox::BANDS_HZ[band])).collect::<Vec<_>>())
                / asked_s[band]
        };
        let ratios = [rt60_s(&omni) / asked_s[3], in_band(2), in_band(3), in_band(4), in_band(6)];
        worst = ratios.iter().fold(worst, |worst, ratio| worst.max((ratio - 1.0).abs()));
        assert!(worst < 0.15, "{:?}: {ratios:?}", room.simulated);
    }
    println!("at most {:.1} % off", 100.0 * worst);
}

#[test]
fn bands_decay_at_their_own_rates() {
    let fixed = Span::from;
    let bank = bank(
        1,
        ShoeboxRanges {
            rt60_s: fixed(1.0),
            bass_ratio: fixed(1.5),
            treble_ratio: fixed(0.4),
            ..ShoeboxRanges::default()
        },
    );
    let responses = bank.responses(0, Array::Foa, &[0, 1, 2, 3, 4, 5, 6, 7]).unwrap();
    for (centre_hz, asked_s) in [(125.0, 1.5), (1000.0, 1.0), (8000.0, 0.4)] {
        let measured_s = rt60_s(
            &responses.iter().map(|it| octave(&channel(&it.samples, 0), centre_hz)).collect::<Vec<_>>(),
        );
        assert!((measured_s / asked_s - 1.0).abs() < 0.15, "{centre_hz}: {measured_s}");
    }
}

#[test]
fn the_tail_is_diffuse_and_goes_on_at_the_level_of_the_images() {
    let room = Shoebox {
        size_m: [7.0, 5.0, 3.0],
        rt60_s: [0.6; 7],
        microphone_m: [2.4, 1.9, 1.4],
        heading_deg: 0.0,
    };
    let source_m =
        |step: u32| [4.0 + 0.13 * f64::from(step), 4.5 - 0.21 * f64::from(step), 0.5 + 0.1 * f64::from(step)];
    let responses: Vec<_> =
        (0..20).map(|step| room.response(source_m(step), Array::Foa, Seed::new(step.into()))).collect();
    let product = |a: usize, b: usize, span: std::ops::Range<usize>| -> f64 {
        responses
            .iter()
            .flat_map(|response| &response[span.clone()])
            .map(|quad| f64::from(quad[a] * quad[b]))
            .sum()
    };
    for dipole in 1..4 {
        assert!((product(dipole, dipole, 1500..9000) / product(0, 0, 1500..9000) - 1.0 / 3.0).abs() < 0.015);
        assert!((product(0, dipole, 1500..9000) / product(0, 0, 1500..9000)).abs() < 0.015);
    }
    // In steps of 10 ms, across the hand-over between 37 and 50 ms, against 4πc/V × 10^(-6t/T).
    for first in (600..3000).step_by(240) {
        let expected =
            20.0 * 0.01 * 4.0 * PI * 343.0 / 105.0 * 10f64.powf(-6.0 * (first + 120) as f64 / 24_000.0 / 0.6);
        let excess_db = 10.0 * (product(0, 0, first..first + 240) / expected).log10();
        assert!(excess_db.abs() < 1.5, "{first}: {excess_db}");
    }
}

#[test]
fn a_banks_positions_lie_in_its_rooms_and_are_where_their_sound_comes_from() {
    let cramped = ShoeboxRanges {
        length_m: 2.0.into(),
        width_m: Span::new(2.0, 40.0),
        height_m: 1.5.into(),
        elevation_deg: Span::new(-90.0, 90.0),
        ..ShoeboxRanges::default()
    };
    for bank in [bank(10, ShoeboxRanges::default()), bank(10, cramped)] {
        for (index, room) in bank.rooms().iter().enumerate() {
            let shoebox = room.simulated.as_ref().unwrap();
            assert!(room.paths.len() >= 3);
            for position in &room.positions {
                let in_room = Direction::from_degrees(
                    position.direction.azimuth_deg() + shoebox.heading_deg,
                    position.direction.elevation_deg(),
                );
                let place_m = |axis: usize| {
                    shoebox.microphone_m[axis] + position.distance_m.unwrap() * in_room.xyz()[axis]
                };
                assert!((0..3).all(|axis| (0.199..shoebox.size_m[axis] - 0.199).contains(&place_m(axis))));
            }
            let some: Vec<usize> = (0..room.positions.len()).step_by(97).collect();
            for (response, position) in bank
                .responses(index, Array::Foa, &some)
                .unwrap()
                .iter()
                .zip(some.iter().map(|&at| room.positions[at]))
            {
                let [w, y, z, x] = response.samples
                    [(position.distance_m.unwrap() * SAMPLES_PER_M).round() as usize]
                    .map(f64::from);
                assert!(
                    Direction::towards([w * x, w * y, w * z]).unwrap().angle_deg(position.direction) < 5.0
                );
            }
        }
    }
}
