//! Paths: chains of positions that lie close enough for a source to move from one to the next.

use seldgen_core::direction::dot;

use crate::room::Position;

/// A stated trajectory is cut where it jumps further than this.
const MAX_STATED_STEP_DEG: f64 = 30.5;
/// In a cloud of points, only nearer neighbours than this are chained.
const MAX_CLOUD_STEP_DEG: f64 = 15.5;
/// Repeated measurements at one place are no step.
const MIN_STEP_DEG: f64 = 0.5;
/// Fewer neighbours than this in file order may be chance.
const MIN_FILE_ORDER_RUN: usize = 8;

/// Positions in the order in which a moving source passes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    /// Indices into the room's positions; at least two. A loop ends with its first.
    pub stops: Vec<usize>,
    /// How far along the path each stop lies, from 0. A change of distance by 1.75 % counts as a degree.
    pub along_deg: Vec<f64>,
}

impl Path {
    /// The way from the first stop to the last.
    pub fn length_deg(&self) -> f64 {
        self.along_deg[self.along_deg.len() - 1]
    }

    /// Whether a source can go round and round.
    pub fn is_loop(&self) -> bool {
        self.stops.first() == self.stops.last()
    }

    /// The position nearest to a point on the path.
    pub fn position_at(&self, along_deg: f64) -> usize {
        let along_deg = if self.is_loop() { along_deg.rem_euclid(self.length_deg()) } else { along_deg };
        let next = self.along_deg.partition_point(|&stop| stop < along_deg).clamp(1, self.stops.len() - 1);
        let is_nearer_next = self.along_deg[next] - along_deg < along_deg - self.along_deg[next - 1];
        self.stops[if is_nearer_next { next } else { next - 1 }]
    }

    fn through(positions: &[Position], chain: &[usize], max_step_deg: f64) -> Option<Self> {
        let mut path = Self { stops: vec![*chain.first()?], along_deg: vec![0.0] };
        let mut longest_step_deg: f64 = 0.0;
        for &next in chain {
            longest_step_deg = longest_step_deg.max(path.extend(positions, next));
        }
        let gap_deg = step_deg(&positions[chain[0]], &positions[*path.stops.last()?]);
        if gap_deg <= max_step_deg.min(1.5 * longest_step_deg) && path.length_deg() > 4.0 * longest_step_deg {
            path.extend(positions, chain[0]);
            *path.stops.last_mut()? = chain[0];
        }
        (path.stops.len() > 1).then_some(path)
    }

    /// Adds a stop unless it repeats the last, and returns the step to it.
    fn extend(&mut self, positions: &[Position], next: usize) -> f64 {
        let step_deg = step_deg(&positions[self.stops[self.stops.len() - 1]], &positions[next]);
        if step_deg >= MIN_STEP_DEG {
            self.along_deg.push(self.length_deg() + step_deg);
            self.stops.push(next);
        }
        step_deg
    }
}

/// The way between two positions, as the angle that it would span if it ran across the line of sight.
fn step_deg(from: &Position, to: &Position) -> f64 {
    let radial =
        from.distance_m.zip(to.distance_m).map_or(0.0, |(from, to)| libm::log(to / from).to_degrees());
    libm::hypot(from.direction.angle_deg(to.direction), radial)
}

fn runs<'a>(
    positions: &'a [Position],
    order: &'a [usize],
    max_step_deg: f64,
) -> impl Iterator<Item = &'a [usize]> {
    order.chunk_by(move |&from, &to| step_deg(&positions[from], &positions[to]) <= max_step_deg)
}

/// The paths along stated trajectories.
pub(crate) fn along(positions: &[Position], trajectories: &[Vec<usize>]) -> Vec<Path> {
    let runs = trajectories.iter().flat_map(|order| runs(positions, order, MAX_STATED_STEP_DEG));
    runs.filter_map(|run| Path::through(positions, run, MAX_STATED_STEP_DEG)).collect()
}

/// Chaining takes quadratic time, which is some seconds for so many points.
const MAX_CHAINED: usize = 100_000;

/// The paths through a cloud of points. The order of the file comes first, since it is often the order in which
/// a source was carried; the remaining points are chained to their nearest neighbours.
pub(crate) fn through_cloud(positions: &[Position], usable: &[usize]) -> Vec<Path> {
    let path = |chain: &[usize]| Path::through(positions, chain, MAX_CLOUD_STEP_DEG);
    let (mut paths, mut loose) = (Vec::new(), Vec::new());
    for run in runs(positions, usable, MAX_CLOUD_STEP_DEG) {
        match path(run).filter(|path| path.stops.len() >= MIN_FILE_ORDER_RUN) {
            Some(path) => paths.push(path),
            None => loose.extend(run),
        }
    }
    if loose.len() > MAX_CHAINED {
        return paths;
    }
    while let Some(start) = loose.pop() {
        let mut chain = vec![start];
        for _end in 0..2 {
            while let Some(nearest) = nearest(positions, chain[chain.len() - 1], &loose) {
                chain.push(loose.swap_remove(nearest));
            }
            chain.reverse();
        }
        paths.extend(path(&chain).filter(|path| path.stops.len() >= 3));
    }
    paths
}

/// The index in `candidates` of the nearest position within a step of `from`.
fn nearest(positions: &[Position], from: usize, candidates: &[usize]) -> Option<usize> {
    let (from, mut best) = (&positions[from], None);
    let (mut reach_deg, mut min_cosine) = (MAX_CLOUD_STEP_DEG, libm::cos(MAX_CLOUD_STEP_DEG.to_radians()));
    for (index, to) in candidates.iter().map(|&candidate| &positions[candidate]).enumerate() {
        // The scalar product rules out nearly all candidates without trigonometry.
        if dot(from.direction.xyz(), to.direction.xyz()) >= min_cosine && step_deg(from, to) < reach_deg {
            (best, reach_deg) = (Some(index), step_deg(from, to));
            min_cosine = libm::cos(reach_deg.to_radians());
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use seldgen_core::direction::Direction;
    use seldgen_core::seed::Seed;

    use super::*;

    fn at(azimuths: impl IntoIterator<Item = i32>, distance_m: f64) -> Vec<Position> {
        let position = |azimuth: i32| Position {
            direction: Direction::from_degrees(azimuth.into(), 0.0),
            distance_m: Some(distance_m),
        };
        azimuths.into_iter().map(position).collect()
    }

    fn cloud(positions: &[Position]) -> Vec<Path> {
        through_cloud(positions, &(0..positions.len()).collect::<Vec<_>>())
    }

    #[test]
    fn a_circle_is_a_loop_and_an_arc_is_not() {
        let positions = at((0..360).step_by(10), 2.0);
        let [circle, arc] = &along(&positions, &[(0..36).collect(), (0..30).collect()])[..] else { panic!() };
        assert!(circle.is_loop() && (circle.length_deg() - 360.0).abs() < 1e-6);
        assert_eq!([-6.0, -4.0, 364.0, 366.0].map(|along| circle.position_at(along)), [35, 0, 0, 1]);
        assert!(!arc.is_loop());
        assert_eq!([-20.0, 500.0].map(|along| arc.position_at(along)), [0, 29]);
    }

    #[test]
    fn a_trajectory_is_cut_at_a_jump_and_repeats_are_dropped() {
        let paths = along(&at([0, 5, 5, 10, 120, 125, 240], 2.0), &[(0..7).collect()]);
        assert_eq!(paths.iter().map(|path| &path.stops[..]).collect::<Vec<_>>(), [&[0, 1, 3][..], &[4, 5]]);
    }

    #[test]
    fn shuffled_rings_are_chained_without_crossing_between_them() {
        let mut positions = [at((0..360).step_by(5), 1.0), at((0..360).step_by(5), 3.0)].concat();
        positions.shuffle(&mut Seed::new(1).random());
        let paths = cloud(&positions);
        assert_eq!(paths.len(), 2);
        for path in paths {
            assert!(path.is_loop() && path.stops.len() == 73);
            assert!(path.along_deg.windows(2).all(|pair| (pair[1] - pair[0] - 5.0).abs() < 1e-6));
        }
    }

    #[test]
    fn a_sparse_cloud_has_no_path() {
        assert_eq!(cloud(&at([0, 0, 0, 30, 60, 70, 120], 2.0)), []);
    }
}
