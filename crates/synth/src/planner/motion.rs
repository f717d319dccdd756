//! Placing an event in space.

use rand::RngExt;
use rand::seq::IndexedRandom;
use seldgen_core::FRAMES_PER_SECOND;
use seldgen_core::direction::dot;
use seldgen_core::seed::Random;
use seldgen_rirs::{Path, Room};

use crate::plan::{Event, Stop};

/// Sources nearer to each other than 10° could not be told apart.
const CLASH_COSINE: f64 = 0.985;
const ATTEMPTS: usize = 20;

/// The stops of an event that lasts `frames` from `onset_frame`. It moves if it has a speed, the room has a path,
/// and it has two frames to move between. It keeps apart from the `others` where the room allows that.
pub(super) fn place<'a>(
    room: &Room,
    (onset_frame, frames): (u32, u32),
    speed_deg_per_s: Option<f64>,
    others: impl Iterator<Item = &'a Event> + Clone,
    random: &mut Random,
) -> Vec<Stop> {
    let mut positions = Vec::new();
    for _attempt in 0..ATTEMPTS {
        // A long path is taken more often than a short one, so that all parts of the room are heard alike.
        let path = speed_deg_per_s
            .filter(|_| frames > 1)
            .and_then(|_| room.paths.choose_weighted(random, Path::length_deg).ok());
        positions = match path.zip(speed_deg_per_s) {
            Some((path, speed)) => walk(path, frames, speed / FRAMES_PER_SECOND, random),
            None => vec![*room.usable.choose(random).expect("a room has a usable position"); frames as usize],
        };
        if !others.clone().any(|other| clashes(room, onset_frame, &positions, other)) {
            break;
        }
    }
    let changes =
        (0..positions.len()).filter(|&frame| frame == 0 || positions[frame] != positions[frame - 1]);
    changes
        .map(|frame| Stop::new(frame as u32, positions[frame], &room.positions[positions[frame]]))
        .collect()
}

/// The position at the centre of each frame.
fn walk(path: &Path, frames: u32, deg_per_frame: f64, random: &mut Random) -> Vec<usize> {
    let (mut travel_deg, mut slack_deg) = (deg_per_frame * f64::from(frames - 1), path.length_deg());
    if !path.is_loop() {
        travel_deg = travel_deg.min(path.length_deg());
        slack_deg -= travel_deg;
    }
    let start_deg = slack_deg * random.random::<f64>();
    let along_deg = |frame: u32| start_deg + travel_deg * f64::from(frame) / f64::from(frames - 1);
    let mut positions: Vec<usize> = (0..frames).map(|frame| path.position_at(along_deg(frame))).collect();
    if positions.iter().all(|&position| position == positions[0]) {
        // Too short to reach the next position at this speed: it is caught crossing from one to the next.
        let step = random.random_range(1..path.stops.len());
        let (before, after) = positions.split_at_mut(frames as usize / 2);
        before.fill(path.stops[step - 1]);
        after.fill(path.stops[step]);
    }
    if random.random() {
        positions.reverse();
    }
    positions
}

/// Whether two events are in one direction for most of the time that they share. Crossing is no clash.
fn clashes(room: &Room, onset_frame: u32, positions: &[usize], other: &Event) -> bool {
    let shared = onset_frame.max(other.onset_frame)
        ..(onset_frame + positions.len() as u32).min(other.onset_frame + other.frames);
    let is_near = |frame: &u32| {
        let both =
            [positions[(frame - onset_frame) as usize], other.stop_at(frame - other.onset_frame).position];
        let [ours, theirs] = both.map(|position| room.positions[position].direction.xyz());
        dot(ours, theirs) > CLASH_COSINE
    };
    2 * shared.clone().filter(is_near).count() > shared.len()
}
