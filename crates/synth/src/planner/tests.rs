//! The planner's invariants, over odd settings, rooms and libraries.

use std::fs::{self, File};
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use seldgen_core::audio::{Encoding, write_wav};
use seldgen_core::classes::Choice;
use seldgen_core::direction::Direction;
use seldgen_core::span::Span;
use seldgen_rirs::{Path, Position};

use super::*;
use crate::clips::select;

/// Libraries of one, two and five classes. Clips last from 1 ms to 40 s, and the long ones have pauses.
static LIBRARIES: LazyLock<Vec<Library>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let lengths =
        [("a", 24), ("a", 30_000), ("b", 960_000), ("c", 2400), ("d", 2401), ("d", 100_000), ("e", 7000)];
    for (class, len) in lengths {
        let sample = |n: usize| if n / 20_000 % 3 == 1 { 0.0 } else { 0.5 * (n as f32).sin() };
        fs::create_dir_all(folder.path().join(class)).unwrap();
        let mut file = File::create(folder.path().join(format!("{class}/{len}.wav"))).unwrap();
        write_wav(&mut file, &(0..len).map(sample).collect::<Vec<_>>(), 1, Encoding::Pcm16).unwrap();
    }
    let library = |classes: &str| {
        let classes = Some(Choice::List(classes.chars().map(String::from).collect()));
        let settings = Settings { clips: vec![folder.path().into()], classes, ..Settings::default() };
        Library::new(select::targets(&settings, &mut Vec::new()).unwrap()).unwrap()
    };
    ["b", "c", "ad", "abcde"].map(library).into()
});

/// `count` positions `step_deg` apart, on one path unless there is only one.
fn room(count: usize, step_deg: f64, is_loop: bool) -> Room {
    let position = |index| Position {
        direction: Direction::from_degrees(170.0 + index as f64 * step_deg, 5.0),
        distance_m: None,
    };
    let stops: Vec<usize> = (0..count).chain(is_loop.then_some(0)).collect();
    let path = Path { along_deg: (0..stops.len()).map(|index| index as f64 * step_deg).collect(), stops };
    let (positions, usable, paths) = (
        (0..count).map(position).collect(),
        (0..count).collect(),
        Vec::from_iter((count > 1).then_some(path)),
    );
    Room { name: "room".into(), number: 1, positions, usable, paths, tau_folder: None, simulated: None }
}

prop_compose! {
    fn settings()(
        frames in prop_oneof![1..12u32, 12..700u32],
        polyphony in 1..7u32,
        same_class_overlap: bool,
        busy in prop_oneof![Just(1.0), 0.01..1.0],
        min_gap_s in prop_oneof![Just(0.0), Just(0.1), 0.0..100.0],
        max_event_s in prop_oneof![Just(0.1), 0.1..60.0],
        moving in prop_oneof![Just(0.0), Just(1.0), 0.0..1.0],
        speed in 0.1..360.0,
        seed: u64,
    ) -> Settings {
        let (duration, speed_deg_per_s) = (f64::from(frames) / 10.0, Span::new(speed, speed));
        Settings { duration, polyphony, same_class_overlap, busy, min_gap_s, max_event_s, moving, speed_deg_per_s, seed, ..Settings::default() }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn scenes_keep_their_promises(settings in settings(), library in 0..4usize, shape in 0..5usize, mixture in 0..5_000_000u32) {
        let (count, step_deg, is_loop) = [(1, 1.0, false), (2, 30.0, false), (7, 1.0, false), (36, 10.0, true), (360, 1.0, true)][shape];
        let (library, room) = (&LIBRARIES[library], room(count, step_deg, is_loop));
        let planner = Planner::new(&settings, library, "events", settings.polyphony).unwrap();
        let events = planner.events(&settings, library, &room, mixture, &[]).unwrap();
        prop_assert!(!events.is_empty() && events.is_sorted_by_key(|event| event.onset_frame));

        let mut classes_by_frame = vec![Vec::new(); frames(settings.duration) as usize];
        for event in &events {
            let clip = library.clip(library.index_of(&event.clip).unwrap()).unwrap();
            prop_assert!((1..=frames(settings.max_event_s)).contains(&event.frames) && event.clip_frame + event.frames <= clip.frames());
            prop_assert!(event.onset_frame + event.frames <= frames(settings.duration));
            prop_assert!(event.pauses.iter().all(|&[first, end]| first > 0 && end < event.frames));
            prop_assert!((-42.0..=-30.0).contains(&event.level_db));
            (0..event.frames).for_each(|frame| classes_by_frame[(event.onset_frame + frame) as usize].push(event.class));

            let can_move = event.frames > 1 && count > 1;
            prop_assert!(if event.moves() { can_move && settings.moving > 0.0 } else { !can_move || settings.moving < 1.0 }, "motion");
            prop_assert!(event.stops[0].frame == 0 && event.stops.iter().all(|stop| (-180..180).contains(&stop.azimuth_deg)));
            for pair in event.stops.windows(2) {
                let [from, to] = [0, 1].map(|index| room.positions[pair[index].position].direction);
                prop_assert!(pair[0].frame < pair[1].frame && pair[1].frame < event.frames);
                prop_assert!(from.angle_deg(to) <= settings.speed_deg_per_s.high / 10.0 + step_deg, "a jump");
            }
        }
        for mut classes in classes_by_frame {
            classes.sort_unstable();
            prop_assert!(classes.len() <= settings.polyphony as usize);
            prop_assert!(settings.same_class_overlap || classes.windows(2).all(|pair| pair[0] != pair[1]));
        }
    }
}

#[test]
fn layers_are_as_busy_and_events_move_as_often_as_asked() {
    let (settings, library, room) = (Settings::default(), &LIBRARIES[2], room(360, 1.0, true));
    let planner = Planner::new(&settings, library, "events", 2).unwrap();
    let events: Vec<Event> = (0..100)
        .flat_map(|mixture| planner.events(&settings, library, &room, mixture, &[]).unwrap())
        .collect();
    let busy = events.iter().map(|event| f64::from(event.frames)).sum::<f64>() / (100.0 * 2.0 * 600.0);
    assert!((busy - 2.0 / 3.0).abs() < 0.01, "{busy}");
    let long: Vec<&Event> = events.iter().filter(|event| event.frames > 10).collect();
    let moving: Vec<_> = long.iter().filter(|event| event.moves()).collect();
    assert!((moving.len() as f64 / long.len() as f64 - 0.25).abs() < 0.03);
    for event in moving {
        let [from, to] =
            [0, event.frames - 1].map(|frame| room.positions[event.stop_at(frame).position].direction);
        assert!((9.0..41.0).contains(&(from.angle_deg(to) / f64::from(event.frames - 1) * 10.0)));
    }
}

#[test]
fn clips_that_vanish_after_they_were_listed_are_an_error_and_get_no_substitutes() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    let mut wav = Vec::new();
    write_wav(&mut wav, &[0.5, -0.5], 1, Encoding::Pcm16).unwrap();
    // Too many to be read at the start.
    (0..1001).for_each(|take| fs::write(folder.path().join(format!("a/{take}.wav")), &wav).unwrap());
    let settings = Settings { clips: vec![folder.path().into()], ..Settings::default() };
    let library = Library::new(select::targets(&settings, &mut Vec::new()).unwrap()).unwrap();
    let planner = Planner::new(&settings, &library, "events", 1).unwrap();
    drop(folder);
    let outcome = planner.events(&settings, &library, &room(1, 0.0, false), 5, &[]);
    assert!(matches!(outcome, Err(seldgen_core::Error::Io { .. })));
}
