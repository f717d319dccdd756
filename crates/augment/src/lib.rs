//! Augmentations that move features and labels together.
//!
//! Each can be applied by itself to an [`Example`] or a [`Batch`]. A [`Pipeline`] draws and applies them as a
//! [`Config`] says. [`SwappedCopy`] writes swapped audio, for people who train elsewhere.

mod config;
mod example;
mod mixup;
mod pipeline;
mod swap;
mod swapped_copy;

pub use config::{Chance, Config, Frameshift, Masking, Mixup, Shift};
pub use example::{Batch, Example, Layout};
pub use pipeline::Pipeline;
pub use swap::swap_features;
pub use swapped_copy::{CopySummary, SwappedCopy};
