//! Channel swaps: the turns and mirrorings of a scene that only reorder and negate its channels.

use std::ops::Neg;

use crate::channels::Array;
use crate::labels::Label;
use crate::tetrahedron::CORNERS;

/// Perhaps exchanges x and y, and then negates some of the three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swap {
    /// Whether x and y change places.
    pub exchanges: bool,
    /// Whether x, y and z are then negated.
    pub negates: [bool; 3],
}

impl Swap {
    /// The swaps that an array allows, starting with the identity: 16 for FOA, and for MIC the first 8 of those,
    /// which take the tetrahedron onto itself.
    pub fn all(array: Array) -> Vec<Self> {
        let swap =
            |bits: u8| Self { exchanges: bits & 1 != 0, negates: [2, 4, 8].map(|bit| bits & bit != 0) };
        let (mut all, foa_only): (Vec<_>, Vec<_>) =
            (0..16).map(swap).partition(|swap| swap.capsules().is_some());
        all.extend(foa_only.into_iter().filter(|_| array == Array::Foa));
        all
    }

    /// Where a vector goes.
    #[inline(always)]
    pub fn vector<T: Copy + Neg<Output = T>>(self, [x, y, z]: [T; 3]) -> [T; 3] {
        let (x, y) = if self.exchanges { (y, x) } else { (x, y) };
        let signed = |part: T, axis: usize| if self.negates[axis] { -part } else { part };
        [signed(x, 0), signed(y, 1), signed(z, 2)]
    }

    /// Where a label goes. Whole degrees stay whole.
    pub fn label(self, label: Label) -> Label {
        let mut azimuth = if self.exchanges { 90.0 - label.azimuth_deg } else { label.azimuth_deg };
        azimuth = if self.negates[0] { 180.0 - azimuth } else { azimuth };
        azimuth = if self.negates[1] { -azimuth } else { azimuth };
        let elevation_deg = if self.negates[2] { -label.elevation_deg } else { label.elevation_deg };
        Label { azimuth_deg: (azimuth + 180.0).rem_euclid(360.0) - 180.0, elevation_deg, ..label }
    }

    /// For each capsule, the one whose signal it gets; `None` if the swap takes capsules to where there are none.
    fn capsules(self) -> Option<[usize; 4]> {
        let old = CORNERS.map(|new| CORNERS.iter().position(|&old| self.vector(old) == new));
        Some([old[0]?, old[1]?, old[2]?, old[3]?])
    }

    /// For each channel, the one that it is taken from and the sign that it gets.
    ///
    /// # Panics
    /// If the swap is not among [`Self::all`] for the array.
    pub fn channels(self, array: Array) -> [(usize, f32); 4] {
        match array {
            Array::Mic => self.capsules().expect("a swap that the tetrahedron allows").map(|old| (old, 1.0)),
            Array::Foa => {
                let [x, y, z] = self.vector([3i8, 1, 2]);
                [0, y, z, x].map(|signed| (signed.unsigned_abs().into(), if signed < 0 { -1.0 } else { 1.0 }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::direction::Direction;

    #[test]
    fn the_capsules_move_as_in_the_published_table() {
        let label =
            Label { frame: 0, class: 0, source: 0, azimuth_deg: 10.0, elevation_deg: 20.0, distance_m: None };
        let row = |swap: Swap| {
            let moved = swap.label(label);
            (
                moved.azimuth_deg as i32,
                moved.elevation_deg as i32,
                swap.channels(Array::Mic).map(|(old, _)| old + 1),
            )
        };
        let mut rows: Vec<_> = Swap::all(Array::Mic).into_iter().map(row).collect();
        rows.sort();
        let expected = [
            (-170, 20, [4, 3, 2, 1]),
            (-100, 20, [4, 2, 3, 1]),
            (-80, -20, [3, 1, 4, 2]),
            (-10, -20, [2, 1, 4, 3]),
            (10, 20, [1, 2, 3, 4]),
            (80, 20, [1, 3, 2, 4]),
            (100, -20, [2, 4, 1, 3]),
            (170, -20, [3, 4, 1, 2]),
        ];
        assert_eq!(rows, expected);
        for swap in Swap::all(Array::Foa) {
            let expected = Direction::towards(swap.vector(label.direction().xyz())).unwrap();
            assert!(swap.label(label).direction().angle_deg(expected) < 1e-9);
        }
    }
}
