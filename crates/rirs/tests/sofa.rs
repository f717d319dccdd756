//! SOFA files with one feature of the standard, or of SpatialScaper's dialect, at a time.

use std::path::Path;

use hdf5_pure::{AttrValue, FileBuilder};
use seldgen_core::channels::Array;
use seldgen_core::direction::Direction;
use seldgen_core::{Result, tetrahedron};
use seldgen_rirs::{Bank, Request};

const ANGLES: [(i16, i16); 4] = [(0, 0), (90, 20), (-120, -30), (45, 60)];
const TAPS: usize = 128;

fn directions() -> [Direction; 4] {
    ANGLES.map(|(azimuth, elevation)| Direction::from_degrees(azimuth.into(), elevation.into()))
}

/// The gain and arrival of a plane wave in each channel.
type Microphone = fn(Direction, usize) -> (f64, f64);

const AMBISONIC: Microphone = |direction, channel| {
    let [x, y, z] = direction.xyz();
    ([1.0, y, z, x].get(channel).copied().unwrap_or(0.3), 50.0)
};

const EIGENMIKE: Microphone =
    |direction, channel| match [5, 9, 25, 21].iter().position(|&capsule| capsule == channel) {
        Some(corner) => {
            (1.0, 50.0 - 2.94 * direction.angle_deg(tetrahedron::capsules()[corner]).to_radians().cos())
        }
        None => (0.0, 0.0),
    };

/// A file with the responses, to which a test adds the geometry.
fn sofa(microphone: Microphone, channels: usize) -> FileBuilder {
    let pulse = |(gain, arrival): (f64, f64)| {
        (0..TAPS).map(move |n| gain * (-(n as f64 - arrival).powi(2) / 2.0).exp())
    };
    let taps: Vec<f64> = directions()
        .into_iter()
        .flat_map(|it| (0..channels).flat_map(move |c| pulse(microphone(it, c))))
        .collect();
    let mut file = FileBuilder::new();
    file.create_dataset("Data.IR").with_f64_data(&taps).with_shape(&[4, channels as u64, TAPS as u64]);
    file.create_dataset("Data.SamplingRate").with_f64_data(&[24_000.0]);
    file
}

fn add(file: &mut FileBuilder, name: &str, kind: &str, rows: &[[f64; 3]]) {
    let variable =
        file.create_dataset(name).with_f64_data(rows.as_flattened()).with_shape(&[rows.len() as u64, 3]);
    variable.set_attr("Type", AttrValue::String(kind.into()));
}

fn with_sources(mut file: FileBuilder) -> FileBuilder {
    add(
        &mut file,
        "SourcePosition",
        "spherical",
        &ANGLES.map(|(azimuth, elevation)| [azimuth.into(), elevation.into(), 2.0]),
    );
    file
}

fn open(folder: &Path, files: Vec<(&str, FileBuilder)>, arrays: &[Array]) -> Result<Bank> {
    files.into_iter().for_each(|(name, file)| file.write(folder.join(name)).unwrap());
    Bank::open(&Request { sources: vec![folder.to_owned()], arrays: arrays.to_vec(), ..Request::default() })
}

fn assert_positions(file: FileBuilder) -> (Bank, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let bank = open(folder.path(), vec![("room.sofa", file)], &[Array::Foa]).unwrap();
    for (position, angles) in bank.rooms()[0].positions.iter().zip(ANGLES) {
        assert_eq!(
            (position.direction.whole_degrees(), (position.distance_m.unwrap() * 1000.0).round()),
            (angles, 2000.0)
        );
    }
    (bank, folder)
}

#[test]
fn a_listener_that_moves_and_lies_on_its_side_is_followed() {
    // It looks along +y with its top towards +x, so its left is +z.
    let listeners = directions()
        .map(|direction| direction.xyz())
        .map(|[front, left, up]| [5.0 - 2.0 * up, 6.0 - 2.0 * front, 7.0 - 2.0 * left]);
    let mut file = sofa(AMBISONIC, 4);
    add(&mut file, "SourcePosition", "cartesian", &[[5.0, 6.0, 7.0]]);
    add(&mut file, "ListenerPosition", "cartesian", &listeners);
    add(&mut file, "ListenerView", "spherical", &[[90.0, 0.0, 1.0]]);
    add(&mut file, "ListenerUp", "", &[[0.0, 0.0, 1.0]]);
    assert_positions(file);
}

#[test]
fn spatialscapers_listener_position_is_not_subtracted() {
    let mut file = with_sources(sofa(AMBISONIC, 4));
    add(&mut file, "ListenerPosition", "cartesian", &[[0.0, 0.0, 1.2]]);
    file.set_attr("APIName", AttrValue::String("pysofaconventions".into()));
    file.set_attr("Comment", AttrValue::String("From TAU-SRIR-DB".into()));
    assert_positions(file);
}

#[test]
fn higher_orders_are_cut_and_delays_applied() {
    let mut file = with_sources(sofa(AMBISONIC, 16));
    file.create_dataset("Data.Delay").with_f64_data(&[7.0; 16]).with_shape(&[1, 16]);
    let (bank, _folder) = assert_positions(file);
    assert_eq!(bank.responses(0, Array::Foa, &[0]).unwrap()[0].samples[57], [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn two_files_named_as_a_pair_are_one_room_with_both_formats() {
    let folder = tempfile::tempdir().unwrap();
    let pair = vec![
        ("hall_foa.sofa", with_sources(sofa(AMBISONIC, 4))),
        ("hall_mic.sofa", with_sources(sofa(EIGENMIKE, 32))),
    ];
    let bank = open(folder.path(), pair, &[Array::Foa, Array::Mic]).unwrap();
    assert_eq!((bank.rooms().len(), bank.rooms()[0].name.as_str(), bank.notices()), (1, "hall", &[][..]));

    let swapped = vec![("hall_mic.sofa", with_sources(sofa(AMBISONIC, 4)))];
    let refusal = open(folder.path(), swapped, &[Array::Mic]).err().unwrap().to_string();
    assert!(refusal.contains("hall_mic.sofa") && refusal.contains("acn-sn3d"), "{refusal}");
}

#[test]
fn what_is_not_a_spatial_room_response_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (file, cause) in [
        (with_sources(sofa(AMBISONIC, 2)), "binaural"),
        (sofa(AMBISONIC, 4), "no SourcePosition"),
        (FileBuilder::new(), "no Data.IR"),
    ] {
        let refusal =
            open(folder.path(), vec![("room.sofa", file)], &[Array::Foa]).err().unwrap().to_string();
        assert!(refusal.contains("room.sofa") && refusal.contains(cause), "{refusal}");
    }
}
