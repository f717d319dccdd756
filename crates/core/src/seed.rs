//! Random numbers that depend only on what they are for.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_128;

/// The generator behind every draw. Its output is the same on every machine.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// A node in a tree of independent random streams: a hash of the names and numbers that lead to it.
/// The same hash serves as a fingerprint of inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seed(u128);

impl Seed {
    /// The root for a user's seed.
    pub fn new(seed: u64) -> Self {
        Self(seed.into())
    }

    /// The child for a purpose.
    pub fn named(self, name: &str) -> Self {
        self.with_bytes(name.as_bytes())
    }

    /// The child for any content.
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        self.child(b'n', bytes)
    }

    /// The child for an index.
    pub fn at(self, index: u64) -> Self {
        self.child(b'i', &index.to_le_bytes())
    }

    fn child(self, kind: u8, bytes: &[u8]) -> Self {
        Self(xxh3_128(&[&self.0.to_le_bytes()[..], &[kind], bytes].concat()))
    }

    /// This node's stream, from its start.
    pub fn random(self) -> Random {
        let halves = [self.at(0).0.to_le_bytes(), self.at(1).0.to_le_bytes()];
        Random::from_seed(bytemuck::cast(halves))
    }

    /// The hash, cut to 53 bits so that every JSON reader keeps it exactly.
    pub fn digest(self) -> u64 {
        self.0 as u64 >> 11
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_routes_give_different_streams() {
        let root = Seed::new(0);
        let seeds =
            [root, Seed::new(1), root.at(0), root.named("ab"), root.named("a").named("b"), root.named("")];
        let firsts: std::collections::HashSet<u64> =
            seeds.iter().map(|seed| rand::Rng::next_u64(&mut seed.random())).collect();
        assert_eq!(firsts.len(), seeds.len());
    }
}
