//! Stored recordings and fresh mixtures as batches for a trainer, without any neural network library.
//!
//! A [`Corpus`] lists the recordings of some datasets, and a [`Protocol`] gives each its [`Role`]. A
//! [`FeatureCache`] keeps their features on disk. [`Examples`] cuts them into chunks, and makes any step's batch
//! from the seed and the step's number alone, which is what lets a run resume exactly. It can fill
//! part of each batch from [`Fresh`] mixtures. [`Prefetch`] makes
//! batches ahead on other threads.

mod cache;
mod corpus;
mod examples;
mod fresh;
mod mapped;
mod prefetch;
mod protocol;

pub use cache::{Cached, FeatureCache};
pub use corpus::{Corpus, Recording};
pub use examples::{Crops, Examples, OwnedBatch, Picks, Shape, padded_chunk};
pub use fresh::{Fresh, FreshRun, FreshSettings};
pub use prefetch::Prefetch;
pub use protocol::{Protocol, Role};
