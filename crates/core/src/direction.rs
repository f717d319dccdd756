//! Directions as seen from the microphone.
//!
//! Trigonometry goes through `libm`, whose results are the same on every machine, because plans and labels
//! depend on it.

/// Cartesian coordinates: x front, y left, z up.
pub type Vector = [f64; 3];

/// The scalar product.
pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The vector product.
pub fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// `a - b`.
pub fn difference(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

/// The Euclidean length.
pub fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

/// A unit vector. Azimuth grows to the left, elevation upwards.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Direction(Vector);

impl Direction {
    /// The direction at the given angles.
    pub fn from_degrees(azimuth: f64, elevation: f64) -> Self {
        let (sin_azimuth, cos_azimuth) = libm::sincos(azimuth.to_radians());
        let (sin_elevation, cos_elevation) = libm::sincos(elevation.to_radians());
        Self([cos_elevation * cos_azimuth, cos_elevation * sin_azimuth, sin_elevation])
    }

    /// The direction in which a vector points; `None` if it is zero or not finite.
    pub fn towards(vector: Vector) -> Option<Self> {
        let length = length(vector);
        length.is_normal().then(|| Self(vector.map(|part| part / length)))
    }

    /// The Cartesian coordinates.
    pub fn xyz(self) -> Vector {
        self.0
    }

    /// The azimuth, from -180 to 180.
    pub fn azimuth_deg(self) -> f64 {
        libm::atan2(self.0[1], self.0[0]).to_degrees()
    }

    /// The elevation, from -90 to 90.
    pub fn elevation_deg(self) -> f64 {
        libm::atan2(self.0[2], libm::hypot(self.0[0], self.0[1])).to_degrees()
    }

    /// Azimuth (-180 to 179) and elevation, rounded as label files hold them.
    pub fn whole_degrees(self) -> (i16, i16) {
        (wrap_azimuth_deg(self.azimuth_deg().round() as i16), self.elevation_deg().round() as i16)
    }

    /// The great-circle angle to another direction.
    pub fn angle_deg(self, other: Self) -> f64 {
        libm::atan2(length(cross(self.0, other.0)), dot(self.0, other.0)).to_degrees()
    }
}

/// The same azimuth, from -180 to 179.
pub fn wrap_azimuth_deg(azimuth: i16) -> i16 {
    ((i32::from(azimuth) + 180).rem_euclid(360) - 180) as i16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn axes_are_front_left_up() {
        for (azimuth, elevation, xyz) in
            [(0., 0., [1., 0., 0.]), (90., 0., [0., 1., 0.]), (0., 90., [0., 0., 1.])]
        {
            assert!(length(difference(Direction::from_degrees(azimuth, elevation).xyz(), xyz)) < 1e-12);
        }
    }

    #[test]
    fn angles_are_rounded_not_truncated() {
        assert_eq!(Direction::from_degrees(-29.7, 9.6).whole_degrees(), (-30, 10));
        assert_eq!(Direction::from_degrees(179.8, -0.6).whole_degrees(), (-180, -1));
        assert_eq!(Direction::from_degrees(270.0, 0.0).whole_degrees(), (-90, 0));
    }

    #[test]
    fn the_angle_crosses_the_seam() {
        let angle = Direction::from_degrees(175.0, 0.0).angle_deg(Direction::from_degrees(-175.0, 0.0));
        assert!((angle - 10.0).abs() < 1e-9);
    }

    #[test]
    fn a_zero_or_broken_vector_has_no_direction() {
        assert_eq!(Direction::towards([0.0; 3]), None);
        assert_eq!(Direction::towards([f64::NAN, 1.0, 0.0]), None);
    }
}
