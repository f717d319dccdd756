//! The miniature TAU-SRIR against the table that it was generated from.

use std::path::PathBuf;

use seldgen_core::channels::Array;
use seldgen_core::direction::Direction;
use seldgen_rirs::{Bank, Request};

#[test]
fn every_position_and_response_is_as_in_the_truth_table() {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/tau-layout");
    let truth = std::fs::read_to_string(folder.join("truth.csv")).unwrap();
    let bank = Bank::open(&Request {
        sources: vec![folder],
        arrays: vec![Array::Foa, Array::Mic],
        ..Request::default()
    })
    .unwrap();
    assert!(bank.notices().is_empty());
    let rooms: Vec<_> =
        bank.rooms().iter().map(|room| (room.name.as_str(), room.number, room.paths.len())).collect();
    assert_eq!(rooms, [("bomb_shelter", 1, 6), ("tb103", 9, 12)]);

    for (index, room) in bank.rooms().iter().enumerate() {
        let rows = truth.lines().filter_map(|row| row.strip_prefix(&room.name)?.strip_prefix(','));
        let rows: Vec<Vec<f64>> =
            rows.map(|row| row.split(',').map(|cell| cell.parse().unwrap()).collect()).collect();
        assert_eq!((rows.len(), room.usable.len()), (room.positions.len(), room.positions.len()));
        let [foa, mic] =
            [Array::Foa, Array::Mic].map(|array| bank.responses(index, array, &room.usable).unwrap());
        for (at, row) in rows.iter().enumerate() {
            let [_, _, _, azimuth, elevation, distance_m, direct_sample] = row[..] else {
                panic!("seven numbers")
            };
            assert_eq!(room.positions[at].direction.whole_degrees(), (azimuth as i16, elevation as i16));
            assert!((room.positions[at].distance_m.unwrap() - distance_m).abs() < 1e-4);
            let [x, y, z] = Direction::from_degrees(azimuth, elevation).xyz();
            for (tap, expected) in foa[at].samples[direct_sample as usize].into_iter().zip([1.0, y, z, x]) {
                assert!((f64::from(tap) - 0.5 / distance_m * expected).abs() < 2e-5);
            }
        }
        for path in &room.paths {
            assert_eq!(path.is_loop(), room.name == "bomb_shelter");
            assert!(
                path.stops.iter().all(|&stop| rows[stop][..2] == rows[path.stops[0]][..2]),
                "a path keeps to one line"
            );
        }
        let (responses, expected_sum) = [(mic, 125.793_331_146_2), (foa, 17.913_397_789)][index].clone();
        let sum: f64 = responses
            .iter()
            .flat_map(|response| response.samples.as_flattened())
            .map(|&tap| f64::from(tap))
            .sum();
        assert!((sum - expected_sum).abs() < 1e-6);
    }
}

#[test]
fn banks_that_spill_into_one_folder_give_the_same_responses_in_any_order_and_leave_no_file() {
    let sources = vec![PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/data/tau-layout")];
    let request = Request { sources, arrays: vec![Array::Foa, Array::Mic], ..Request::default() };
    let ([held, spilled @ ..], folder) =
        ([0, 1, 2].map(|_| Bank::open(&request).unwrap()), tempfile::tempdir().unwrap());
    let staging = seldgen_core::staging::Staging::new(folder.path()).unwrap();
    spilled[1].spill_into(seldgen_core::staging::Staging::join(staging.folder()).unwrap());
    spilled[0].spill_into(staging);
    let ask = |turn: usize| {
        let (room, array) = (turn % 2, request.arrays[turn / 2 % 2]);
        let position = turn / 4 * 37 % held.rooms()[room].positions.len();
        let [ours, expected] = [&spilled[turn % 3 / 2], &held]
            .map(|bank| bank.responses(room, array, &[position]).unwrap().remove(0));
        assert!(ours.samples == expected.samples, "{turn}");
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|thread| drop(scope.spawn(move || (100 * thread..1000).for_each(ask))))
    });
    drop(spilled);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
